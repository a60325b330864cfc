#include "group/bootstrap/root_port.h"

#include "group/bootstrap/join.h"
#include "group/bootstrap/lineage.h"

#include <stdio.h>

#define RETRY_PAUSE SECOND
#define URGENT_RETRY_PAUSE (100 * MILLISECOND)

static struct waitlist *waitlist_of(struct root_port *port)
{
    return CONTAINER_OF(port, struct waitlist, root_port);
}

static bool take_greeting(struct bootstrap_socket *socket, const struct wire_frame *frame)
{
    (void)frame;
    const struct greeting *greeting = &socket->greeting;
    bool is_for_us = greeting->token == 0 && (greeting->purpose == TO_JOIN || greeting->purpose == TO_WAIT);
    if (is_for_us) {
        waitlist_take(socket->owner, socket);
    }
    return is_for_us;
}

static void accepted(struct acceptor *acceptor, int fd, struct tls *tls)
{
    static const struct bootstrap_socket_events events = {.on_frame = take_greeting};

    struct root_port *port = CONTAINER_OF(acceptor, struct root_port, acceptor);
    bootstrap_socket_accept(acceptor->engine, fd, tls, &events, waitlist_of(port), &port->callers);
}

static int start_listening(struct root_port *port, struct address *root, struct failure *failure)
{
    const struct group_listener *listener = waitlist_of(port)->listener;
    join_choose_where_to_listen(root);
    int status = acceptor_open(&port->acceptor, listener->worker, root, false, listener->mode, accepted, failure);
    if (status != UCOMM_OK) {
        acceptor_close(&port->acceptor);
    }
    return status;
}

static void stand_by(struct root_port *port)
{
    timer_start(port->acceptor.engine, &port->retry,
                clock_now() + (port->is_urgent ? URGENT_RETRY_PAUSE : RETRY_PAUSE));
}

static void retry(struct timer *timer)
{
    struct root_port *port = CONTAINER_OF(timer, struct root_port, retry);
    struct address root;
    struct failure ignored;
    if (meeting_parse(port->address, &root, &ignored) != UCOMM_OK ||
        start_listening(port, &root, &ignored) != UCOMM_OK) {
        stand_by(port);
    }
}

void root_port_retry(struct root_port *port, bool is_urgent)
{
    port->is_urgent = is_urgent;
    if (timer_is_running(&port->retry)) {
        timer_start(port->acceptor.engine, &port->retry, clock_now());
    }
}

void root_port_init(struct root_port *port, ucomm_worker *worker)
{
    *port = (struct root_port){.retry.expire = retry};
    list_init(&port->callers);
    acceptor_init(&port->acceptor, worker);
}

void root_port_close(struct root_port *port)
{
    timer_stop(port->acceptor.engine, &port->retry);
    acceptor_close(&port->acceptor);
    bootstrap_socket_drop_all(&port->callers);
    port->address[0] = '\0';
}

int ucomm_group_listen(ucomm_group *group, const char *address)
{
    TRY(group_check_usable(group));
    struct root_port *port = &group->lineage->waitlist.root_port;
    struct address root;
    if (address == NULL) {
        root_port_close(port);
        return UCOMM_OK;
    }
    TRY(meeting_parse(address, &root, call_failure()));
    if (root.listener_id != 0) {
        return FAIL_CALL(UCOMM_E_INVALID, "a group listens at a root address, not at an id: see ucomm_group_id");
    }
    if (port->address[0] != '\0') {
        return strcmp(port->address, root.text) == 0
                   ? UCOMM_OK
                   : FAIL_CALL(UCOMM_E_STATE, "%s listens at %s already", group->title, port->address);
    }
    struct failure failure;
    int status = start_listening(port, &root, &failure);
    if (status != UCOMM_OK && status != UCOMM_E_ADDRESS_IN_USE) {
        return FAIL_CALL(status, "%s", failure.cause);
    }
    snprintf(port->address, sizeof port->address, "%s", root.text);
    if (status != UCOMM_OK) {
        stand_by(port);
    }
    return UCOMM_OK;
}
