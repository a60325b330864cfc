/* A rank's way into a new group: to the rendezvous, by an id, a root address or the launcher. */
#include "base/options.h"
#include "group/bootstrap/launcher.h"
#include "group/bootstrap/listener.h"
#include "group/bootstrap/meeting.h"
#include "group/bootstrap/socket.h"
#include "net/interfaces.h"

#include <stdlib.h>

struct joiner {
    struct bootstrap bootstrap;
    ucomm_group *group;
    struct timer timer;
    int rank;
    int size;
    struct launcher_blocking_job *blocking_job;
    struct job job;
    struct bootstrap_socket *socket;
};

static void stop(struct bootstrap *bootstrap)
{
    struct joiner *joiner = CONTAINER_OF(bootstrap, struct joiner, bootstrap);
    ucomm_group *group = joiner->group;
    timer_stop(group_engine(group), &joiner->timer);
    bootstrap_socket_drop(joiner->socket);
    if (joiner->blocking_job != NULL) {
        blocking_job_drop(&joiner->blocking_job->blocking_job);
    }
    free(joiner);
}

static void timed_out(struct timer *timer)
{
    const struct joiner *joiner = CONTAINER_OF(timer, struct joiner, timer);
    const struct bootstrap_socket *socket = joiner->socket;
    ucomm_group *group = joiner->group;
    if (socket == NULL && joiner->blocking_job->size == 0) {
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
    if (group_assign_rank(group, frame->word, joiner->rank, joiner->size, info_size)) {
        for (int index = -1; index < neighbours; index++) {
            int rank = index < 0 ? group->rank : neighbour_of(group->rank, group->size, index);
            memcpy(directory_info(&group->directory, rank), frame->payload + (size_t)(1 + index) * info_size,
                   info_size);
        }
        group_open(group);
    }
    return true;
}

/* Returns false, having failed the group. */
static bool face(const struct joiner *joiner, const union socket_address *met, bool is_for_loopback)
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
    if (face(joiner, local, socket_address_is_loopback(local))) {
        socket->greeting.join.patience_ms = milliseconds_until(joiner->group->forming_deadline);
        socket->greeting.join.came_by_loopback = socket_address_is_loopback(local);
        socket->greeting.join.info = joiner->group->listener->info;
    }
}

/* Not all the ranks share our loopback. The frame tells at which address one of the others has reached this host. */
static void open_up(const struct joiner *joiner, const struct wire_frame *frame)
{
    char text[UCOMM_ADDRESS_MAX];
    struct address met;
    struct failure ignored;
    text_copy_printable(text, sizeof text, frame->payload, frame->length);
    if (address_parse(text, &met, &ignored) != UCOMM_OK) {
        met.known.items[0] = joiner->group->listener->met; /* it is on an interface that only the meeting's host has */
    }
    if (face(joiner, &met.known.items[0], false)) {
        const struct rank_info *info = &joiner->group->listener->info;
        bootstrap_socket_send(
            joiner->socket,
            (struct wire_frame){.type = GROUP_RANK_INFO, .length = (uint32_t)info->size, .payload = info->bytes});
    }
}

static bool heard(struct bootstrap_socket *socket, const struct wire_frame *frame)
{
    const struct joiner *joiner = socket->owner;
    struct fault fault;
    if (fault_decode(frame, UCOMM_GROUP_SIZE_MAX, &fault)) {
        group_fail(joiner->group, fault.failure.status, fault.culprit, "%s", fault.failure.cause);
        return true;
    }
    if (frame->type == GROUP_OPEN_UP) {
        open_up(joiner, frame);
        return true;
    }
    return frame->type == GROUP_ADMISSION ? take_admission(joiner, frame) : frame->type == GROUP_WELCOME;
}

static void bootstrap_socket_ended(struct bootstrap_socket *socket, const struct failure *why)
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

static void go_to(struct joiner *joiner, const struct address *meeting)
{
    static const struct bootstrap_socket_events events = {heard, bootstrap_socket_ended, connected};

    ucomm_group *group = joiner->group;
    const struct greeting greeting = {.purpose = TO_JOIN,
                                      .token = meeting->listener_id,
                                      .rank = joiner->rank,
                                      .size = joiner->size,
                                      .join.job = joiner->job};
    joiner->socket =
        bootstrap_socket_dial(group_engine(group), meeting, meeting->listener_id == 0, &greeting, &events, joiner);
    if (joiner->socket == NULL) {
        group_run_out_of_memory(group);
    }
}

