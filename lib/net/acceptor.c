#include "net/acceptor.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/process.h"
#include "net/resolution.h"
#include "net/unix_peer.h"
#include "net/wire_status.h"
#include "net/worker_address.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define ACCEPT_BATCH 8

/* A caller of a secured port costs little until its handshake, and must not wait in the backlog for those of others. */
#define SECURED_ACCEPT_BATCH 64

#define PAUSE (100 * MILLISECOND)
#define PAUSE_IF_CROWDED (10 * MILLISECOND)

void acceptor_turn_away(const struct acceptor *acceptor, int fd, const char *reason)
{
    uint8_t bytes[WIRE_HEADER_SIZE + WIRE_STATUS_SIZE_MAX];
    struct wire_frame frame = refusal_encode(UCOMM_E_REFUSED, reason, bytes + WIRE_HEADER_SIZE);
    wire_write_header(bytes, &frame);
    send(fd, bytes, WIRE_HEADER_SIZE + frame.length, MSG_NOSIGNAL);
    /* Closing with the peer's hello unread would reset the connection, and could cost it the refusal. */
    recv(fd, bytes, sizeof bytes, 0);
    private_close(fd);
    acceptor->worker->past_traffic.connections_refused++;
    log_line(UCOMM_LOG_WARNING, "a peer was turned away: %s", reason);
}

static void take_reserve(struct acceptor *acceptor)
{
    if (acceptor->reserve_fd < 0) {
        acceptor->reserve_fd = eventfd(0, EFD_CLOEXEC);
    }
}

/* Returns 0 or an errno value. */
static int shed_one(struct acceptor *acceptor)
{
    close(acceptor->reserve_fd);
    acceptor->reserve_fd = -1;
    int fd = private_accept(acceptor->watch.fd);
    int error = fd < 0 ? errno : 0;
    if (fd >= 0) {
        acceptor_turn_away(acceptor, fd, "the listener's process is out of descriptors");
    }
    take_reserve(acceptor);
    return error;
}

static void resume(struct timer *timer)
{
    struct acceptor *acceptor = CONTAINER_OF(timer, struct acceptor, pause);
    take_reserve(acceptor);
    if (watch_set(acceptor->engine, &acceptor->watch, EPOLLIN) != 0) {
        timer_start(acceptor->engine, timer, clock_now() + PAUSE);
    }
}

/* The socket stays readable, so trying again at once would spin. */
static void pause_for(struct acceptor *acceptor, uint64_t span)
{
    watch_stop(acceptor->engine, &acceptor->watch);
    timer_start(acceptor->engine, &acceptor->pause, clock_now() + span);
}

static bool is_in_reserve(const struct acceptor *acceptor, int fd)
{
    return !acceptor->may_use_reserve && process_is_in_reserve(fd);
}

/* Whether the next caller needs the descriptor of one that has not proved itself. */
static bool is_crowded(const struct acceptor *acceptor)
{
    if (acceptor->unproven.count == 0) {
        return false;
    }
    int next = fcntl(acceptor->watch.fd, F_DUPFD_CLOEXEC, 0);
    if (next >= 0) {
        close(next);
    }
    return next < 0 || is_in_reserve(acceptor, next) || unproven_have_their_share();
}

static void take_caller(struct acceptor *acceptor, int fd)
{
    if (acceptor->worker->context->tls == NULL) {
        acceptor->accepted(acceptor, fd, NULL);
    } else if (!unproven_add(&acceptor->unproven, fd)) {
        acceptor_turn_away(acceptor, fd, "the listener's process is out of memory");
    }
}

static void accept_some(struct watch *watch)
{
    struct acceptor *acceptor = CONTAINER_OF(watch, struct acceptor, watch);
    int batch = acceptor->worker->context->tls != NULL ? SECURED_ACCEPT_BATCH : ACCEPT_BATCH;
    for (int i = 0; i < batch; i++) {
        if (is_crowded(acceptor) && !(watch_is_ready(watch) && unproven_drop_one(&acceptor->unproven))) {
            pause_for(acceptor, PAUSE_IF_CROWDED);
            return;
        }
        int fd = private_accept(watch->fd);
        int error = fd < 0 ? errno : 0;
        if (fd >= 0 && !unix_peer_is_permitted(fd, &acceptor->binding)) {
            acceptor_turn_away(
                acceptor, fd, "the socket's mode gives the peer's user no permission, or that user has no number here");
        } else if (fd >= 0 && is_in_reserve(acceptor, fd)) {
            acceptor_turn_away(acceptor, fd,
                               "the listener's process is out of descriptors, but for its program's reserve");
        } else if (fd >= 0) {
            take_caller(acceptor, fd);
        } else if ((error == EMFILE || error == ENFILE) && acceptor->reserve_fd >= 0) {
            error = shed_one(acceptor);
        }
        if (error == EAGAIN) {
            return;
        }
        if (error != 0 && error != ECONNABORTED) {
            pause_for(acceptor, PAUSE);
            return;
        }
    }
    engine_expect_more(acceptor->engine);
}

/* These two return 0 or an errno value. */
static int start_accepting(struct acceptor *acceptor)
{
    if (listen(acceptor->watch.fd, SOMAXCONN) != 0) {
        return errno;
    }
    take_reserve(acceptor);
    return acceptor->reserve_fd < 0 ? errno : watch_set(acceptor->engine, &acceptor->watch, EPOLLIN);
}

static int start_listening(struct acceptor *acceptor, const union socket_address *address)
{
    int fd = private_socket(address->any.sa_family);
    acceptor->watch.fd = fd;
    if (fd < 0) {
        return errno;
    }
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &(int){acceptor->shares_port}, sizeof(int));
    if (address->any.sa_family == AF_INET6) {
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    }
    return bind(fd, &address->any, socket_address_size(address)) != 0 ? errno : start_accepting(acceptor);
}

