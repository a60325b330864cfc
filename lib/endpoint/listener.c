/* Opening and closing a listener, and what it tells about itself. */
#include "endpoint/listener.h"

#include "base/options.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/random.h>

void listener_stop_accepting(ucomm_listener *listener)
{
    if (listener->is_accepting) {
        listener->is_accepting = false;
        acceptor_close(&listener->acceptor);
        engine_release(&listener->worker->engine);
    }
}

static void stop_listener(struct worker_child *child)
{
    ucomm_listener *listener = CONTAINER_OF(child, ucomm_listener, child);
    listener_stop_accepting(listener);
    if (listener->drain.state == DRAIN_PENDING) {
        operation_cancel(&listener->worker->operations, listener->drain.operation->id);
    }
    admission_release_before(listener, ADMISSION_STATES);
    drain_review(listener);
}

static void free_listener(struct worker_child *child)
{
    list_remove(&child->node);
    free(CONTAINER_OF(child, ucomm_listener, child));
}

/* A worker that is being destroyed frees it last. */
void listener_free_if_unused(ucomm_listener *listener)
{
    bool is_draining = listener->drain.state == DRAIN_PENDING || listener->drain.state == DRAIN_FINISHED;
    if (listener->is_closed && !is_draining && !listener->worker->is_dying) {
        free_listener(&listener->child);
    }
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
    TRY(acceptor_open(&listener->acceptor, listener->worker, &address, (known->flags & UCOMM_LISTEN_SHARED) != 0,
                      (mode_t)known->mode, admission_take_socket, call_failure()));
    listener->acceptor.unproven.timeout = span_of_timeout(known->handshake_timeout_ms);
    return UCOMM_OK;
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
                             .is_accepting = true,
                             .factory.make = admission_make_joining_session,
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
    listener->is_closed = true;
    listener_stop_accepting(listener);
    admission_release_before(listener,
                             listener->drain.state == DRAIN_PENDING ? ADMISSION_HANDED_OVER : ADMISSION_STATES);
    drain_review(listener);
    listener_free_if_unused(listener);
    return UCOMM_OK;
}
