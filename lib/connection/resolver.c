#include "connection/resolver.h"

#include "base/process.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct resolution {
    atomic_int holders;
    atomic_int status; /* stored last, which publishes the list or the failure */
    int done_fd;
    struct address address;
    struct address_list list;
    struct failure failure;
};

void resolution_drop(struct resolution *resolution)
{
    if (atomic_fetch_sub(&resolution->holders, 1) == 1) {
        close(resolution->done_fd);
        free(resolution);
    }
}

static void *resolve(void *argument)
{
    struct resolution *resolution = argument;
    resolution->status = address_list_resolve(&resolution->address, &resolution->list, &resolution->failure);
    eventfd_write(resolution->done_fd, 1);
    resolution_drop(resolution);
    return NULL;
}

int resolution_start(const struct address *address, struct resolution **resolution, struct failure *failure)
{
    struct resolution *made = malloc(sizeof *made);
    if (made == NULL) {
        return FAIL_NO_MEMORY(failure);
    }
    atomic_init(&made->holders, 2);
    made->address = *address;
    made->done_fd = eventfd(0, EFD_CLOEXEC);
    int error = made->done_fd >= 0 ? process_start_detached_thread(resolve, made) : errno;
    if (error != 0) {
        if (made->done_fd >= 0) {
            close(made->done_fd);
        }
        free(made);
        return FAIL_ERRNO(failure, error, UCOMM_E_NO_RESOURCE, "cannot start resolving \"%s\"", address->host);
    }
    *resolution = made;
    return UCOMM_OK;
}

int resolution_fd(const struct resolution *resolution)
{
    return resolution->done_fd;
}

int resolution_result(struct resolution *resolution, struct address_list *list, struct failure *failure)
{
    int status = resolution->status;
    if (status == UCOMM_OK) {
        *list = resolution->list;
    } else {
        *failure = resolution->failure;
    }
    return status;
}
