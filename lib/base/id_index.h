/* Finds objects by an id, which need not be unique. The index holds a pointer to the id member of each object. */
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

/* Does nothing if the member is not in the index. */
void id_index_remove(struct id_index *index, const uint64_t *member);

/* Any member with that value, or NULL. */
uint64_t *id_index_find(const struct id_index *index, uint64_t id);

#endif