/* Returns NULL, having recorded the call's failure. The rendezvous, if there is one, goes with the group. */
static struct joiner *create(const struct group_request *request, const struct job *job, ucomm_op_id meeting,
                             ucomm_group **group)
{
    struct joiner *joiner = calloc(1, sizeof *joiner);
    int status = joiner != NULL ? group_create(request, group) : FAIL_NO_MEMORY(call_failure());
    if (status != UCOMM_OK) {
        free(joiner);
        operation_cancel(&request->worker->operations, meeting);
        return NULL;
    }
    joiner->bootstrap.stop = stop;
    joiner->group = *group;
    joiner->job = *job;
    joiner->timer.expire = timed_out;
    timer_start(&request->worker->engine, &joiner->timer, (*group)->forming_deadline);
    (*group)->bootstrap = &joiner->bootstrap;
    (*group)->meeting = meeting;
    return joiner;
}

static int begin_call(const struct group_request *request, ucomm_group_options *known, ucomm_group **group)
{
    if (group == NULL) {
        return FAIL_NULL("the place for the group");
    }
    *group = NULL;
    int status = worker_check_usable(request->worker);
    return status == UCOMM_OK ? group_read_options(request->options, known) : status;
}

static int check_rank_and_size(int rank, int size)
{
    if (size < 1 || size > UCOMM_GROUP_SIZE_MAX) {
        return FAIL_CALL(UCOMM_E_INVALID, "the size is %d; it must be from 1 to %d", size, UCOMM_GROUP_SIZE_MAX);
    }
    if (rank < 0 || rank >= size) {
        return FAIL_CALL(UCOMM_E_INVALID, "rank %d is out of range: the group has ranks 0 to %d", rank, size - 1);
    }
    return UCOMM_OK;
}

static bool may_be_own(const union socket_address *host)
{
    char interface[IF_NAMESIZE];
    struct failure failure;
    return socket_address_is_loopback(host) || socket_address_is_wildcard(host) ||
           interface_of_address(host, interface, &failure) != UCOMM_E_UNREACHABLE;
}

/* Changes the address to the one at which rank 0 itself comes to the meeting. */
static int host_at_root(ucomm_worker *worker, struct address *address, const struct job *job, uint32_t timeout_ms,
                        ucomm_op_id *meeting)
{
    const struct operation_request request = {.timeout_ms = timeout_ms, .id = meeting};
    /* Resolving a name would block, and a host's own name often gives a loopback address that the others cannot reach.
     * A number that this host lacks may be one that NAT or a load balancer maps to it. */
    if (address->known.count == 0 || !may_be_own(&address->known.items[0])) {
        address->host[0] = '\0';
        address->known.count = 0;
    }
    int status = meeting_open(worker, address, job, &request, NULL, 0);
    if (status == UCOMM_E_ADDRESS_IN_USE) {
        text_add_item(call_failure()->cause, CAUSE_MAX, "; ", "is rank 0 claimed twice?");
    }
    return status;
}

int ucomm_group_join(ucomm_worker *worker, const char *meeting, int rank, int size, const ucomm_group_options *options,
                     ucomm_callback callback, void *arg, ucomm_group **group)
{
    const struct group_request request = {worker, NULL, options, callback, arg};
    ucomm_group_options known;
    struct address address;
    ucomm_op_id hosted = 0;
    int status = begin_call(&request, &known, group);
    if (status == UCOMM_OK) {
        status = check_rank_and_size(rank, size);
    }
    if (status == UCOMM_OK) {
        status = meeting_parse(meeting, &address, call_failure());
    }
    if (status != UCOMM_OK) {
        return status;
    }
    const struct job job = job_of_this_thread(worker->context, known.name);
    if (rank == 0 && address.listener_id == 0) {
        status = host_at_root(worker, &address, &job, known.timeout_ms, &hosted);
    }
    if (status != UCOMM_OK) {
        return status;
    }
    struct joiner *joiner = create(&request, &job, hosted, group);
    if (joiner == NULL) {
        return failure_status(call_failure());
    }
    joiner->rank = rank;
    joiner->size = size;
    go_to(joiner, &address);
    return UCOMM_OK;
}

