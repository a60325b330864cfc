#include "connection/link_choice.h"

#include "base/clock.h"
#include "base/log.h"
#include "connection/rdmacm.h"
#include "net/interfaces.h"

static const struct candidate {
    unsigned id;
    enum ucx_kind kind;
    const char *name;
    const char *absence;
} candidates[] = {
    {UCOMM_LINK_SHARED_MEMORY, UCX_SHARED_MEMORY, "shared memory", "UCX_TLS leaves it out"},
    {.id = LINK_RDMACM, .kind = UCX_RDMA, .name = "rdmacm"},
    {UCOMM_LINK_RDMA, UCX_RDMA, "RDMA", "there is no device, or UCX_TLS, UCX_NET_DEVICES or infiniband leaves it out"},
    {UCOMM_LINK_TCP, UCX_TCP, "tcp", "UCX_TLS or UCX_NET_DEVICES leaves it out"},
    {.id = UCOMM_LINK_SOCKET, .name = "socket"},
};

static const char cap_is_reached[] = "the cap on UCX links (max_ucx_links) is reached";

/* Why this side would not offer it, or NULL. */
static const char *own_objection(const struct connection *connection, const struct candidate *candidate)
{
    const ucomm_context *context = connection->worker->context;
    if ((connection->settings.links & candidate->id) == 0) {
        return "the links option or setting leaves it out";
    }
    if (candidate->id == UCOMM_LINK_SOCKET) {
        return NULL;
    }
    if (!ucx_runtime_offers(&context->ucx, candidate->kind)) {
        return candidate->absence;
    }
    return context->ucx_links >= context->own.max_ucx_links ? cap_is_reached : NULL;
}

uint8_t link_choice_offer(const struct connection *connection)
{
    unsigned links = connection->worker->context->settings->ucx.wants_rdmacm ? LINK_RDMACM : 0;
    for (size_t i = 0; i < COUNT_OF(candidates); i++) {
        links |= own_objection(connection, &candidates[i]) == NULL ? candidates[i].id : 0;
    }
    return (uint8_t)links;
}

/* Both sides reach the same answer, since it depends on the hellos alone. */
static const char *joint_objection(const struct connection *connection, const struct candidate *candidate)
{
    const struct hello *ours = &connection->ours;
    const struct hello *theirs = &connection->theirs;
    if ((ours->links & candidate->id) == 0) {
        const char *objection = own_objection(connection, candidate);
        return objection != NULL ? objection : cap_is_reached; /* only the cap can have eased since our hello */
    }
    const char *difference = identity_difference(&ours->identity, &theirs->identity);
    if (candidate->id == UCOMM_LINK_SHARED_MEMORY && difference != NULL) {
        return difference;
    }
    if ((theirs->links & candidate->id) == 0) {
        return "the peer does not offer it (its links option, UCX_TLS, hardware or max_ucx_links cap)";
    }
    /* Only tcp is known to work between versions. */
    if (candidate->id < UCOMM_LINK_TCP && ours->ucx_minor_version != theirs->ucx_minor_version) {
        return "the peer has another version of UCX";
    }
    return NULL;
}

/* If RDMA itself is ruled out, that says all. */
unsigned link_choice_attempts(const struct connection *connection)
{
    const struct candidate *rdma = candidates;
    while (rdma->id != UCOMM_LINK_RDMA) {
        rdma++;
    }
    return ALL_LINKS | (rdmacm_is_wanted(connection) && joint_objection(connection, rdma) == NULL ? LINK_RDMACM : 0);
}

/* Virtual machines that were cloned while running have one identity, but not each other's addresses. */
static int check_same_host(const struct connection *connection, struct failure *failure)
{
    char interface[IF_NAMESIZE];
    if (socket_address_has_host_of(&connection->local, &connection->remote) ||
        interface_of_address(&connection->remote, interface, failure) == UCOMM_OK) {
        return UCOMM_OK;
    }
    return FAIL(failure, UCOMM_E_UNREACHABLE, "the peer's address is not one of this host's");
}

static int find_route(const struct connection *connection, struct ucx_route *route, struct failure *failure)
{
    bool is_loopback = socket_address_is_loopback(&connection->local);
    if (is_loopback && !identity_shares_loopback(&connection->ours.identity, &connection->theirs.identity)) {
        return FAIL(failure, UCOMM_E_UNREACHABLE, "the peer is reached through a mapped port on loopback");
    }
    /* UCX 1.13 finds no IPv6 device on loopback, where IPv4 reaches the peer just as well. */
    route->is_ipv6 = connection->local.any.sa_family == AF_INET6 && !is_loopback;
    return interface_of_address(&connection->local, route->interface, failure);
}

/* Shared memory fails aloud or not at all, so a slow peer never costs a connection its fastest link. */
static uint64_t attempt_deadline(const struct connection *connection, unsigned id)
{
    if (id == UCOMM_LINK_SHARED_MEMORY ||
        (connection->links_left & connection->ours.links & connection->theirs.links) == 0) {
        return 0;
    }
    uint64_t now = clock_now();
    uint64_t half_of_rest = now < connection->deadline ? (connection->deadline - now) / 2 : 0;
    return now + smaller(span_of_timeout(connection->settings.link_timeout_ms), half_of_rest);
}

static void attempt(struct connection *connection, const struct candidate *candidate)
{
    struct ucx_link_request request = {.worker = connection->worker,
                                       .kind = candidate->kind,
                                       .client = connection->client,
                                       .on_change = &connection->process};
    struct failure failure;
    if ((candidate->id == UCOMM_LINK_SHARED_MEMORY && check_same_host(connection, &failure) != UCOMM_OK) ||
        (candidate->id == LINK_RDMACM && rdmacm_plan(connection, &request, &failure) != UCOMM_OK) ||
        (candidate->id == UCOMM_LINK_TCP && find_route(connection, &request.route, &failure) != UCOMM_OK)) {
        link_setup_decline(&connection->data, &connection->socket, candidate->id, &failure);
    } else {
        link_setup_start(&connection->data, &connection->socket, candidate->id, &request,
                         attempt_deadline(connection, candidate->id));
    }
}

static void pass_over(struct connection *connection, const struct candidate *candidate, const char *reason)
{
    text_add_item(connection->link_reason, sizeof connection->link_reason, "; ", "%s: %s", candidate->name, reason);
}

void link_choice_try_next(struct connection *connection)
{
    for (const struct candidate *candidate = candidates; candidate < candidates + COUNT_OF(candidates); candidate++) {
        if (connection->data.state == SETUP_FAILED && connection->data.id == candidate->id) {
            const struct failure *failure = &connection->data.failure;
            log_line(UCOMM_LOG_WARNING, "no %s link with %s: %s", candidate->name, connection->peer_text,
                     failure->cause);
            connection->lacked_resources |= failure->status == UCOMM_E_NO_RESOURCE;
            pass_over(connection, candidate, failure->cause);
        } else if ((connection->links_left & candidate->id) != 0) {
            connection->links_left &= ~candidate->id;
            const char *objection = candidate->id != LINK_RDMACM ? joint_objection(connection, candidate) : NULL;
            if (objection == NULL) {
                attempt(connection, candidate);
                return;
            }
            connection->lacked_resources |= objection == cap_is_reached;
            pass_over(connection, candidate, objection);
        }
    }
    connection_break(connection, connection->lacked_resources ? UCOMM_E_NO_RESOURCE : UCOMM_E_UNREACHABLE,
                     "no link came up (%s)", connection->link_reason);
}
