/* The user's listener: decides on peers, and hands over those whose connection comes up. */
#include "ucomm/listener.h"

#include "base/options.h"
#include "endpoint/endpoint.h"
#include "net/acceptor.h"
#include "net/unix_peer.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

struct ucomm_listener {
    ucomm_worker *worker;
    struct worker_child child;
    struct acceptor acceptor;
    struct session_factory factory;
    uint64_t id; /* random and not 0, so that a worker address leads to no other listener */
    char address[UNIX_TEXT_MAX];
    ucomm_listen_options options;
    ucomm_endpoint_options settings;
    ucomm_accept_callback on_accept;
    void *arg;
    struct list admissions;
    uint64_t connections;
};

static void release_admission(struct admission *admission)
{
    admission->listener->connections -= admission->state != ADMISSION_UNDECIDED;
    admission->listener = NULL;
    list_remove(&admission->node);
    task_cancel(&admission->task);
    if (admission->state != ADMISSION_HANDED_OVER) {
        endpoint_discard(CONTAINER_OF(admission, ucomm_endpoint, admission), "the listener was closed");
    }
}

static void decide_on(ucomm_endpoint *endpoint)
{
    struct admission *admission = &endpoint->admission;
    ucomm_listener *listener = admission->listener;
    char full[80];
    const char *reason = NULL;
    uint64_t wanted = endpoint->session.connection->theirs.listener_id;
    if (wanted != 0 && wanted != listener->id) {
        session_refuse(&endpoint->session, UCOMM_E_NOT_FOUND, "its worker address names another listener");
        return;
    }
    if (listener->options.max_connections != 0 && listener->connections >= listener->options.max_connections) {
        snprintf(full, sizeof full, "it is full, with %" PRIu64 " connections (max_connections)",
                 listener->connections);
        reason = full;
    } else if (listener->options.admit != NULL) {
        /* A TCP peer's socket may have moved to a Unix one since, but its later endpoints are to look like its first.
         */
        ucomm_peer peer =
            unix_peer_of(acceptor_is_unix(&listener->acceptor) ? endpoint->session.connection->socket.watch.fd : -1);
        peer.address = endpoint->owner.peer;
        CALL_USER(endpoint->owner.engine, reason = listener->options.admit(&peer, listener->arg));
    }
    if (reason != NULL) {
        session_refuse(&endpoint->session, UCOMM_E_REFUSED, reason);
    } else if (admission->listener != NULL) { /* the hook may have closed it */
        admission->state = ADMISSION_GRANTED;
        listener->connections++;
        session_admit(&endpoint->session);
    }
}

static void process_admission(struct task *task)
{
    ucomm_endpoint *endpoint = CONTAINER_OF(task, ucomm_endpoint, admission.task);
    struct admission *admission = &endpoint->admission;
    const ucomm_listener *listener = admission->listener;
    const struct session *session = &endpoint->session;

    /* An endpoint that has opened is handed over even if it has ended since: its messages can still be received. */
    bool is_due = session_has_opened(session) && admission->state != ADMISSION_HANDED_OVER;
    if (is_due) {
        ASSERT(admission->state == ADMISSION_GRANTED);
        admission->state = ADMISSION_HANDED_OVER;
    }
    if (session_has_ended(session)) {
        release_admission(admission);
    }
    if (is_due) {
        CALL_USER(endpoint->owner.engine, listener->on_accept(endpoint, listener->arg));
        endpoint_introduce(endpoint);
    } else if (session->state == SESSION_ADMITTING && !session_is_failing(session)) {
        decide_on(endpoint);
    }
}

static void begin_admission(ucomm_listener *listener, ucomm_endpoint *endpoint)
{
    endpoint->admission.listener = listener;
    list_append(&listener->admissions, &endpoint->admission.node);
    task_init(&endpoint->admission.task, process_admission);
}

static void accepted(struct acceptor *acceptor, int fd)
{
    ucomm_listener *listener = CONTAINER_OF(acceptor, ucomm_listener, acceptor);
    ucomm_endpoint *endpoint = endpoint_create(listener->worker, &listener->settings);
    if (endpoint == NULL || !connection_create(&endpoint->session, &listener->settings)) {
        if (endpoint != NULL) {
            endpoint_free(endpoint);
        }
        acceptor_turn_away(fd, "the listener's process is out of memory");
        return;
    }
    begin_admission(listener, endpoint);
    endpoint->session.connection->factory = &listener->factory;
    memcpy(endpoint->session.connection->local_text, listener->address, sizeof listener->address);
    connection_answer(endpoint->session.connection, fd, listener->options.handshake_timeout_ms);
}

