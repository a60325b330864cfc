#include "rma/region_view.h"

#include "base/shared_file.h"
#include "connection/descriptors.h"

#include <stdlib.h>
#include <sys/mman.h>

static int map(struct region_view *view, int fd, struct failure *failure)
{
    if (fd < 0) {
        return FAIL(failure, UCOMM_E_NO_RESOURCE, DESCRIPTOR_IS_MISSING);
    }
    TRY(shared_file_map(fd, view->length, view->is_writable, &view->data, failure));
    return id_index_add(view->index, &view->id) ? UCOMM_OK : FAIL_NO_MEMORY(failure);
}

int region_view_hold(struct id_index *index, uint64_t address, const struct key *key, int fd, struct region_view **view,
                     struct failure *failure)
{
    bool is_writable = rights_allow_writing(key->rights);
    uint64_t id = address | (uint64_t)is_writable;
    uint64_t *found = id_index_find(index, id);
    struct region_view *held = found != NULL ? CONTAINER_OF(found, struct region_view, id) : NULL;
    /* The address is only the peer's word, so the view must also suit the key. */
    if (held != NULL && held->length == key->length && held->is_writable == is_writable) {
        held->holders++;
        *view = held;
        return UCOMM_OK;
    }
    held = malloc(sizeof *held);
    if (held == NULL) {
        return FAIL_NO_MEMORY(failure);
    }
    *held =
        (struct region_view){.index = index, .id = id, .length = key->length, .is_writable = is_writable, .holders = 1};
    if (map(held, fd, failure) != UCOMM_OK) {
        region_view_release(held);
        return failure_status(failure);
    }
    *view = held;
    return UCOMM_OK;
}

void region_view_release(struct region_view *view)
{
    if (view == NULL || --view->holders > 0) {
        return;
    }
    id_index_remove(view->index, &view->id);
    if (view->data != NULL) {
        munmap(view->data, view->length);
    }
    free(view);
}