static int listen_at_path(struct acceptor *acceptor, const struct address *address, mode_t mode,
                          struct failure *failure)
{
    if (acceptor->shares_port) {
        return FAIL(
            failure, UCOMM_E_INVALID,
            "cannot listen on %s: UCOMM_LISTEN_SHARED is for TCP ports, and the kernel cannot share a Unix socket",
            address->text);
    }
    acceptor->address.any.sa_family = AF_UNIX;
    acceptor->watch.fd = private_socket(AF_UNIX);
    int error = acceptor->watch.fd < 0 ? errno : 0;
    if (error == 0) {
        TRY(unix_binding_make(&acceptor->binding, acceptor->watch.fd, address->path, mode, failure));
        error = start_accepting(acceptor);
    }
    return error == 0 ? UCOMM_OK : FAIL_ERRNO(failure, error, UCOMM_E_INVALID, "cannot listen on %s", address->text);
}

static void take_proven(struct unproven *unproven, int fd, struct tls *tls)
{
    struct acceptor *acceptor = CONTAINER_OF(unproven, struct acceptor, unproven);
    acceptor->accepted(acceptor, fd, tls);
}

static void pass_note_on(struct unproven *unproven, const struct wire_frame *note)
{
    struct acceptor *acceptor = CONTAINER_OF(unproven, struct acceptor, unproven);
    if (acceptor->take_note != NULL) {
        acceptor->take_note(acceptor, note);
    }
}

void acceptor_init(struct acceptor *acceptor, ucomm_worker *worker)
{
    *acceptor = (struct acceptor){.worker = worker,
                                  .engine = &worker->engine,
                                  .watch = {.fd = -1, .ready = accept_some},
                                  .pause.expire = resume,
                                  .reserve_fd = -1};
    unproven_init(&acceptor->unproven, worker);
    acceptor->unproven.timeout = span_of_timeout((uint32_t)worker->context->own.handshake_timeout_ms);
    acceptor->unproven.proven = take_proven;
    acceptor->unproven.take_note = pass_note_on;
}

/* Debian and Ubuntu map a host's own name to 127.0.1.1. */
static void warn_of_loopback(const struct acceptor *acceptor, const struct address *address)
{
    if (address->known.count == 0 && !address_names_loopback(address) &&
        socket_address_is_loopback(&acceptor->address)) {
        char host[UCOMM_ADDRESS_MAX];
        socket_address_format_host(&acceptor->address, host);
        log_line(UCOMM_LOG_WARNING,
                 "no other host can reach %s: here that name gives the loopback address %s (see /etc/hosts); listen on "
                 ":%u, or on a numeric address",
                 address->text, host, socket_address_port(&acceptor->address));
    }
}

int acceptor_open(struct acceptor *acceptor, ucomm_worker *worker, const struct address *address, bool shares_port,
                  mode_t mode, acceptor_callback *accepted, struct failure *failure)
{
    acceptor_init(acceptor, worker);
    acceptor->shares_port = shares_port;
    acceptor->accepted = accepted;
    if (address->is_unix) {
        int status = listen_at_path(acceptor, address, mode, failure);
        if (status != UCOMM_OK) {
            acceptor_close(acceptor);
        }
        return status;
    }
    struct address_list list;
    TRY(address_list_known(address, true, &list) ? UCOMM_OK
                                                 : resolution_await(acceptor->engine, address, &list, failure));
    /* The next address is tried only if this host lacks this one, so that a port in use is reported. */
    int error = EADDRNOTAVAIL;
    for (size_t i = 0; i < list.count && (error == EADDRNOTAVAIL || error == EAFNOSUPPORT); i++) {
        error = start_listening(acceptor, &list.items[i]);
        if (error == 0) {
            acceptor->address = socket_local_address(acceptor->watch.fd);
            warn_of_loopback(acceptor, address);
            return UCOMM_OK;
        }
        acceptor_close(acceptor);
    }
    if (error == EADDRNOTAVAIL) {
        return FAIL(failure, UCOMM_E_INVALID, "cannot listen on %s: that is not an address of this host",
                    address->text);
    }
    return FAIL_ERRNO(failure, error, UCOMM_E_INVALID, "cannot listen on %s", address->text);
}

void acceptor_format_address(const struct acceptor *acceptor, char *text)
{
    if (acceptor_is_unix(acceptor)) {
        snprintf(text, UNIX_TEXT_MAX, UNIX_SCHEME "%s", acceptor->binding.path);
    } else {
        socket_address_format(&acceptor->address, text);
    }
}

int acceptor_format_worker_address(const struct acceptor *acceptor, const struct host_choice *choice,
                                   uint64_t listener_id, char *text, struct failure *failure)
{
    if (acceptor_is_unix(acceptor)) {
        worker_address_format_unix(acceptor->binding.path, listener_id, text);
        return UCOMM_OK;
    }
    return worker_address_format(&acceptor->address, choice, listener_id, text, failure);
}

void acceptor_close(struct acceptor *acceptor)
{
    unix_binding_release(&acceptor->binding);
    unproven_clear(&acceptor->unproven);
    timer_stop(acceptor->engine, &acceptor->pause);
    watch_stop(acceptor->engine, &acceptor->watch);
    if (acceptor->watch.fd >= 0) {
        private_close(acceptor->watch.fd);
    }
    if (acceptor->reserve_fd >= 0) {
        close(acceptor->reserve_fd);
    }
    acceptor->watch.fd = -1;
    acceptor->reserve_fd = -1;
}
