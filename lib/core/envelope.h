/* A message's metadata: the user's header and the list of frames, which a result points to. It is reference-counted, so
 * that a waiter can keep both after the callback without an allocation that could fail. Every result that has a header
 * or frames has them in an envelope, except a handler's result. */
#ifndef UCOMM_CORE_ENVELOPE_H
#define UCOMM_CORE_ENVELOPE_H

#include "base/list.h"
#include "ucomm/operation.h"

#include <stdatomic.h>
#include <stdlib.h>

struct envelope {
    atomic_uint holders;
    bool is_framed; /* the sender chose the frames */
    size_t header_length;
    size_t frame_count;
    ucomm_call_id call;    /* of a request that a handler has claimed, or 0 */
    ucomm_buffer frames[]; /* and then the header */
};

/* Leaves the frames and the header unset. Returns NULL without memory. */
static inline struct envelope *envelope_create(size_t header_length, size_t frame_count, bool is_framed)
{
    struct envelope *envelope = malloc(sizeof *envelope + frame_count * sizeof *envelope->frames + header_length);
    if (envelope != NULL) {
        *envelope = (struct envelope){1, is_framed, header_length, frame_count, 0};
    }
    return envelope;
}

static inline uint8_t *envelope_header(struct envelope *envelope)
{
    return (uint8_t *)(envelope->frames + envelope->frame_count);
}

/* These two accept NULL, and are safe from any thread. */
static inline struct envelope *envelope_hold(struct envelope *envelope)
{
    if (envelope != NULL) {
        atomic_fetch_add(&envelope->holders, 1);
    }
    return envelope;
}

static inline void envelope_release(struct envelope *envelope)
{
    if (envelope != NULL && atomic_fetch_sub(&envelope->holders, 1) == 1) {
        free(envelope);
    }
}

static inline void envelope_show(struct envelope *envelope, ucomm_result *result)
{
    result->header = envelope->header_length > 0 ? envelope_header(envelope) : NULL;
    result->header_length = envelope->header_length;
    result->frames = envelope->frames;
    result->frame_count = envelope->frame_count;
}

/* The envelope that a result points into, or NULL. */
static inline struct envelope *envelope_shown_by(const ucomm_result *result)
{
    return result->frames != NULL ? CONTAINER_OF(result->frames, struct envelope, frames) : NULL;
}

#endif
