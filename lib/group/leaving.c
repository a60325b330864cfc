/* Destroying a group. This rank sends LEAVE with the number of collectives that it has finished, so that the others can
 * still finish those. Then its endpoints close in the ordinary way.
 *
 * An inquiry, and the barrier of a grow, need this rank until they have failed the group. It leaves only then. */
#include "group/fault.h"

static void leave(ucomm_group *group, const char *cause)
{
    if (group_is_leaving(group)) {
        return;
    }
    group->leaving.is_postponed = false;
    bool had_failed = group_has_failed(group);
    if (!had_failed) {
        failure_record(&group->fault.failure, UCOMM_E_CANCELED, "%s", cause);
    }
    group_transition(group, GROUP_ON_DESTROY);
    list_remove(&group->name_node);
    if (!had_failed) {
        group_halt(group);
    }
    any_rank_halt(group);
    operation_cancel(group->owner.pool, group->forming.meeting);
    group_listener_process_later(group->listener);
    LIST_FOR_EACH (node, &group->peers.all) {
        fault_announce_leave(peer_at(node));
    }
}

static bool must_stay(const ucomm_group *group)
{
    return !group_has_failed(group) && (group->waiting_successors > 0 || inquiry_is_under_way(&group->inquiry));
}

/* The wait to get here has limits of its own, and so does not count toward the timeout. */
static void leave_in_time(ucomm_group *group)
{
    if (!group_is_leaving(group)) {
        group->leaving.deadline = clock_now() + span_of_timeout(group->leaving.timeout_ms);
        timer_start(group_engine(group), &group->leaving.operation->deadline, group->leaving.deadline);
        leave(group, "the group was destroyed");
    }
}

static void stop_child(struct worker_child *child)
{
    ucomm_group *group = CONTAINER_OF(child, ucomm_group, child);
    leave(group, "the worker was destroyed");
    lineage_close(group->lineage);
    group_listener_close(group->listener);
}

static void peer_closed(struct relay *relay, const ucomm_result *result)
{
    struct peer *peer = CONTAINER_OF(relay, struct peer, closing);
    ucomm_group *group = peer->group;
    bool counts = !fault_is_shared(group) && !peer->may_fail_to_close;
    if (result->status != UCOMM_OK && counts && group->leaving.failure.status == UCOMM_OK) {
        failure_record(&group->leaving.failure, result->status, "%s", result->message);
    }
    peer_forget(peer);
    operation_owner_requeue(&group->owner);
}

static bool is_unused(const struct peer *peer)
{
    return peer->is_only_for_ring && !peer_has_socket(peer);
}

static void close_peer(struct peer *peer, bool by_force)
{
    const ucomm_close_options options = {.struct_size = sizeof options,
                                         .timeout_ms = milliseconds_until(peer->group->leaving.deadline),
                                         .id = &peer->close_id,
                                         .flags = by_force ? UCOMM_CLOSE_FORCE : 0};
    peer->may_fail_to_close =
        is_unused(peer) || (peer_has_ended(peer) && (peer_has_left(peer) || !session_has_opened(peer->lane.session)));
    peer->closing = (struct relay){peer_closed, peer->group->leaving.operation->arg};
    endpoint_begin_close(peer->endpoint, &options, operation_relay, &peer->closing);
}

/* A connection in its handshake is closed only once it has opened: the other side may already count it as open, and
 * would take its end for our death. A rank that was lost or late may be stopped, so it is not waited for. */
static void close_when_ready(struct peer *peer)
{
    const ucomm_group *group = peer->group;
    bool by_force = group->leaving.is_forced || is_unused(peer) ||
                    (peer->rank == group_silent_rank(group) && peer->rank != group->rank);
    bool is_in_handshake = peer_has_socket(peer) && !session_has_opened(peer->lane.session) && !peer_has_ended(peer);
    if (peer->close_id == 0 && !group->worker->is_dying && (by_force || !is_in_handshake)) {
        close_peer(peer, by_force);
    }
}

static void close_peers(ucomm_group *group)
{
    LIST_FOR_EACH (node, &group->peers.all) {
        close_when_ready(peer_at(node));
    }
}

