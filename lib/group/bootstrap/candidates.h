/* The newcomers of which the leader of a grow has been told, each once, in the order in which it heard of them. No I/O.
 * All zeros is an empty set. */
#ifndef UCOMM_GROUP_BOOTSTRAP_CANDIDATES_H
#define UCOMM_GROUP_BOOTSTRAP_CANDIDATES_H

#include "group/bootstrap/decree.h"

struct candidates {
    struct candidate *first;
    int count;
    size_t room_taken; /* in a decree */
};

/* A contact has said that the newcomer is present, or that it no longer is. Without memory, or once a decree is
 * full, a newcomer is ignored, and so waits for a later grow. */
void candidates_note(struct candidates *candidates, struct info_bytes info, bool is_present);
void candidates_clear(struct candidates *candidates);

static inline bool candidates_fill_decree(const struct candidates *candidates)
{
    return candidates->room_taken >= NEWCOMER_BYTES_MAX;
}

/* Appends up to `most` of them to a decree that has only its members. Returns its new size. */
size_t candidates_write(const struct candidates *candidates, int most, bool replaces, uint8_t decree[DECREE_MAX],
                        size_t members_size);

#endif
