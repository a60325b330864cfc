#include "endpoint/endpoint.h"

#include "base/options.h"
#include "message/inflow.h"
#include "message/sender.h"

#include <stdlib.h>

#define DEFAULT_CONNECT_TIMEOUT_MS 10000

static ucomm_endpoint *endpoint_of(struct connection *connection)
{
    return CONTAINER_OF(connection, ucomm_endpoint, connection);
}

static void tell_listener(struct connection *connection)
{
    struct admission *admission = &endpoint_of(connection)->admission;
    if (admission->listener != NULL) {
        task_queue(&connection->worker->engine, &admission->task);
    }
}

static void finish_if_pending(struct operation **operation, const struct failure *outcome)
{
    if (*operation != NULL) {
        operation_finish(*operation, outcome->status, outcome->cause);
        *operation = NULL;
    }
}

static void opened(struct connection *connection)
{
    ucomm_endpoint *endpoint = endpoint_of(connection);
    finish_if_pending(&endpoint->connect, &connection->end);
    channel_opened(&endpoint->channel);
    tell_listener(connection);
}

static void direct_path_settled(struct connection *connection)
{
    inflow_decide(&endpoint_of(connection)->channel);
}

static void peer_closing(struct connection *connection)
{
    sender_peer_closing(&endpoint_of(connection)->channel);
}

static void ended(struct connection *connection)
{
    ucomm_endpoint *endpoint = endpoint_of(connection);
    tell_listener(connection);
    finish_if_pending(&endpoint->connect, &connection->end);
    channel_ended(&endpoint->channel);
    finish_if_pending(&endpoint->watcher, &connection->end);
    operation_owner_nudge(&endpoint->owner);
}

static void stop_resident(struct resident *resident)
{
    ucomm_endpoint *endpoint = CONTAINER_OF(resident, ucomm_endpoint, resident);
    endpoint->is_closing = true;
    connection_leave(&endpoint->connection, "the worker was destroyed");
}

static void free_resident(struct resident *resident)
{
    endpoint_free(CONTAINER_OF(resident, ucomm_endpoint, resident));
}

ucomm_endpoint *endpoint_create(ucomm_worker *worker, const ucomm_endpoint_options *settings)
{
    static const struct connection_events events = {tell_listener, opened, direct_path_settled, peer_closing, ended};

    ucomm_endpoint *endpoint = calloc(1, sizeof *endpoint);
    struct operation *close = endpoint != NULL ? operation_reserve(&worker->operations) : NULL;
    if (close == NULL) {
        free(endpoint);
        return NULL;
    }
    endpoint->worker = worker;
    endpoint->close = close;
    endpoint->owner = (struct operation_owner){.engine = &worker->engine,
                                               .pool = &worker->operations,
                                               .endpoint = endpoint,
                                               .peer = endpoint->connection.peer_text};
    channel_init(&endpoint->channel, &endpoint->connection, &endpoint->owner, settings->unclaimed_limit);
    connection_init(&endpoint->connection, worker, settings, &events, &endpoint->channel.client);
    task_init(&endpoint->reaper, endpoint_reap);
    endpoint->resident = (struct resident){.stop = stop_resident, .free = free_resident};
    list_append(&worker->residents, &endpoint->resident.node);
    return endpoint;
}

void endpoint_free(ucomm_endpoint *endpoint)
{
    if (endpoint->close != NULL) {
        operation_unreserve(&endpoint->worker->operations, endpoint->close);
    }
    list_remove(&endpoint->resident.node);
    channel_free(&endpoint->channel);
    free(endpoint);
}

static int abort_connect(struct operation *operation, int status)
{
    ucomm_endpoint *endpoint = operation->owner->endpoint;
    connection_break(&endpoint->connection, status, "the connect was canceled");
    endpoint->connect = NULL;
    operation_finish(operation, status, "canceled");
    return UCOMM_OK;
}

static int read_connect_arguments(const char *text, const ucomm_connect_options *options, struct address *address,
                                  ucomm_connect_options *known, ucomm_endpoint_options *settings)
{
    int status = OPTIONS_READ(ucomm_connect_options, known, options);
    if (status == UCOMM_OK) {
        status = options_check_bits("flags", known->flags, UCOMM_CONNECT_RETRY);
    }
    if (status == UCOMM_OK) {
        status = settings_read(known->endpoint, settings);
    }
    if (status == UCOMM_OK) {
        status = address_parse(text, address, call_failure());
    }
    if (status == UCOMM_OK && address->port == 0) {
        return FAIL_CALL(UCOMM_E_INVALID, "bad address \"%s\": port 0 is only for listening", address->text);
    }
    return status;
}

int ucomm_connect(ucomm_worker *worker, const char *address, const ucomm_connect_options *options,
                  ucomm_callback callback, void *arg, ucomm_endpoint **endpoint)
{
    static const struct operation_kind connect_kind = {"connect to", abort_connect};

    if (endpoint == NULL) {
        return FAIL_NULL("the place for the endpoint");
    }
    *endpoint = NULL;
    struct address target;
    ucomm_connect_options known;
    ucomm_endpoint_options settings;
    int status = worker_check_usable(worker);
    if (status == UCOMM_OK) {
        status = read_connect_arguments(address, options, &target, &known, &settings);
    }
    if (status != UCOMM_OK) {
        return status;
    }
    struct dialer *dialer = malloc(sizeof *dialer);
    ucomm_endpoint *made = dialer != NULL ? endpoint_create(worker, &settings) : NULL;
    struct operation *connect = made != NULL ? operation_reserve(&worker->operations) : NULL;
    if (connect == NULL) {
        if (made != NULL) {
            endpoint_free(made);
        }
        free(dialer);
        return FAIL_NO_MEMORY(call_failure());
    }
    made->connect = connect;
    operation_start(connect, &connect_kind, &made->owner,
                    &(struct operation_request){.callback = callback, .arg = arg, .id = known.id});
    connection_dial(&made->connection, dialer, &target, OR_DEFAULT(known.timeout_ms, DEFAULT_CONNECT_TIMEOUT_MS),
                    (known.flags & UCOMM_CONNECT_RETRY) != 0);
    *endpoint = made;
    return UCOMM_OK;
}
