/* A *decree* is what the ranks of a group agree on in a shrink or a grow: which of them go on, and with which
 * newcomers. No I/O. docs/wire.md specifies it. */
#ifndef UCOMM_GROUP_BOOTSTRAP_DECREE_H
#define UCOMM_GROUP_BOOTSTRAP_DECREE_H

#include "group/protocol.h"

#define MEMBERS_SIZE_MAX (UCOMM_GROUP_SIZE_MAX / 8)

/* For the newcomers' infos and their lengths. A PROMISE, which has a decree and more, must fit a frame. */
#define NEWCOMER_BYTES_MAX (47 * KIB)
#define DECREE_MAX (MEMBERS_SIZE_MAX + 1 + NEWCOMER_BYTES_MAX)

/* A set of the old ranks has a bit for each. A decree starts with one. */
static inline size_t members_size(int group_size)
{
    return ((size_t)group_size + 7) / 8;
}

static inline bool members_have(const uint8_t *members, int rank)
{
    return (members[rank / 8] >> (rank % 8) & 1) != 0;
}

/* These point into a decree, or into a frame. */
struct info_bytes {
    const uint8_t *bytes;
    size_t size;
};

struct newcomer_list {
    const uint8_t *bytes;
    size_t size;
};

/* What a rank asks of a grow. A shrink asks for zeros. */
struct growth {
    int min_size;
    int max_size;
    bool replaces;
};

bool decree_is_valid(const uint8_t *decree, size_t size, size_t members_size);

/* These are for a valid one. */
struct newcomer_list decree_newcomers(const uint8_t *decree, size_t size, size_t members_size);

static inline bool decree_replaces(const uint8_t *decree, size_t size, size_t members_size)
{
    return size > members_size && decree[members_size] != 0;
}

/* Takes the first newcomer off the list. Returns false if there is none. */
bool newcomer_list_next(struct newcomer_list *list, struct info_bytes *info);

static inline size_t decree_room_for(struct info_bytes info)
{
    return 2 + info.size;
}

/* Appends to a decree that has DECREE_MAX bytes of room. Returns its new size. */
size_t decree_add_newcomer(uint8_t *decree, size_t size, size_t members_size, bool replaces, struct info_bytes info);

/* Without the zeros with which the info may be padded. */
size_t info_address_length(struct info_bytes info);

/* Whether both have the same address. Either may be padded with zeros. */
bool infos_are_of_same_rank(struct info_bytes one, struct info_bytes other);

#endif
