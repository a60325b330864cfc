/* Finds objects by an id that each has as a member, and that several may share. It holds pointers to those members. */
#ifndef UCOMM_BASE_ID_INDEX_H
#define UCOMM_BASE_ID_INDEX_H

#include <stdbool.h>
#include <stdint.h>

/* All zeros is an empty one, which owns no memory. */
struct id_index {
    void *root;
};

/* Returns false without memory. */
bool id_index_add(struct id_index *index, uint64_t *member);

/* Does nothing to one that is not there. */
void id_index_remove(struct id_index *index, const uint64_t *member);

/* Any member with that value, or NULL. */
uint64_t *id_index_find(const struct id_index *index, uint64_t id);

#endif
