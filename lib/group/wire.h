/* What the ranks of a group tell one another. It does no I/O. See docs/wire.md. */
#ifndef UCOMM_GROUP_WIRE_H
#define UCOMM_GROUP_WIRE_H

#include "connection/address.h"
#include "link/frame.h"
#include "ucomm/group.h"
#include "ucomm/listener.h"

/* Frame types. The numbers are the wire format. */
enum {
    /* On a line. */
    GROUP_GREETING = 16,
    GROUP_WELCOME = 17,
    GROUP_ADMISSION = 18,
    GROUP_VERDICT = 19,

    /* On a line, or on a connection's control socket. */
    GROUP_FAULT = 20,

    /* On the control socket, where no payload can hold them up. */
    GROUP_LEAVE = 21,
    GROUP_ASK = 22,
    GROUP_SUSPECT = 23,

    /* On the link. */
    GROUP_PART = 112,
    GROUP_LAST = 113,
    GROUP_READY = 114
};

/* What a rank tells the others about itself: whether NCCL can use its GPU, which GPU and which NCCL, and its worker
 * address. */
enum {
    CARD_AT_FITNESS = 0,
    CARD_AT_GPU = 1,
    CARD_AT_NCCL = 9,
    CARD_AT_ADDRESS = 13,
    CARD_MAX = CARD_AT_ADDRESS + UCOMM_WORKER_ADDRESS_MAX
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

/* Why a line was dialled. */
enum purpose {
    TO_JOIN = 1,
    TO_CONNECT = 2,
    TO_WATCH = 3,
    TO_CALL_ROLL = 4
};

/* The first frame of every line. */
struct greeting {
    enum purpose purpose;
    uint64_t token; /* of the group or the rendezvous */
    int rank;       /* the caller's, which is below the size */
    int size;
    uint32_t patience_ms; /* this and the card only TO_JOIN */
    size_t card_size;
    uint8_t card[CARD_MAX];
};

#define GREETING_MAX (24 + CARD_MAX)

struct frame greeting_encode(const struct greeting *greeting, uint8_t bytes[GREETING_MAX]);
bool greeting_decode(const struct frame *frame, struct greeting *greeting);
bool greeting_is_of_another_version(const struct frame *frame);

/* Why a group has failed, or did not form. */
struct fault {
    struct failure failure;
    int culprit;
};

/* The frame points into the fault. */
struct frame fault_encode(const struct fault *fault);
bool fault_decode(const struct frame *frame, int size, struct fault *fault);

/* A card of `size` bytes, which may be padded with zeros. */
int card_read_address(const uint8_t *card, size_t size, struct address *address, struct failure *failure);

/* A group id is the worker address of a rendezvous, behind a prefix. Its listener id is the rendezvous's token. */
int group_id_format(const union socket_address *bound, uint64_t token, char id[UCOMM_GROUP_ID_MAX],
                    struct failure *failure);

/* Reads a group id or a root address, whose listener id is 0. */
int meeting_parse(const char *text, struct address *address, struct failure *failure);

#endif