static void launcher_answered(struct blocking_job *blocking_job)
{
    struct launcher_blocking_job *answer = CONTAINER_OF(blocking_job, struct launcher_blocking_job, blocking_job);
    struct joiner *joiner = answer->owner;
    struct failure failure = answer->failure;
    struct address meeting;
    bool has_id = failure.status == UCOMM_OK && meeting_parse(answer->id, &meeting, &failure) == UCOMM_OK;
    joiner->size = answer->size;
    joiner->blocking_job = NULL;
    blocking_job_drop(blocking_job);
    if (has_id) {
        go_to(joiner, &meeting);
    } else {
        group_fail(joiner->group, failure.status, UCOMM_NO_RANK, "%s", failure.cause);
    }
}

static void ask_launcher(struct joiner *joiner, const char *id)
{
    static atomic_uint groups_so_far;

    struct launcher_blocking_job *blocking_job = calloc(1, sizeof *blocking_job);
    if (blocking_job == NULL) {
        group_run_out_of_memory(joiner->group);
        return;
    }
    blocking_job->blocking_job.work = launcher_exchange;
    blocking_job->blocking_job.done = launcher_answered;
    blocking_job->owner = joiner;
    blocking_job->number = atomic_fetch_add(&groups_so_far, 1);
    blocking_job->rank = joiner->rank;
    memcpy(blocking_job->id, id, sizeof blocking_job->id);
    struct failure failure;
    if (blocking_job_start(&blocking_job->blocking_job, group_engine(joiner->group), &failure) == UCOMM_OK) {
        joiner->blocking_job = blocking_job;
    } else {
        free(blocking_job);
        group_fail(joiner->group, failure.status, UCOMM_NO_RANK, "%s", failure.cause);
    }
}

/* From where PMIx itself reads it, so that rank 0 can make the id without waiting for the launcher. */
static int read_launcher_rank(int *rank)
{
    const char *text = getenv("PMIX_RANK");
    if (text == NULL) {
        return FAIL_CALL(UCOMM_E_NOT_FOUND, "no PMIx launcher has started this process: PMIX_RANK is not set");
    }
    char *end = NULL;
    long number = strtol(text, &end, 10);
    if (end == text || *end != '\0' || number < 0 || number >= UCOMM_GROUP_SIZE_MAX) {
        return FAIL_CALL(UCOMM_E_INVALID, "PMIX_RANK is not a rank from 0 to %d", UCOMM_GROUP_SIZE_MAX - 1);
    }
    *rank = (int)number;
    return launcher_load();
}

int ucomm_group_join_launcher(ucomm_worker *worker, const ucomm_group_options *options, ucomm_callback callback,
                              void *arg, ucomm_group **group)
{
    const struct group_request request = {worker, NULL, options, callback, arg};
    ucomm_group_options known;
    int rank = 0;
    char id[UCOMM_GROUP_ID_MAX] = "";
    ucomm_op_id meeting = 0;
    int status = begin_call(&request, &known, group);
    if (status == UCOMM_OK) {
        status = read_launcher_rank(&rank);
    }
    if (status != UCOMM_OK) {
        return status;
    }
    const struct job job = job_of_this_thread(worker->context, known.name);
    struct address address;
    if (rank == 0) {
        status = address_parse(OR_DEFAULT(known.address, ":0"), &address, call_failure());
    }
    if (status == UCOMM_OK && rank == 0) {
        address_clear_port(&address); /* the one that was named, if any, is for the group itself */
        status =
            meeting_open(worker, &address, &job,
                         &(struct operation_request){.timeout_ms = known.timeout_ms, .id = &meeting}, id, sizeof id);
    }
    if (status != UCOMM_OK) {
        return status;
    }
    struct joiner *joiner = create(&request, &job, meeting, group);
    if (joiner == NULL) {
        return failure_status(call_failure());
    }
    joiner->rank = rank;
    ask_launcher(joiner, id);
    return UCOMM_OK;
}