static struct session *make_joining_session(struct session_factory *factory)
{
    ucomm_listener *listener = CONTAINER_OF(factory, ucomm_listener, factory);
    ucomm_endpoint *endpoint = endpoint_create(listener->worker, &listener->settings);
    if (endpoint == NULL) {
        return NULL;
    }
    begin_admission(listener, endpoint);
    return &endpoint->session;
}

static void stop_listener(struct worker_child *child)
{
    ucomm_listener *listener = CONTAINER_OF(child, ucomm_listener, child);
    acceptor_close(&listener->acceptor);
    LIST_FOR_EACH (node, &listener->admissions) {
        ucomm_endpoint *endpoint = CONTAINER_OF(node, ucomm_endpoint, admission.node);
        endpoint->session.connection->factory = NULL;
        release_admission(&endpoint->admission);
    }
    engine_release(&listener->worker->engine);
}

static void free_listener(struct worker_child *child)
{
    list_remove(&child->node);
    free(CONTAINER_OF(child, ucomm_listener, child));
}

static int open_listener(ucomm_listener *listener, const char *text, const ucomm_listen_options *options)
{
    struct address address;
    TRY(OPTIONS_READ(ucomm_listen_options, &listener->options, options));
    const struct own_settings *own = &listener->worker->context->own;
    ucomm_listen_options *known = &listener->options;
    known->handshake_timeout_ms = OR_DEFAULT(known->handshake_timeout_ms, (uint32_t)own->handshake_timeout_ms);
    known->max_connections = OR_DEFAULT(known->max_connections, own->max_connections);
    TRY(settings_read(own, known->endpoint, &listener->settings));
    TRY(address_parse(text, &address, call_failure()));
    TRY(options_check_flags(listener->options.flags, UCOMM_LISTEN_SHARED, listener->options.reserved));
    TRY(unix_mode_check(known->mode));
    if (address.listener_id != 0) {
        return FAIL_CALL(UCOMM_E_INVALID, "a worker address is for connecting; listen at host:port or unix:/path");
    }
    if (getrandom(&listener->id, sizeof listener->id, 0) < 0) {
        return FAIL_ERRNO(call_failure(), errno, UCOMM_E_UNSUPPORTED, "cannot get random bytes");
    }
    listener->id |= 1;
    return acceptor_open(&listener->acceptor, &listener->worker->engine, &address,
                         (listener->options.flags & UCOMM_LISTEN_SHARED) != 0, (mode_t)known->mode, accepted,
                         call_failure());
}

int ucomm_listen(ucomm_worker *worker, const char *address, const ucomm_listen_options *options,
                 ucomm_accept_callback on_accept, void *arg, ucomm_listener **listener)
{
    TRY_NOT_NULL(listener, "the place for the listener");
    *listener = NULL;
    TRY(on_accept != NULL ? worker_check_usable(worker) : FAIL_NULL("the accept callback"));
    ucomm_listener *made = malloc(sizeof *made);
    if (made == NULL) {
        return FAIL_NO_MEMORY(call_failure());
    }
    *made = (ucomm_listener){.worker = worker,
                             .child = {.stop = stop_listener, .free = free_listener},
                             .factory.make = make_joining_session,
                             .on_accept = on_accept,
                             .arg = arg};
    int status = open_listener(made, address, options);
    if (status != UCOMM_OK) {
        free(made);
        return status;
    }
    acceptor_format_address(&made->acceptor, made->address);
    list_init(&made->admissions);
    list_append(&worker->children, &made->child.node);
    engine_hold(&worker->engine);
    *listener = made;
    return UCOMM_OK;
}

uint16_t ucomm_listener_port(const ucomm_listener *listener)
{
    return listener != NULL ? socket_address_port(&listener->acceptor.address) : 0;
}

const char *ucomm_listener_address(const ucomm_listener *listener)
{
    return listener != NULL ? listener->address : "";
}

int ucomm_listener_worker_address(const ucomm_listener *listener, char *address, size_t capacity)
{
    char text[UCOMM_WORKER_ADDRESS_MAX];
    TRY(address != NULL ? process_check_handle(listener, "the listener") : FAIL_NULL("the place for the address"));
    if (listener->acceptor.shares_port) {
        return FAIL_CALL(UCOMM_E_STATE, "the listener's port is shared, and so does not lead to one worker");
    }
    const struct host_choice choice = {listener->worker->context->ucx.net_devices, NULL};
    TRY(acceptor_format_worker_address(&listener->acceptor, &choice, listener->id, text, call_failure()));
    return address_copy_out("the address", text, address, capacity);
}

int ucomm_listener_close(ucomm_listener *listener)
{
    if (listener == NULL) {
        return UCOMM_OK;
    }
    TRY(process_check_handle(listener, "the listener"));
    /* A worker that is being destroyed has stopped it already, and frees it last. */
    if (!listener->worker->is_dying) {
        stop_listener(&listener->child);
        free_listener(&listener->child);
    }
    return UCOMM_OK;
}