static int abort_destruction(struct operation *operation, int status)
{
    ucomm_group *group = group_of(operation);
    leave_in_time(group);
    if (group->leaving.failure.status == UCOMM_OK && (status == UCOMM_E_CANCELED || !fault_is_shared(group))) {
        failure_record(&group->leaving.failure, status, "%s",
                       status == UCOMM_E_TIMEOUT ? "timed out waiting for the other ranks" : "canceled");
    }
    group->leaving.is_forced = true;
    LIST_FOR_EACH (node, &group->peers.all) {
        struct peer *peer = peer_at(node);
        operation_cancel(group->owner.pool, peer->close_id);
        close_when_ready(peer);
    }
    operation_owner_requeue(&group->owner);
    return UCOMM_OK;
}

/* Runs after each callback of the group. It finishes the destruction once nothing else is pending, and frees the group
 * after the destruction's callback. */
static void reap(struct task *reaper)
{
    ucomm_group *group = CONTAINER_OF(reaper, ucomm_group, leaving.reaper);
    if (must_stay(group)) {
        return;
    }
    leave_in_time(group);
    struct operation *destruction = group->leaving.operation;
    close_peers(group);
    if (destruction == NULL && !group->worker->is_dying) {
        group_free(group);
    } else if (destruction != NULL && group->owner.pending == 1 && !runner_is_busy(group) &&
               (list_is_empty(&group->peers.all) || group->worker->is_dying)) {
        group->leaving.operation = NULL;
        group->owner.rank = UCOMM_NO_RANK;
        operation_finish(destruction, group->leaving.failure.status, group->leaving.failure.cause);
    }
}

static void free_child(struct worker_child *child)
{
    group_free(CONTAINER_OF(child, ucomm_group, child));
}

void leaving_init(ucomm_group *group)
{
    group->child = (struct worker_child){.stop = stop_child, .free = free_child};
    list_init(&group->child.node);
    task_init(&group->leaving.reaper, reap);
}

/* The first destruction goes on, and completes last. */
static int destroy_again(ucomm_group *group, const ucomm_close_options *options, ucomm_callback callback, void *arg)
{
    static const struct operation_kind kind = {.name = "destruction of", .only_watches = true};

    if ((options->flags & UCOMM_CLOSE_FORCE) == 0 || group->leaving.operation == NULL ||
        group->leaving.operation->kind == NULL) {
        return callback != NULL ? group_check_usable(group) : UCOMM_OK;
    }
    struct operation_request request = {.callback = callback, .arg = arg, .id = options->id};
    TRY(endpoint_report_forcing(&group->owner, &kind, &request, "the group was destroyed by force"));
    return abort_destruction(group->leaving.operation, UCOMM_E_CANCELED);
}

int ucomm_group_destroy(ucomm_group *group, const ucomm_close_options *options, ucomm_callback callback, void *arg)
{
    static const struct operation_kind kind = {
        .name = "destruction of", .abort = abort_destruction, .explain = group_explain_wait};

    ucomm_close_options known;
    TRY(process_check_handle(group, "the group"));
    TRY(endpoint_read_close_options(group->worker, options, &known));
    if (known.reason != NULL || known.code != 0) {
        return FAIL_CALL(UCOMM_E_INVALID, "a group is destroyed without a reason or a code");
    }
    if (group_is_leaving(group) || group->leaving.is_postponed) {
        return destroy_again(group, &known, callback, arg);
    }
    group->owner.after_callbacks = &group->leaving.reaper;
    operation_start(group->leaving.operation, &kind, &group->owner,
                    &(struct operation_request){.callback = callback, .arg = arg, .id = known.id});
    group->leaving.timeout_ms = known.timeout_ms;
    if (must_stay(group) && (known.flags & UCOMM_CLOSE_FORCE) == 0) {
        group->leaving.is_postponed = true;
        list_remove(&group->name_node);
        if (group->waiting_successors == 0) {
            fault_end_watchers(group, UCOMM_OK);
        }
        return UCOMM_OK;
    }
    leave_in_time(group);
    if ((known.flags & UCOMM_CLOSE_FORCE) != 0) {
        abort_destruction(group->leaving.operation, UCOMM_E_CANCELED);
    }
    close_peers(group);
    operation_owner_requeue(&group->owner);
    return UCOMM_OK;
}
