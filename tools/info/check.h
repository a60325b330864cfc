/*
 * ucomm-info check. The client connects as any program would, which gives the best link, and then once more for each
 * slower one. On each connection it makes a trial of host memory and of device memory. The listener does as the tags
 * say, and stops when the first connection ends.
 */
#ifndef INFO_CHECK_H
#define INFO_CHECK_H

#include "commands.h"
#include "memlock.h"

#define CHECK_SIZE ((size_t)4 << 20)
#define CHECK_TEXT_MAX 768

/* "ucinfo" and a number, so that no other program's messages pass for ours. */
#define CHECK_TAG(number) (UINT64_C(0x7563696e666f0000) + (number))
#define TAG_USE_HOST CHECK_TAG(1) /* The reply to both is an error text, which is empty on success. */
#define TAG_USE_CUDA CHECK_TAG(2)
#define TAG_ECHO CHECK_TAG(3)
#define TAG_SINK CHECK_TAG(4)

typedef struct trial {
    enum {
        TRIAL_SKIPPED,
        TRIAL_PASSED,
        TRIAL_FAILED
    } outcome;
    int path;
    char reason[CHECK_TEXT_MAX]; /* why it was skipped or failed, or took no faster path */
    double latency_seconds;
    double bytes_per_second;
} trial;

typedef struct link_finding {
    int link;
    bool came_up;
    char reason[CHECK_TEXT_MAX]; /* why not */
    char transports[CHECK_TEXT_MAX];
    trial host;
    trial device;
} link_finding;

enum {
    LINK_COUNT = 4,
    ADVICE_MAX = 3 * LINK_COUNT + 3
};

typedef struct findings {
    const char *peer;
    int link;                   /* the one that a program gets, or 0 */
    char error[CHECK_TEXT_MAX]; /* why there is none */
    const char *name_advice;    /* from loopback_name.h, or NULL */
    memlock memlock;
    link_finding links[LINK_COUNT];
} findings;

/* What both sides have. */
typedef struct check_side {
    ucomm_context *context;
    ucomm_worker *worker;
    int device;
} check_side;

check_side check_side_open(const info_options *options, bool is_quiet);
void check_side_close(const check_side *side);

/* `to_parent` is where to write the address, or -1 to print it. */
int check_listen(const info_options *options, const char *address, int to_parent);

/* `memory` is UCOMM_MEMORY_HOST or UCOMM_MEMORY_CUDA. */
void trial_run(trial *result, const check_side *side, ucomm_endpoint *peer, uint32_t memory);

/* Returns the number of texts in `advice`. */
size_t advice_for(const findings *found, const char *advice[ADVICE_MAX]);

bool findings_are_good(const findings *found);
void findings_print(const findings *found, bool json);

#endif
