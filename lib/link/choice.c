/* Which links a connection tries, in which order, and why it passes one over. */
#include "base/clock.h"
#include "base/log.h"
#include "link/link_set.h"
#include "net/move.h"
#include "ucx/support.h"

/* Best first. */
static const struct link_kind *const kinds[] = {
    &ucx_shared_memory_kind, &memfd_kind, &ucx_rdmacm_kind, &ucx_rdma_kind, &ucx_tcp_kind, &socket_kind,
};

static const char cap_is_reached[] = "the cap on UCX links (max_ucx_links) is reached";
static const char peer_has_no_permit[] = "the peer has spent its budget for UCX links, or many are connecting to it";

static bool lacks_ip(const struct link_owner *owner, const struct link_kind *kind)
{
    return kind->needs_ip && owner->local->any.sa_family == AF_UNIX;
}

/* Why this side would not offer the kind, or NULL. */
static const char *own_objection(const struct link_owner *owner, const struct link_kind *kind)
{
    const ucomm_context *context = owner->worker->context;
    if ((owner->settings->links & kind->public_id) == 0) {
        return "the links option or setting leaves it out";
    }
    if (lacks_ip(owner, kind)) {
        return "the peer is reached through a Unix socket";
    }
    if (!kind->is_private && !settings_permit_clear_data(context->settings)) {
        return "it is not encrypted, and the setting trusted-fabric is false";
    }
    const char *objection = kind->objection != NULL ? kind->objection(context) : NULL;
    return objection == NULL && kind->is_capped && context->ucx_links >= context_most_links(context) ? cap_is_reached
                                                                                                     : objection;
}

void link_set_offer(struct link_set *set, struct hello *ours)
{
    ucomm_context *context = set->owner.worker->context;
    ours->ucx_minor_version = (uint16_t)ucx_minor_version();
    ours->links = 0;
    bool offers_capped = false;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const struct link_kind *kind = kinds[i];
        if (kind->is_wanted != NULL ? kind->is_wanted(context) && !lacks_ip(&set->owner, kind)
                                    : own_objection(&set->owner, kind) == NULL) {
            ours->links |= (uint8_t)kind->id;
            offers_capped |= kind->is_capped;
        }
    }
    set->why_no_permit =
        offers_capped ? link_permit_take(&set->permit, set->owner.worker, set->owner.socket->watch.fd) : NULL;
    ours->links |= set->why_no_permit != NULL ? LINK_HAS_NO_PERMIT : 0;
}

static bool both_offer(const struct link_owner *owner, unsigned id)
{
    return (owner->ours->links & owner->theirs->links & id) != 0;
}

bool link_set_wants_move(const struct link_set *set)
{
    return both_offer(&set->owner, LINK_ID_MEMFD) && move_objection(set->owner.ours, set->owner.theirs) == NULL;
}

/* Why such a link could not reach the peer, or NULL. */
static const char *why_out_of_reach(const struct link_owner *owner, const struct link_kind *kind)
{
    if (kind == &memfd_kind) {
        return owner->socket->passes_descriptors ? NULL : move_objection(owner->ours, owner->theirs);
    }
    if (kind != &ucx_shared_memory_kind) {
        return NULL;
    }
    return owner->ours->ucx_minor_version != owner->theirs->ucx_minor_version
               ? "the peer has another version of UCX"
               : identity_difference(&owner->ours->identity, &owner->theirs->identity);
}

static bool has_cheap_kind(const struct link_owner *owner)
{
    return both_offer(owner, socket_kind.id) || (both_offer(owner, LINK_ID_MEMFD) && owner->socket->passes_descriptors);
}

/* Whether there is an objection depends only on the hellos and the control socket, so both sides agree on it. */
static const char *joint_objection(const struct link_set *set, const struct link_kind *kind)
{
    const struct link_owner *owner = &set->owner;
    unsigned offer = kind->is_wanted != NULL ? kind->public_id : kind->id;
    if ((owner->ours->links & offer) == 0) {
        const char *objection = own_objection(owner, kind);
        return objection != NULL ? objection : cap_is_reached; /* only a limit can have eased since our hello */
    }
    const char *objection = why_out_of_reach(owner, kind);
    if (objection != NULL) {
        return objection;
    }
    if ((owner->theirs->links & offer) == 0) {
        return !kind->is_private && owner->worker->context->tls != NULL
                   ? "the peer does not offer it (its trusted-fabric, links option, UCX_TLS, hardware or cap)"
                   : "the peer does not offer it (its links option, UCX_TLS, hardware or max_ucx_links cap)";
    }
    bool lacks_permit = ((owner->ours->links | owner->theirs->links) & LINK_HAS_NO_PERMIT) != 0;
    if (kind->is_capped && lacks_permit && has_cheap_kind(owner)) {
        return set->why_no_permit != NULL ? set->why_no_permit : peer_has_no_permit;
    }
    return NULL;
}

/* The last attempt has only the connection's own deadline. */
static uint64_t attempt_timeout(const struct link_set *set, const struct link_kind *kind)
{
    bool is_last = !both_offer(&set->owner, ~(set->kinds_passed | LINK_HAS_NO_PERMIT));
    return kind->never_stalls || is_last ? 0 : span_of_timeout(set->owner.settings->link_timeout_ms);
}

static void pass_over(struct link_set *set, const struct link_kind *kind, const char *reason, bool lacks_resources)
{
    set->lacked_resources |= lacks_resources;
    text_add_item(set->reason, sizeof set->reason, "; ", "%s: %s", kind->name, reason);
}

