/* ucomm_connect: makes an endpoint, and the operation that reports its opening. */
#include "base/options.h"
#include "endpoint/shared.h"

#include <stdio.h>

static int abort_connect(struct operation *operation, int status)
{
    ucomm_endpoint *endpoint = operation->owner->endpoint;
    session_break(&endpoint->session, status, "the connect was canceled");
    endpoint->connect = NULL;
    operation_finish(operation, status, "canceled");
    return UCOMM_OK;
}

static void explain_connect(struct operation *operation, char awaited[AWAITED_MAX])
{
    const struct connection *connection = operation->owner->endpoint->session.connection;
    const struct dialer *dialer = connection->state == CONNECTION_DIALING ? connection->dialer : NULL;
    const char *step = "the listener to answer, by running its loop";
    if (dialer != NULL) {
        step = dialer_is_resolving(dialer) ? "the name to be resolved" : dialer_awaited(dialer);
    } else if (connection->state >= CONNECTION_MOVING) {
        step = "the link to be set up";
    }
    snprintf(awaited, AWAITED_MAX, "%s", step);
    if (dialer != NULL && dialer->failure.status != UCOMM_OK) {
        text_add_item(awaited, AWAITED_MAX, "; ", "the last try ended with: %s", dialer->failure.cause);
    }
}

static uint64_t deadline_of_connect(const struct operation *operation)
{
    return operation->owner->endpoint->session.deadline;
}

static int read_connect_arguments(const struct own_settings *own, const char *text,
                                  const ucomm_connect_options *options, struct address *address,
                                  ucomm_connect_options *known, ucomm_endpoint_options *settings)
{
    TRY(OPTIONS_READ(ucomm_connect_options, known, options));
    TRY(options_check_bits("flags", known->flags, UCOMM_CONNECT_RETRY | UCOMM_CONNECT_REUSE));
    if (known->credentials_length > UCOMM_CREDENTIALS_MAX) {
        return FAIL_CALL(UCOMM_E_INVALID, "credentials_length is %zu; it can be at most %d (UCOMM_CREDENTIALS_MAX)",
                         known->credentials_length, UCOMM_CREDENTIALS_MAX);
    }
    if (known->credentials_length > 0) {
        TRY_NOT_NULL(known->credentials, "credentials");
    }
    TRY(settings_read(own, known->endpoint, settings));
    known->flags |= own->reuse_endpoints ? UCOMM_CONNECT_REUSE : 0;
    known->timeout_ms = OR_DEFAULT(known->timeout_ms, (uint32_t)own->connect_timeout_ms);
    TRY(address_parse(text, address, call_failure()));
    if (address_open_choice(address) != NULL) {
        return FAIL_CALL(UCOMM_E_INVALID, "bad address \"%s\": %s is only for listening", address->text,
                         address_open_choice(address));
    }
    return UCOMM_OK;
}

int ucomm_connect(ucomm_worker *worker, const char *address, const ucomm_connect_options *options,
                  ucomm_callback callback, void *arg, ucomm_endpoint **endpoint)
{
    static const struct operation_kind connect_kind = {
        .name = "connect to", .abort = abort_connect, .explain = explain_connect, .deadline_of = deadline_of_connect};

    TRY_NOT_NULL(endpoint, "the place for the endpoint");
    *endpoint = NULL;
    struct address target;
    ucomm_connect_options known;
    ucomm_endpoint_options settings;
    TRY(worker_check_usable(worker));
    TRY(read_connect_arguments(&worker->context->own, address, options, &target, &known, &settings));
    ucomm_endpoint *made = endpoint_create(worker);
    if (made == NULL) {
        return FAIL_NO_MEMORY(call_failure());
    }
    made->is_users = true;
    channel_give_first_credit(&made->channel, settings.unclaimed_limit);
    memcpy(made->dialed, target.text, sizeof made->dialed);
    made->session.retries = (known.flags & UCOMM_CONNECT_RETRY) != 0;
    made->session.deadline = clock_now() + span_of_timeout(known.timeout_ms);
    made->connect = operation_reserve(&worker->operations);
    const struct credentials credentials = {known.credentials, known.credentials_length};
    struct list *pool = (known.flags & UCOMM_CONNECT_REUSE) != 0 ? &worker->shared->connections : NULL;
    if (made->connect == NULL || !connection_dial(&made->session, &target, &settings, &credentials, pool)) {
        if (made->connect != NULL) {
            operation_unreserve(&worker->operations, made->connect);
        }
        endpoint_free(made);
        return FAIL_NO_MEMORY(call_failure());
    }
    operation_start(made->connect, &connect_kind, &made->owner,
                    &(struct operation_request){.callback = callback, .arg = arg, .id = known.id});
    *endpoint = made;
    return UCOMM_OK;
}
