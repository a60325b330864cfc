#include "group/bootstrap/join.h"

#include <stdlib.h>

static void stop(struct bootstrap *bootstrap)
{
    struct joiner *joiner = CONTAINER_OF(bootstrap, struct joiner, bootstrap);
    ucomm_group *group = joiner->group;
    timer_stop(group_engine(group), &joiner->timer);
    bootstrap_socket_drop(joiner->socket);
    if (joiner->exchange != NULL) {
        blocking_job_drop(&joiner->exchange->blocking_job);
    }
    free(joiner);
}

static void timed_out(struct timer *timer)
{
    const struct joiner *joiner = CONTAINER_OF(timer, struct joiner, timer);
    const struct bootstrap_socket *socket = joiner->socket;
    ucomm_group *group = joiner->group;
    if (socket == NULL && joiner->exchange->size == 0) {
        group_fail(group, UCOMM_E_TIMEOUT, UCOMM_NO_RANK, "timed out waiting for the launcher");
    } else if (socket == NULL) {
        group_fail(group, UCOMM_E_TIMEOUT, 0, "timed out: rank 0 did not come, and the others meet there");
    } else if (socket->greeting.token == 0) {
        const struct failure *last = &socket->dialer->failure;
        group_fail(
            group, UCOMM_E_TIMEOUT, 0,
            "timed out: rank 0 did not come to %s, does not run its loop, or has gone on without this process%s%s",
            socket->dialer->address.text, last->status != UCOMM_OK ? "; the last try ended with: " : "", last->cause);
    } else {
        group_fail(group, UCOMM_E_TIMEOUT, UCOMM_NO_RANK, "timed out waiting for the process that made the id, at %s",
                   socket->dialer->address.text);
    }
}

static bool take_admission(const struct joiner *joiner, const struct wire_frame *frame)
{
    ucomm_group *group = joiner->group;
    int neighbours = 2 * count_doublings(joiner->size);
    size_t info_size = frame->length / (size_t)(1 + neighbours);
    if (info_size < group->listener->info.size || info_size > RANK_INFO_MAX) {
        return false;
    }
    if (forming_assign_rank(group, frame->word, joiner->rank, joiner->size, info_size)) {
        for (int index = -1; index < neighbours; index++) {
            int rank = index < 0 ? group->rank : neighbour_of(group->rank, group->size, index);
            memcpy(directory_info(&group->directory, rank), frame->payload + (size_t)(1 + index) * info_size,
                   info_size);
        }
        forming_connect(group);
    }
    return true;
}

/* Returns false if it has failed the group. */
static bool listen_for_ranks(const struct joiner *joiner, const union socket_address *met, bool is_for_loopback)
{
    struct failure failure;
    bool is_listening = group_listener_listen(joiner->group->listener, met, is_for_loopback, &failure) == UCOMM_OK;
    if (!is_listening) {
        group_fail(joiner->group, failure.status, joiner->rank, "%s", failure.cause);
    }
    return is_listening;
}

static void connected(struct bootstrap_socket *socket, const union socket_address *local)
{
    const struct joiner *joiner = socket->owner;
    group_listener_note_meeting(joiner->group->listener, &socket->dialer->address);
    if (listen_for_ranks(joiner, local, socket_address_is_loopback(local))) {
        socket->greeting.join.timeout_ms = milliseconds_until(joiner->group->forming.deadline);
        socket->greeting.join.came_by_loopback = socket_address_is_loopback(local);
        socket->greeting.join.info = joiner->group->listener->info;
    }
}

/* Answers OPEN_UP: some rank is on another host. The frame has the address at which that rank reached the meeting. */
static void listen_everywhere(const struct joiner *joiner, const struct wire_frame *frame)
{
    char text[UCOMM_ADDRESS_MAX];
    struct address met;
    struct failure ignored;
    text_copy_printable(text, sizeof text, frame->payload, frame->length);
    if (address_parse(text, &met, &ignored) != UCOMM_OK) {
        met.known.items[0] = joiner->group->listener->met; /* it names an interface that only the meeting's host has */
    }
    if (listen_for_ranks(joiner, &met.known.items[0], false)) {
        group_listener_send_info(joiner->group->listener, joiner->socket);
    }
}

static bool on_frame(struct bootstrap_socket *socket, const struct wire_frame *frame)
{
    const struct joiner *joiner = socket->owner;
    struct fault fault;
    if (fault_decode(frame, UCOMM_GROUP_SIZE_MAX, &fault)) {
        group_fail(joiner->group, fault.failure.status, fault.culprit, "%s", fault.failure.cause);
        return true;
    }
    if (frame->type == GROUP_OPEN_UP) {
        listen_everywhere(joiner, frame);
        return true;
    }
    return frame->type == GROUP_ADMISSION ? take_admission(joiner, frame) : frame->type == GROUP_WELCOME;
}

static void socket_ended(struct bootstrap_socket *socket, const struct failure *why)
{
    struct joiner *joiner = socket->owner;
    joiner->socket = NULL;
    if (socket->greeting.token == 0) {
        group_fail(joiner->group, why->status, 0, "the meeting at rank 0 failed: %s", why->cause);
    } else {
        group_fail(joiner->group, why->status, UCOMM_NO_RANK,
                   "the id's meeting is over, or the process that made it is out of reach: %s", why->cause);
    }
}

void joiner_dial(struct joiner *joiner, const struct address *meeting)
{
    static const struct bootstrap_socket_events events = {on_frame, socket_ended, connected};

    ucomm_group *group = joiner->group;
    const struct greeting greeting = {.purpose = TO_JOIN,
                                      .token = meeting->listener_id,
                                      .rank = joiner->rank,
                                      .size = joiner->size,
                                      .join.job = group->listener->job};
    joiner->socket =
        bootstrap_socket_dial(group->worker, meeting, meeting->listener_id == 0, &greeting, &events, joiner);
    if (joiner->socket == NULL) {
        group_run_out_of_memory(group);
    }
}

struct joiner *joiner_create(const struct group_request *request, const struct job *job, int rank, ucomm_op_id meeting,
                             ucomm_group **group)
{
    struct joiner *joiner = calloc(1, sizeof *joiner);
    int status = joiner != NULL ? forming_begin(request, group) : FAIL_NO_MEMORY(call_failure());
    if (status != UCOMM_OK) {
        free(joiner);
        operation_cancel(&request->worker->operations, meeting);
        return NULL;
    }
    joiner->bootstrap.stop = stop;
    joiner->group = *group;
    joiner->rank = rank;
    (*group)->listener->job = *job;
    joiner->timer.expire = timed_out;
    timer_start(&request->worker->engine, &joiner->timer, (*group)->forming.deadline);
    (*group)->forming.bootstrap = &joiner->bootstrap;
    (*group)->forming.meeting = meeting;
    return joiner;
}
