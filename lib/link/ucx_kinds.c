/* The kinds of link that UCX carries, and what each needs before it can be opened. */
#include "link/link_budget.h"
#include "link/rdma_link.h"
#include "link/ucx_link.h"
#include "net/interfaces.h"
#include "ucx/patches.h"

static const char *shared_memory_objection(const ucomm_context *context)
{
    const char *objection = memfd_kind.objection(context);
    return objection == NULL && !link_budget_has_segments() ? SEGMENTS_ARE_SHORT : objection;
}

/* Virtual machines that were cloned while running have one identity, but not each other's addresses. */
static int open_shared_memory(const struct link_owner *owner, struct link **link, struct failure *failure)
{
    char interface[IF_NAMESIZE];
    if (!socket_address_has_host_of(owner->local, owner->remote) &&
        interface_of_address(owner->remote, interface, failure) != UCOMM_OK) {
        return FAIL(failure, UCOMM_E_UNREACHABLE, "the peer's address is not one of this host's");
    }
    return ucx_link_open(owner, UCX_SHARED_MEMORY, &(struct ucx_route){0}, link, failure);
}

static const char *rdma_objection(const ucomm_context *context)
{
    if (ucx_runtime_offers(&context->ucx, UCX_RDMA)) {
        return NULL;
    }
    return context->ucx.why_adapters_are_unused != NULL
               ? context->ucx.why_adapters_are_unused
               : "there is no device, or UCX_TLS, UCX_NET_DEVICES or infiniband leaves it out";
}

static int open_rdma(const struct link_owner *owner, struct link **link, struct failure *failure)
{
    return rdma_link_open(owner, false, link, failure);
}

static bool rdmacm_is_wanted(const ucomm_context *context)
{
    return context->ucx.settings->wants_rdmacm;
}

static int open_rdmacm(const struct link_owner *owner, struct link **link, struct failure *failure)
{
    if (socket_address_is_loopback(owner->local) || owner->local->any.sa_family == AF_UNIX) {
        return FAIL(failure, UCOMM_E_UNREACHABLE, "the control socket is on loopback, not on an RDMA device's address");
    }
    return rdma_link_open(owner, true, link, failure);
}

static const char *tcp_objection(const ucomm_context *context)
{
    if (!ucx_is_patched()) {
        return "the import table of libucs cannot be changed";
    }
    return ucx_runtime_offers(&context->ucx, UCX_TCP) ? NULL : "UCX_TLS or UCX_NET_DEVICES leaves it out";
}

/* It keeps to the control socket's interface, the only one that is known to reach the peer. */
static int open_tcp(const struct link_owner *owner, struct link **link, struct failure *failure)
{
    bool is_loopback = socket_address_is_loopback(owner->local);
    if (is_loopback && !identity_shares_loopback(&owner->ours->identity, &owner->theirs->identity)) {
        return FAIL(failure, UCOMM_E_UNREACHABLE, "the peer is reached through a mapped port on loopback");
    }
    /* UCX 1.13 finds no IPv6 device on loopback, where IPv4 reaches the peer just as well. */
    struct ucx_route route = {.is_ipv6 = owner->local->any.sa_family == AF_INET6 && !is_loopback};
    TRY(interface_of_address(owner->local, route.interface, failure));
    return ucx_link_open(owner, UCX_TCP, &route, link, failure);
}

const struct link_kind ucx_shared_memory_kind = {.id = UCOMM_LINK_SHARED_MEMORY,
                                                 .public_id = UCOMM_LINK_SHARED_MEMORY,
                                                 .name = "UCX shared memory",
                                                 .open = open_shared_memory,
                                                 .objection = shared_memory_objection,
                                                 .is_capped = true,
                                                 .is_private = true,
                                                 .never_stalls = true};

const struct link_kind ucx_rdmacm_kind = {.id = LINK_ID_RDMACM,
                                          .public_id = UCOMM_LINK_RDMA,
                                          .name = "rdmacm",
                                          .open = open_rdmacm,
                                          .is_wanted = rdmacm_is_wanted,
                                          .needs_ip = true};

/* The cap is applied as it opens, since a link that shares a UCP worker does not count. */
const struct link_kind ucx_rdma_kind = {.id = UCOMM_LINK_RDMA,
                                        .public_id = UCOMM_LINK_RDMA,
                                        .name = "RDMA",
                                        .open = open_rdma,
                                        .objection = rdma_objection};

const struct link_kind ucx_tcp_kind = {.id = UCOMM_LINK_TCP,
                                       .public_id = UCOMM_LINK_TCP,
                                       .name = "tcp",
                                       .open = open_tcp,
                                       .objection = tcp_objection,
                                       .needs_ip = true,
                                       .is_capped = true,
                                       .stall_hint =
                                           " (a firewall or a mapped port may keep UCX from its own tcp port)"};