static void note_failure(struct link_set *set, const struct link_kind *kind, const struct failure *failure)
{
    log_line(kind == &ucx_shared_memory_kind ? UCOMM_LOG_INFO : UCOMM_LOG_WARNING, "no %s link with %s: %s", kind->name,
             set->owner.peer_text, failure->cause);
    pass_over(set, kind, failure->cause, failure->status == UCOMM_E_NO_RESOURCE);
    set->has_fallen_back |= kind->is_wanted == NULL;
}

void link_set_note_failed_move(struct link_set *set, const struct failure *failure)
{
    set->kinds_passed |= LINK_ID_MEMFD;
    note_failure(set, &memfd_kind, failure);
}

/* The memfd link speaks for both kinds of shared memory. */
static void note_objection(struct link_set *set, const struct link_kind *kind, const char *objection)
{
    if (kind->is_wanted == NULL && kind != &ucx_shared_memory_kind) {
        pass_over(set, kind, objection, objection == cap_is_reached);
        set->has_fallen_back |= objection == cap_is_reached || objection == set->why_no_permit ||
                                objection == peer_has_no_permit ||
                                objection == set->owner.worker->context->ucx.why_adapters_are_unused;
    }
}

/* Starts attempts until one is running. */
static int try_next_kinds(struct link_set *set, struct failure *failure)
{
    const struct link_owner *owner = &set->owner;
    struct link_setup *setup = &set->data;
    for (size_t i = 0; !link_setup_is_running(setup) && setup->state != SETUP_UP; i++) {
        if (setup->state == SETUP_FAILED) {
            note_failure(set, setup->kind, &setup->failure);
            setup->state = SETUP_IDLE;
        }
        if (i == COUNT_OF(kinds)) {
            return FAIL(failure, set->lacked_resources ? UCOMM_E_NO_RESOURCE : UCOMM_E_UNREACHABLE,
                        "no link came up (%s)", set->reason);
        }
        const struct link_kind *kind = kinds[i];
        if ((set->kinds_passed & kind->id) != 0) {
            continue;
        }
        set->kinds_passed |= kind->id;
        const char *objection = joint_objection(set, kind);
        bool is_variant = kind->is_wanted != NULL;
        if (objection == NULL && (!is_variant || ((owner->ours->links | owner->theirs->links) & kind->id) != 0)) {
            link_setup_start(setup, kind, owner, attempt_timeout(set, kind), set->deadline);
        } else {
            note_objection(set, kind, objection);
        }
    }
    return UCOMM_OK;
}

static int start_data_link(struct link_set *set, struct failure *failure)
{
    struct link *link = set->data.link;
    TRY(link->backend->start(link, set->transports, sizeof set->transports, failure));
    set->link = link;
    set->kind = set->data.kind;
    (set->kind->is_capped ? link_permit_end_set_up : link_permit_return)(&set->permit, set->owner.worker);
    if (set->kind->public_id == UCOMM_LINK_SHARED_MEMORY) { /* no link is faster */
        set->reason[0] = '\0';
        set->has_fallen_back = false;
    }
    bool is_last_resort = set->kind == &socket_kind && set->owner.settings->links != socket_kind.public_id &&
                          settings_permit_clear_data(set->owner.worker->context->settings);
    log_line(is_last_resort ? UCOMM_LOG_WARNING : UCOMM_LOG_INFO, "connected with %s over %s%s%s", set->owner.peer_text,
             set->transports, set->reason[0] != '\0' ? "; " : "", set->reason);
    return UCOMM_OK;
}

/* An attempt that has ended is followed up at once, because the peer's very next frame may belong to the next attempt
 * or to the open connection. One may also have timed out since the last call. */
int link_set_choose(struct link_set *set, const struct wire_frame *frame, struct failure *failure)
{
    ASSERT(set->kind == NULL);
    TRY(try_next_kinds(set, failure));
    if (frame != NULL) {
        link_setup_take(&set->data, frame);
    } else {
        link_setup_advance(&set->data);
    }
    return set->data.state == SETUP_UP ? start_data_link(set, failure) : try_next_kinds(set, failure);
}

int link_set_describe_security(const struct link_set *set, const char **reason)
{
    if (set->kind == NULL || set->owner.worker->context->tls == NULL) {
        *reason = set->kind == NULL ? "no link has come up" : "the context has no secret or certificate";
        return UCOMM_SECURITY_NONE;
    }
    if (!set->kind->is_private) {
        *reason = "the data is in clear, because both sides have the setting trusted-fabric";
        return UCOMM_SECURITY_AUTHENTICATED;
    }
    *reason = set->kind == &socket_kind ? "the data goes over a socket that only the two sides can read"
                                        : "the data is in memory that the two sides share";
    return UCOMM_SECURITY_PRIVATE;
}

void link_set_count(const struct link_set *set, ucomm_counters *counters)
{
    counters->links_shared_memory += set->kind->public_id == UCOMM_LINK_SHARED_MEMORY;
    counters->links_rdma += set->kind->public_id == UCOMM_LINK_RDMA;
    counters->links_tcp += set->kind->public_id == UCOMM_LINK_TCP;
    counters->links_socket += set->kind->public_id == UCOMM_LINK_SOCKET;
}

const struct failure *link_set_failure(const struct link_set *set)
{
    return link_has_failed(set->link) ? &set->link->failure : NULL;
}

void link_set_stop(struct link_set *set)
{
    set->link = NULL;
    mappings_forget(set->owner.worker, set);
    link_setup_stop(&set->data);
    link_permit_return(&set->permit, set->owner.worker);
}
