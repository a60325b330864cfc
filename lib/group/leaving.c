/* Destroying a group. The others are told how many collectives this rank has finished, so that they can finish those
 * too, and then the endpoints close as any do. */
#include "base/options.h"
#include "group/any_rank.h"
#include "group/bootstrap/listener.h"
#include "group/fault.h"

static void leave(ucomm_group *group, const char *cause)
{
    if (group->is_leaving) {
        return;
    }
    group->is_leaving = true;
    group->forms_despite_failure = false;
    list_remove(&group->name_node);
    if (!group_has_failed(group)) {
        failure_record(&group->fault.failure, UCOMM_E_CANCELED, "%s", cause);
        group_halt(group);
    }
    any_rank_halt(group);
    operation_cancel(group->owner.pool, group->meeting);
    group_listener_process_later(group->listener);
    LIST_FOR_EACH (node, &group->all_peers) {
        fault_announce_leave(peer_at(node));
    }
}

void group_stop_child(struct worker_child *child)
{
    ucomm_group *group = CONTAINER_OF(child, ucomm_group, child);
    leave(group, "the worker was destroyed");
    group_listener_close(group->listener);
}

static void peer_closed(struct relay *relay, const ucomm_result *result)
{
    struct peer *peer = CONTAINER_OF(relay, struct peer, closing);
    ucomm_group *group = peer->group;
    bool counts = !group->is_fault_shared && !peer->may_fail_to_close;
    if (result->status != UCOMM_OK && counts && group->close_failure.status == UCOMM_OK) {
        failure_record(&group->close_failure, result->status, "%s", result->message);
    }
    peer_forget(peer);
    operation_owner_requeue(&group->owner);
}

static bool is_needless(const struct peer *peer)
{
    return peer->is_only_watched && !peer->has_socket;
}

static void close_peer(struct peer *peer, bool by_force)
{
    const ucomm_close_options options = {.struct_size = sizeof options,
                                         .timeout_ms = milliseconds_until(peer->group->leaving_deadline),
                                         .id = &peer->close_id,
                                         .flags = by_force ? UCOMM_CLOSE_FORCE : 0};
    peer->may_fail_to_close =
        is_needless(peer) || (peer_has_ended(peer) && (peer->has_left || !session_has_opened(peer->lane.session)));
    peer->closing = (struct relay){peer_closed, peer->group->destruction->arg};
    endpoint_begin_close(peer->endpoint, &options, operation_relay, &peer->closing);
}

/* One that is in its handshake is left to open, as the other side may think that it has, and would take its end for our
 * death. A rank that was lost or late may be stopped, and is not waited for. */
static void close_when_ready(struct peer *peer)
{
    const ucomm_group *group = peer->group;
    bool by_force = group->leaves_by_force || is_needless(peer) ||
                    (peer->rank == group_silent_rank(group) && peer->rank != group->rank);
    bool is_shaking_hands = peer->has_socket && !session_has_opened(peer->lane.session) && !peer_has_ended(peer);
    if (peer->close_id == 0 && !group->worker->is_dying && (by_force || !is_shaking_hands)) {
        close_peer(peer, by_force);
    }
}

static void close_peers(ucomm_group *group)
{
    LIST_FOR_EACH (node, &group->all_peers) {
        close_when_ready(peer_at(node));
    }
}

static int abort_destruction(struct operation *operation, int status)
{
    ucomm_group *group = group_of(operation);
    if (group->close_failure.status == UCOMM_OK && (status == UCOMM_E_CANCELED || !group->is_fault_shared)) {
        failure_record(&group->close_failure, status, "%s",
                       status == UCOMM_E_TIMEOUT ? "timed out waiting for the other ranks" : "canceled");
    }
    group->leaves_by_force = true;
    LIST_FOR_EACH (node, &group->all_peers) {
        struct peer *peer = peer_at(node);
        operation_cancel(group->owner.pool, peer->close_id);
        close_when_ready(peer);
    }
    return UCOMM_OK;
}

/* It runs behind every callback of the group's: first to end the destruction, and after that one's to free it. */
void group_reap(struct task *reaper)
{
    ucomm_group *group = CONTAINER_OF(reaper, ucomm_group, reaper);
    struct operation *destruction = group->destruction;
    close_peers(group);
    if (destruction == NULL && !group->worker->is_dying) {
        group_free(group);
    } else if (destruction != NULL && group->owner.pending == 1 && !runner_is_busy(&group->runner) &&
               (list_is_empty(&group->all_peers) || group->worker->is_dying)) {
        group->destruction = NULL;
        group->owner.rank = UCOMM_NO_RANK;
        operation_finish(destruction, group->close_failure.status, group->close_failure.cause);
    }
}

int ucomm_group_destroy(ucomm_group *group, const ucomm_close_options *options, ucomm_callback callback, void *arg)
{
    static const struct operation_kind kind = {
        .name = "destruction of", .abort = abort_destruction, .explain = group_explain_wait};

    ucomm_close_options known;
    int status = process_check_handle(group, "the group");
    if (status == UCOMM_OK) {
        status = endpoint_read_close_options(group->worker, options, &known);
    }
    if (status != UCOMM_OK) {
        return status;
    }
    if (group->is_leaving) {
        return callback != NULL ? group_check_usable(group) : UCOMM_OK;
    }
    group->owner.after_callbacks = &group->reaper;
    operation_start(
        group->destruction, &kind, &group->owner,
        &(struct operation_request){.callback = callback, .arg = arg, .timeout_ms = known.timeout_ms, .id = known.id});
    leave(group, "the group was destroyed");
    group->leaving_deadline = clock_now() + span_of_timeout(known.timeout_ms);
    if ((known.flags & UCOMM_CLOSE_FORCE) != 0) {
        abort_destruction(group->destruction, UCOMM_E_CANCELED);
    }
    close_peers(group);
    operation_owner_requeue(&group->owner);
    return UCOMM_OK;
}
