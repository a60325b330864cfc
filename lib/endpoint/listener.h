/* The user's listener. listener.c opens and closes it, admission.c decides on its peers, and drain.c ends their
 * connections in good order. */
#ifndef UCOMM_ENDPOINT_LISTENER_H
#define UCOMM_ENDPOINT_LISTENER_H

#include "base/id_index.h"
#include "endpoint/endpoint.h"
#include "net/acceptor.h"
#include "ucomm/listener.h"

struct drain {
    enum {
        DRAIN_NOT_BEGUN,
        DRAIN_PENDING,
        DRAIN_FINISHED, /* its callback is queued */
        DRAIN_REPORTED
    } state;
    struct operation_owner owner;
    struct operation *operation;
    struct task reaper;
    struct goaway goaway;
    struct failure outcome;
};

struct ucomm_listener {
    ucomm_worker *worker;
    struct worker_child child;
    struct acceptor acceptor;
    bool is_accepting;
    bool is_closed; /* by the user; it is freed once no drain needs it */
    struct session_factory factory;
    uint64_t id; /* random and not 0, so that a worker address leads to no other listener */
    char address[UNIX_TEXT_MAX];
    ucomm_listen_options options;
    ucomm_endpoint_options settings;
    ucomm_accept_callback on_accept;
    void *arg;
    struct list admissions;
    struct id_index unanswered; /* the admissions in ADMISSION_ASKED */
    uint64_t connections;
    struct drain drain;
};

static inline ucomm_endpoint *admission_endpoint_at(struct list *node)
{
    return CONTAINER_OF(node, ucomm_endpoint, admission.node);
}

/* In listener.c. The first closes the port, and is harmless to repeat. */
void listener_stop_accepting(ucomm_listener *listener);
void listener_free_if_unused(ucomm_listener *listener);

/* In admission.c. The first two are the acceptor's and the factory's callbacks. */
void admission_take_socket(struct acceptor *acceptor, int fd, struct tls *tls);
struct session *admission_make_joining_session(struct session_factory *factory);

/* Unties the endpoints whose admission has not reached that state, and drops those that the user has not been given. */
void admission_release_before(ucomm_listener *listener, enum admission_state state);

/* In drain.c. Completes a pending drain if no connection is left. */
void drain_review(ucomm_listener *listener);

#endif
