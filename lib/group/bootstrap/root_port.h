/* The root address at which a rank listens for newcomers, after ucomm_group_listen.
 *
 * Of the ranks that share a host only one can listen there. The others stand by, and keep trying, since it may die.
 */
#ifndef UCOMM_GROUP_BOOTSTRAP_ROOT_PORT_H
#define UCOMM_GROUP_BOOTSTRAP_ROOT_PORT_H

#include "core/worker.h"
#include "net/acceptor.h"

struct root_port {
    char address[ADDRESS_TEXT_MAX]; /* as given, or "" */
    struct acceptor acceptor;       /* closed while it stands by */
    struct list callers;            /* that have yet to greet */
    struct timer retry;
    bool is_urgent;
};

void root_port_init(struct root_port *port, ucomm_worker *worker);

/* Safe to repeat. */
void root_port_close(struct root_port *port);

/* If it stands by, it tries again now, and from then on often if that is urgent. */
void root_port_retry(struct root_port *port, bool is_urgent);

#endif
