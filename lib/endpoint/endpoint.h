/* The user's endpoint: a connection, the messages on it, and the operations that report its opening and its end. */
#ifndef UCOMM_ENDPOINT_ENDPOINT_H
#define UCOMM_ENDPOINT_ENDPOINT_H

#include "message/channel.h"

/* An accepted endpoint's tie to its listener, until the connection ends or the listener is closed. */
struct admission {
    struct ucomm_listener *listener;
    struct list node;
    struct task task; /* queued at each event of the connection */
    bool is_counted;
    bool is_handed_over;
};

struct ucomm_endpoint {
    ucomm_worker *worker;
    bool is_closing;
    struct operation_owner owner;
    struct channel channel;
    struct connection connection;

    struct resident resident;
    struct admission admission;
    void *user_data;

    struct operation *connect; /* while it is pending */
    struct operation *watcher; /* the close callback's, likewise */
    bool has_had_watcher;
    struct operation *close; /* reserved from the start, so that closing cannot fail */
    bool close_is_pending;
    bool close_has_timed_out;
    bool close_owes_nothing; /* it never opened, and no send was waiting */
    struct task reaper;
};

/* Returns NULL without memory. The caller dials or answers. */
ucomm_endpoint *endpoint_create(ucomm_worker *worker, const ucomm_endpoint_options *settings);

/* Drops one that the user never saw. */
void endpoint_discard(ucomm_endpoint *endpoint, const char *cause);

/* For close.c. */
void endpoint_free(ucomm_endpoint *endpoint);
void endpoint_reap(struct task *reaper);

/* For calls that start an operation on it. */
static inline int endpoint_check_usable(const ucomm_endpoint *endpoint)
{
    int status = process_check_handle(endpoint, "the endpoint");
    if (status == UCOMM_OK && endpoint->is_closing) {
        return FAIL_CALL(UCOMM_E_STATE, "%s",
                         endpoint->worker->is_dying ? "the worker is being destroyed" : "the endpoint is being closed");
    }
    return status;
}

#endif
