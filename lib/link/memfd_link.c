/* The shared-memory link that needs no UCX, and no descriptor of its own. The listener makes both rings in one memfd,
 * and passes that over the control socket, which is a Unix socket. The doorbell is a frame on the same socket. */
#include "base/clock.h"
#include "base/shared_file.h"
#include "link/link_budget.h"
#include "link/ring_link.h"
#include "link/setup.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

/* The kernel lets one user have only as many descriptors in flight as `ulimit -n`, in all its processes together. */
#define PASS_PAUSE (10 * MILLISECOND)
#define PASS_TRIES_MAX 200

/* It is the first descriptor that a connection passes. */
#define NUMBER_OF_MEMFD 1

enum {
    READ_BY_CLIENT,
    READ_BY_LISTENER
};

struct memfd_link {
    struct link link;
    struct wire_socket *socket;
    bool is_listener;
    struct ring_memory *rings; /* two, or NULL */
    struct timer pass_again;
    unsigned pass_tries;
};

#define RINGS_SIZE (2 * sizeof(struct ring_memory))

static struct memfd_link *memfd_link_of(struct link *link)
{
    return CONTAINER_OF(link, struct memfd_link, link);
}

static void unmap_rings(struct memfd_link *self)
{
    if (self->rings != NULL) {
        munmap(self->rings, RINGS_SIZE);
        self->rings = NULL;
    }
}

/* A huge page would make each idle ring take 2 MiB. A forked child has no use for the rings, and would keep them. */
static int map_rings(struct memfd_link *self, int fd, struct failure *failure)
{
    void *rings;
    TRY(shared_file_map(fd, RINGS_SIZE, true, &rings, failure));
    madvise(rings, RINGS_SIZE, MADV_NOHUGEPAGE);
    madvise(rings, RINGS_SIZE, MADV_DONTFORK);
    self->rings = rings;
    return UCOMM_OK;
}

static void pause_passed(struct timer *timer)
{
    link_report_change(&CONTAINER_OF(timer, struct memfd_link, pass_again)->link);
}

/* The rings stay NULL if it is to be tried again. The memfd is not kept for that, since descriptors may be short. */
static int make_and_pass_rings(struct memfd_link *self, struct failure *failure)
{
    int fd;
    TRY(shared_file_create("ucomm-ring", RINGS_SIZE, &fd, failure));
    int status = map_rings(self, fd, failure);
    int error = status == UCOMM_OK ? wire_socket_pass(self->socket, fd, 0, &(uint64_t){0}) : 0;
    private_close(fd);
    if (error == ETOOMANYREFS && ++self->pass_tries < PASS_TRIES_MAX) {
        unmap_rings(self);
        timer_start(self->socket->engine, &self->pass_again, clock_now() + PASS_PAUSE);
    } else if (error != 0) {
        status = FAIL_ERRNO(failure, error, error == ETOOMANYREFS ? UCOMM_E_NO_RESOURCE : UCOMM_E_UNREACHABLE,
                            "cannot pass the memfd");
    }
    return status;
}

static int claim_rings(struct memfd_link *self, struct failure *failure)
{
    int fd = wire_socket_claim(self->socket, NUMBER_OF_MEMFD);
    if (fd < 0) {
        return FAIL(failure, UCOMM_E_NO_RESOURCE,
                    "the memfd did not arrive: descriptors are short (see ulimit -n), or a relay has dropped it");
    }
    int status = map_rings(self, fd, failure);
    private_close(fd);
    return status;
}

static bool is_connected(struct link *link, bool peer_is_connected)
{
    struct memfd_link *self = memfd_link_of(link);
    struct failure failure;
    bool has_come = peer_is_connected || self->socket->passing.received >= NUMBER_OF_MEMFD;
    bool is_due = self->is_listener ? !timer_is_running(&self->pass_again) : has_come;
    if (is_due && (self->is_listener ? make_and_pass_rings : claim_rings)(self, &failure) != UCOMM_OK) {
        link_fail(link, &failure);
    }
    return self->rings != NULL && !link_has_failed(link);
}

/* Any byte on the socket wakes the peer's poller, and bytes wait here only while the peer has some to read. */
static void ring_doorbell(struct ring *ring)
{
    struct wire_socket *socket = CONTAINER_OF(ring, struct memfd_link, link.ring)->socket;
    if (socket->output.size == 0) {
        wire_socket_signal(socket, WIRE_DOORBELL, 0);
    }
}

static int start(struct link *link, char *transports, size_t capacity, struct failure *failure)
{
    (void)failure;
    struct memfd_link *self = memfd_link_of(link);
    link_use_ring(link, &self->rings[self->is_listener ? READ_BY_LISTENER : READ_BY_CLIENT],
                  &self->rings[self->is_listener ? READ_BY_CLIENT : READ_BY_LISTENER], ring_doorbell);
    self->socket->poller = &link->poller;
    poller_touch(&link->poller);
    text_add_item(transports, capacity, ",", "memfd/memory");
    return UCOMM_OK;
}

static bool arm(struct link *link)
{
    byte_queue_trim(&memfd_link_of(link)->socket->input);
    return link_ring_sleep(link);
}

static void destroy(struct link *link)
{
    struct memfd_link *self = memfd_link_of(link);
    self->socket->poller = NULL;
    timer_stop(self->socket->engine, &self->pass_again);
    unmap_rings(self);
    link_budget_count_memfd(-1);
    free(self);
}

static int open_link(const struct link_owner *owner, struct link **link, struct failure *failure)
{
    static const struct setup_backend setup = {.is_connected = is_connected};
    static const struct link_backend backend = {.progress = link_ring_progress,
                                                .arm = arm,
                                                .transmit = link_ring_transmit,
                                                .destroy = destroy,
                                                .start = start,
                                                .setup = &setup};

    if (owner->socket->distrusts_descriptors) {
        return FAIL(failure, UCOMM_E_UNREACHABLE, "another process relays the Unix socket, and could keep the memfd");
    }
    TRY(link_budget_check_memfd(RINGS_SIZE, failure));
    struct memfd_link *self = malloc(sizeof *self);
    if (self == NULL) {
        return FAIL_NO_MEMORY(failure);
    }
    *self = (struct memfd_link){
        .socket = owner->socket, .is_listener = owner->ours->is_listener, .pass_again.expire = pause_passed};
    link_init(&self->link, owner->socket->engine, &backend, &link_ring_shape, owner->client, owner->socket->on_change);
    self->link.capabilities.maps_memory = true;
    self->socket->passing.fleeting = self->is_listener ? 0 : NUMBER_OF_MEMFD;
    link_budget_count_memfd(1);
    *link = &self->link;
    return UCOMM_OK;
}

/* UCX_TLS is how many users choose their transport, so it holds for this link too. */
static const char *objection(const ucomm_context *context)
{
    return ucx_runtime_offers(&context->ucx, UCX_SHARED_MEMORY) ? NULL : "UCX_TLS leaves it out";
}

const struct link_kind memfd_kind = {.id = LINK_ID_MEMFD,
                                     .public_id = UCOMM_LINK_SHARED_MEMORY,
                                     .name = "shared memory",
                                     .open = open_link,
                                     .objection = objection,
                                     .is_private = true,
                                     .never_stalls = true};
