/* The root address at which a rank listens for newcomers, after ucomm_group_listen.
 *
 * Of the ranks that share a host only one can listen there. The others stand by: they try again whenever the lineage
 * has a new group, and throughout a grow, since the one that listened may have died.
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
};

void root_port_init(struct root_port *port, ucomm_worker *worker);

/* Safe to repeat. */
void root_port_close(struct root_port *port);

/* If it stands by, it tries once more, and with `keeps_trying` goes on until the next call. */
void root_port_retry(struct root_port *port, bool keeps_trying);

#endif
