/* Stages a collective: its plan runs on host copies of the device buffers, which local transfers fill and empty without
 * blocking the loop.
 *
 * A long collective goes in segments (segments.h), with two *slots* of host memory for each side. So while one segment
 * is exchanged, the next is loaded from the device and the previous one is stored to it.
 *
 * Segments change the messages, so a rank with host buffers must follow them too. A long collective therefore begins
 * with a *census*, an allreduce that counts the ranks that have a device buffer. If there is none, it runs uncut.
 */
#ifndef UCOMM_GROUP_COLLECTIVE_MIRROR_H
#define UCOMM_GROUP_COLLECTIVE_MIRROR_H

#include "group/collective/segments.h"
#include "group/route.h"
#include "transfer/transfer.h"

#define MIRROR_SLOTS 2

struct mirror_side {
    uint8_t *slots;   /* NULL if the plan can use the user's buffer */
    size_t slot_size; /* 0 likewise */
    size_t started;   /* how many segments have been copied, or are being copied */

    /* The segment that is being copied. */
    struct layout in_buffer;
    struct layout in_slot;
    size_t left_on_host; /* the bytes that are yet to be copied, if the user's buffer is in host memory */
    struct transfer transfer;
    struct transfer_queue queue;
    ucomm_group *group;
};

struct mirror {
    enum {
        MIRROR_IDLE,
        MIRROR_IN_CENSUS,
        MIRROR_WAITING, /* for a copy */
        MIRROR_EXCHANGING
    } state;
    uint64_t ranks_on_devices;
    struct segments segments;  /* their count is 0 until the slots are ready */
    size_t exchanged;          /* how many of them */
    struct collective segment; /* the one that the plan runs */
    struct mirror_side input;
    struct mirror_side output;
    uint8_t *memory; /* of the slots, kept between collectives */
    size_t memory_size;
};

/* These are for the current collective, and may fail the group. The runner is woken when a copy ends, and then calls
 * mirror_copy, even in the middle of an exchange. */
enum route_move mirror_next(ucomm_group *group);
void mirror_copy(ucomm_group *group);

void mirror_halt(struct mirror *mirror);

/* Whether a device still uses the collective's buffers. */
bool mirror_is_busy(const struct mirror *mirror);

/* For a mirror that is not busy. */
void mirror_end(struct mirror *mirror);
void mirror_free(struct mirror *mirror);

#endif
