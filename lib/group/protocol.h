/* What the ranks of a group tell one another. It does no I/O. See docs/wire.md. */
#ifndef UCOMM_GROUP_PROTOCOL_H
#define UCOMM_GROUP_PROTOCOL_H

#include "group/bootstrap/job.h"
#include "net/own_addresses.h"
#include "net/wire_frame.h"
#include "ucomm/group.h"
#include "ucomm/listener.h"

#define GROUP_VERSION 2

/* Frame types. The numbers are the wire format. */
enum {
    /* On a line. */
    GROUP_GREETING = 16,
    GROUP_WELCOME = 17,
    GROUP_ADMISSION = 18,
    GROUP_MEMBERSHIP = 19,
    GROUP_OPEN_UP = 25,
    GROUP_RANK_INFO = 26,
    GROUP_PRESENT = 27,
    GROUP_TALLY = 28,
    GROUP_PROPOSAL = 29,
    GROUP_ACCEPTANCE = 30,

    /* On a line, or on a connection's control socket. */
    GROUP_FAULT = 20,
    GROUP_LEAVE = 21,

    /* On the control socket, where no payload can hold them up. */
    GROUP_ASK = 22,
    GROUP_SUSPECT = 23,
    GROUP_SHRINKING = 24,

    /* On the link. */
    GROUP_PART = 112,
    GROUP_LAST = 113,
    GROUP_READY = 114
};

/* What a rank tells the others about itself: whether NCCL can use its GPU, which GPU and which NCCL, and its worker
 * address. */
enum {
    RANK_INFO_AT_FITNESS = 0,
    RANK_INFO_AT_GPU = 1,
    RANK_INFO_AT_NCCL = 9,
    RANK_INFO_AT_ADDRESS = 13,
    RANK_INFO_MAX = RANK_INFO_AT_ADDRESS + UCOMM_WORKER_ADDRESS_MAX
};

enum fitness {
    FIT_FOR_NCCL,
    UNFIT_BY_CHOICE,
    UNFIT_WITHOUT_DEVICE,
    UNFIT_IF_BLOCKING,
    UNFIT_WITHOUT_NCCL /* and any higher value */
};

/* A token tells a group, or a rendezvous, from all others. It is never 0. */
uint64_t token_create(void);

/* The same on every rank that gives the same. Otherwise as good as random, so sums of them cancel only by chance. */
uint64_t token_derive(uint64_t parent, uint64_t first, uint64_t second);

/* Why a group has failed, or did not form. */
struct fault {
    struct failure failure;
    int culprit;
};

/* The frame points into the fault. */
struct wire_frame fault_encode(const struct fault *fault);
bool fault_decode(const struct wire_frame *frame, int size, struct fault *fault);

/* Why a line was dialled. */
enum purpose {
    TO_JOIN = 1,
    TO_CONNECT = 2,
    TO_CALL_ROLL = 3
};

struct rank_info {
    size_t size;
    uint8_t bytes[RANK_INFO_MAX];
};

/* Pads it with zeros. Returns false for a size that no card has. */
bool rank_info_decode(const uint8_t *bytes, size_t size, struct rank_info *info);

/* The first frame of every line. */
struct greeting {
    enum purpose purpose;
    uint64_t token; /* of the group or the rendezvous */
    int rank;       /* the caller's, which is below the size */
    int size;
    /* The listener id of the address that was dialled, since other hosts may have its hosts' numbers. */
    uint64_t callee;
    union {
        struct {
            uint32_t patience_ms;
            bool came_by_loopback; /* and so its card may lead nowhere from another host */
            struct job job;
            struct rank_info info;
        } join;
        struct {
            uint32_t round;
            struct fault fault; /* the group's, for a rank that has yet to hear of it */
        } roll_call;
    };
};

#define GREETING_MAX (109 + RANK_INFO_MAX)

struct wire_frame greeting_encode(const struct greeting *greeting, uint8_t bytes[GREETING_MAX]);
bool greeting_decode(const struct wire_frame *frame, struct greeting *greeting);

/* GROUP_VERSION unless the frame is a greeting of another. */
unsigned greeting_version(const struct wire_frame *frame);

/* A rank's answer to the roll call of a shrink. */
struct presence {
    uint32_t halfway_ms; /* until it has waited for half of its timeout */
    uint32_t timeout_ms; /* what is left of all of it */
    bool permits_minority;
    uint64_t accepted; /* the ballot of the proposal in `members`, or 0 */
    const uint8_t *members;
};

#define PRESENCE_MAX (9 + UCOMM_GROUP_SIZE_MAX / 8)

struct wire_frame presence_encode(const struct presence *presence, size_t members_size, uint8_t bytes[PRESENCE_MAX]);
bool presence_decode(const struct wire_frame *frame, size_t members_size, struct presence *presence);

/* A card of `size` bytes, which may be padded with zeros. */
int rank_info_read_address(const uint8_t *info, size_t size, struct address *address, struct failure *failure);

/* A group id is the worker address of a rendezvous, behind a prefix. Its listener id is the rendezvous's token. */
int group_id_format(const union socket_address *bound, const struct host_choice *choice, uint64_t token,
                    char id[UCOMM_GROUP_ID_MAX], struct failure *failure);

/* Reads a group id or a root address, whose listener id is 0. */
int meeting_parse(const char *text, struct address *address, struct failure *failure);

#endif
