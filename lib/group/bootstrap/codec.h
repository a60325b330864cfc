/* Encodes and parses group ids, and the frames of bootstrap sockets. No I/O. docs/wire.md specifies them. */
#ifndef UCOMM_GROUP_BOOTSTRAP_CODEC_H
#define UCOMM_GROUP_BOOTSTRAP_CODEC_H

#include "group/bootstrap/decree.h"
#include "group/bootstrap/job.h"
#include "net/address.h"

/* Why a bootstrap socket was dialled. */
enum purpose {
    TO_JOIN = 1,
    TO_CONNECT = 2,
    TO_PREPARE = 3,
    TO_WAIT = 4 /* as a newcomer */
};

struct rank_info {
    size_t size;
    uint8_t bytes[RANK_INFO_MAX];
};

/* Pads the info with zeros. Returns false for an impossible size. */
bool rank_info_decode(const uint8_t *bytes, size_t size, struct rank_info *info);

/* The first frame on every bootstrap socket, sent by the dialler. */
struct greeting {
    enum purpose purpose;
    uint64_t token; /* of the group, the meeting or the lineage */
    int rank;       /* the dialler's; below `size` */
    int size;
    /* The id of the listener that was dialled, since the same IP address may lead to another host. */
    uint64_t callee;
    union {
        struct {
            uint32_t timeout_ms;
            bool came_by_loopback; /* if so, other hosts may not reach the address in `info` */
            struct job job;
            struct rank_info info; /* a newcomer sends it later */
        } join;
        struct {
            uint32_t round;
            uint64_t lineage;
            uint32_t generation;
            struct fault fault; /* the group's, in case the rank has not heard of it */
        } prepare;
    };
};

#define GREETING_MAX (109 + RANK_INFO_MAX)

struct wire_frame greeting_encode(const struct greeting *greeting, uint8_t bytes[GREETING_MAX]);
bool greeting_decode(const struct wire_frame *frame, struct greeting *greeting);

/* The version that a greeting states, or GROUP_VERSION if the frame is not a greeting. */
unsigned greeting_version(const struct wire_frame *frame);

/* A rank's answer to the prepare of a shrink's leader; see shrink.h. */
struct promise {
    uint32_t halfway_ms; /* until half of its timeout has passed */
    uint32_t timeout_ms; /* until all of its timeout has passed */
    bool permits_minority;
    struct growth growth;
    uint64_t accepted; /* the ballot of the decree, or 0 */
    const uint8_t *decree;
    size_t decree_size;
    const uint8_t *cut_off; /* the ranks that it knows to have been cut off, or NULL */
};

#define PROMISE_MAX (17 + MEMBERS_SIZE_MAX + DECREE_MAX)

_Static_assert(PROMISE_MAX <= WIRE_PAYLOAD_MAX, "a promise must fit a frame");

struct wire_frame promise_encode(const struct promise *promise, size_t members_size, uint8_t bytes[PROMISE_MAX]);
bool promise_decode(const struct wire_frame *frame, size_t members_size, struct promise *promise);

/* From where a group's ranks can be dialled. */
enum reach {
    REACH_NETWORK,
    REACH_LOOPBACK,
    REACH_FOLDER /* of the Unix address at which they met */
};

#define CONTACTS_MAX 4

/* What a rank tells a newcomer; see lineage.h. */
struct contacts {
    uint64_t lineage;
    uint32_t generation;
    uint64_t sender; /* its listener's id */
    enum reach reach;
    char met[UCOMM_ADDRESS_MAX]; /* the sender's address on the network where the ranks met, or "" */
    int count;
    const uint8_t *infos;
    size_t info_size;
};

#define CONTACTS_SIZE_MAX (14 + UCOMM_ADDRESS_MAX + CONTACTS_MAX * RANK_INFO_MAX)

struct wire_frame contacts_encode(const struct contacts *contacts, uint8_t bytes[CONTACTS_SIZE_MAX]);
bool contacts_decode(const struct wire_frame *frame, struct contacts *contacts);

/* Parses the address in a rank info of `size` bytes, which may be padded with zeros. */
int rank_info_read_address(const uint8_t *info, size_t size, struct address *address, struct failure *failure);

/* A group id is a prefix and the worker address of a meeting, whose listener id is the meeting's token. */
void group_id_format(const char *worker_address, char id[UCOMM_GROUP_ID_MAX]);

/* Parses a group id or a root address. The listener id of a root address is 0. */
int meeting_parse(const char *text, struct address *address, struct failure *failure);

#endif
