#include "connection/dialer.h"

#include "base/bytes.h"
#include "base/clock.h"
#include "base/process.h"
#include "core/errand.h"

#include <errno.h>
#include <stdlib.h>

#define FIRST_PAUSE (10 * MILLISECOND)
#define LONGEST_PAUSE (250 * MILLISECOND)

/* On a thread of its own, since getaddrinfo blocks and cannot be interrupted. */
struct resolution {
    struct errand errand;
    struct dialer *dialer; /* not for the thread, which may outlive it */
    struct address address;
    struct address_list list;
    struct failure failure;
};

static void try_next(struct dialer *dialer);

void dialer_stop(struct dialer *dialer)
{
    timer_stop(dialer->engine, &dialer->timer);
    watch_stop(dialer->engine, &dialer->watch);
    if (dialer->resolution != NULL) {
        errand_drop(&dialer->resolution->errand);
        dialer->resolution = NULL;
    }
    if (dialer->watch.fd >= 0) {
        private_close(dialer->watch.fd);
    }
    dialer->watch.fd = -1;
}

static void resolve(struct errand *errand)
{
    struct resolution *resolution = CONTAINER_OF(errand, struct resolution, errand);
    address_list_resolve(&resolution->address, &resolution->list, &resolution->failure);
}

static void resolved(struct errand *errand)
{
    const struct resolution *resolution = CONTAINER_OF(errand, struct resolution, errand);
    struct dialer *dialer = resolution->dialer;
    if (resolution->failure.status == UCOMM_OK) {
        dialer->list = resolution->list;
    } else {
        dialer->failure = resolution->failure;
    }
    dialer_stop(dialer);
    try_next(dialer);
}

static int start_resolving(struct dialer *dialer)
{
    struct resolution *resolution = malloc(sizeof *resolution);
    if (resolution == NULL) {
        return FAIL_NO_MEMORY(&dialer->failure);
    }
    *resolution = (struct resolution){
        .errand = {.work = resolve, .done = resolved}, .dialer = dialer, .address = dialer->address};
    struct failure why;
    if (errand_start(&resolution->errand, dialer->engine, &why) != UCOMM_OK) {
        free(resolution);
        return FAIL(&dialer->failure, failure_status(&why), "cannot resolve \"%s\": %s", dialer->address.host,
                    why.cause);
    }
    dialer->resolution = resolution;
    return UCOMM_OK;
}

static void start_round(struct timer *timer)
{
    struct dialer *dialer = CONTAINER_OF(timer, struct dialer, timer);
    dialer->tried = 0;
    dialer->list.count = 0;
    if (address_list_known(&dialer->address, false, &dialer->list) || start_resolving(dialer) != UCOMM_OK) {
        try_next(dialer);
    }
}

static void note_failed_try(struct dialer *dialer, int error)
{
    dialer_stop(dialer);
    /* That a host refused says more than that another of its addresses cannot be reached. */
    if (dialer->tried == 1 || dialer->failure.status != UCOMM_E_REFUSED) {
        char text[UCOMM_ADDRESS_MAX];
        socket_address_format(&dialer->list.items[dialer->tried - 1], text);
        failure_record_errno(&dialer->failure, error == ECONNRESET ? ECONNREFUSED : error, UCOMM_E_UNREACHABLE,
                             "cannot connect to %s", text);
    }
}

/* TCP joins a socket to itself if it happens to be given the very port that it dials. */
static bool has_reached_itself(int fd)
{
    union socket_address local = socket_local_address(fd);
    union socket_address peer = socket_peer_address(fd);
    return socket_address_has_host_of(&local, &peer) && socket_address_port(&local) == socket_address_port(&peer);
}

static void answered(struct watch *watch)
{
    struct dialer *dialer = CONTAINER_OF(watch, struct dialer, watch);
    int fd = watch->fd;
    int error = 0;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    if (error != 0 || has_reached_itself(fd)) {
        note_failed_try(dialer, error != 0 ? error : ECONNREFUSED);
        try_next(dialer);
        return;
    }
    timer_stop(dialer->engine, &dialer->timer);
    watch_stop(dialer->engine, watch);
    watch->fd = -1;
    dialer->done(dialer->owner, fd);
}

static void took_too_long(struct timer *timer)
{
    struct dialer *dialer = CONTAINER_OF(timer, struct dialer, timer);
    note_failed_try(dialer, ETIMEDOUT);
    try_next(dialer);
}

/* Returns 0 or an errno value. */
static int start_connecting(struct dialer *dialer)
{
    const union socket_address *target = &dialer->list.items[dialer->tried++];
    dialer->watch = (struct watch){.fd = private_socket(target->any.sa_family), .ready = answered};
    if (dialer->watch.fd < 0 ||
        (connect(dialer->watch.fd, &target->any, socket_address_size(target)) != 0 && errno != EINPROGRESS)) {
        return errno;
    }
    /* An address that swallows packets must leave time for those behind it. */
    uint64_t now = clock_now();
    size_t behind = dialer->list.count - dialer->tried;
    if (behind > 0 && now < dialer->deadline) {
        dialer->timer.expire = took_too_long;
        timer_start(dialer->engine, &dialer->timer, now + (dialer->deadline - now) / (behind + 1));
    }
    return watch_set(dialer->engine, &dialer->watch, EPOLLOUT);
}

static void try_next(struct dialer *dialer)
{
    while (dialer->tried < dialer->list.count) {
        int error = start_connecting(dialer);
        if (error == 0) {
            return;
        }
        note_failed_try(dialer, error);
    }
    if (dialer->retries) {
        dialer->timer.expire = start_round;
        timer_start(dialer->engine, &dialer->timer, clock_now() + dialer->pause);
        dialer->pause = smaller(2 * dialer->pause, LONGEST_PAUSE);
    } else {
        dialer->done(dialer->owner, -1);
    }
}

void dialer_start(struct dialer *dialer)
{
    if (dialer->address.listener_id != 0 && dialer->address.known.count == 0) {
        failure_record(&dialer->failure, UCOMM_E_UNREACHABLE,
                       "it listens only on the loopback of another host or network namespace, or has gone with it");
    }
    dialer->watch.fd = -1;
    dialer->pause = FIRST_PAUSE;
    /* From the loop, since the listener's patience starts when the socket connects, and only the loop can say hello. */
    dialer->timer.expire = start_round;
    timer_start(dialer->engine, &dialer->timer, clock_now());
}

void dialer_resume(struct dialer *dialer, const struct failure *failure)
{
    dialer->failure = *failure;
    try_next(dialer);
}

const char *dialer_activity(const struct dialer *dialer)
{
    return dialer->resolution != NULL ? "resolving the name" : "waiting for the host to take the TCP connection";
}
