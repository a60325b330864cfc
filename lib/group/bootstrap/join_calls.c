/* The public calls that host or find a meeting: by a group id, a root address or the launcher. */
#include "base/options.h"
#include "group/bootstrap/join.h"
#include "group/bootstrap/meeting.h"
#include "net/interfaces.h"

#include <stdlib.h>

int ucomm_group_id_create(ucomm_worker *worker, const ucomm_group_options *options, ucomm_callback callback, void *arg,
                          char *group_id, size_t capacity)
{
    ucomm_group_options known;
    struct address address;
    TRY(group_id != NULL ? worker_check_usable(worker) : FAIL_NULL("the place for the id"));
    TRY(forming_read_options(options, &known));
    TRY(address_parse(OR_DEFAULT(known.address, ":0"), &address, call_failure()));
    const struct operation_request request = {
        .callback = callback, .arg = arg, .timeout_ms = known.timeout_ms, .id = known.id};
    const struct job job = job_of_this_thread(worker->context, NULL);
    return meeting_open(worker, &address, (mode_t)known.mode, &job, &request, group_id, capacity);
}

static int begin_call(const struct group_request *request, ucomm_group_options *known, ucomm_group **group)
{
    TRY_NOT_NULL(group, "the place for the group");
    *group = NULL;
    TRY(worker_check_usable(request->worker));
    return forming_read_options(request->options, known);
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

/* Opens the meeting on rank 0, and changes `address` to the one that rank 0 itself must dial. */
static int host_at_root(ucomm_worker *worker, struct address *address, const struct job *job,
                        const ucomm_group_options *known, ucomm_op_id *meeting)
{
    const struct operation_request request = {.timeout_ms = known->timeout_ms, .id = meeting};
    /* Listen on every address unless the host is given as one of our own numbers. Resolving a name would block, and a
     * host's own name often gives a loopback address. A number that we lack may be mapped to us by NAT or a load
     * balancer. */
    if (!address->is_unix && (address->known.count == 0 || !may_be_own(&address->known.items[0]))) {
        address->host[0] = '\0';
        address->known.count = 0;
    }
    int status = meeting_open(worker, address, (mode_t)known->mode, job, &request, NULL, 0);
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
    TRY(begin_call(&request, &known, group));
    TRY(check_rank_and_size(rank, size));
    TRY(meeting_parse(meeting, &address, call_failure()));
    const struct job job = job_of_this_thread(worker->context, known.name);
    if (rank == 0 && address.listener_id == 0) {
        TRY(host_at_root(worker, &address, &job, &known, &hosted));
    }
    struct joiner *joiner = joiner_create(&request, &job, rank, hosted, group);
    if (joiner == NULL) {
        return failure_status(call_failure());
    }
    joiner->size = size;
    joiner_dial(joiner, &address);
    return UCOMM_OK;
}

static void launcher_answered(struct blocking_job *blocking_job)
{
    struct launcher_exchange *answer = CONTAINER_OF(blocking_job, struct launcher_exchange, blocking_job);
    struct joiner *joiner = answer->owner;
    struct failure failure = answer->failure;
    struct address meeting;
    bool has_id = failure.status == UCOMM_OK && meeting_parse(answer->id, &meeting, &failure) == UCOMM_OK;
    joiner->size = answer->size;
    joiner->exchange = NULL;
    blocking_job_drop(blocking_job);
    if (has_id) {
        joiner_dial(joiner, &meeting);
    } else {
        group_fail(joiner->group, failure.status, UCOMM_NO_RANK, "%s", failure.cause);
    }
}

static void ask_launcher(struct joiner *joiner, const char *id)
{
    static atomic_uint groups_so_far;

    struct launcher_exchange *exchange = calloc(1, sizeof *exchange);
    if (exchange == NULL) {
        group_run_out_of_memory(joiner->group);
        return;
    }
    exchange->blocking_job.work = launcher_run_exchange;
    exchange->blocking_job.done = launcher_answered;
    exchange->owner = joiner;
    exchange->number = atomic_fetch_add(&groups_so_far, 1);
    exchange->rank = joiner->rank;
    memcpy(exchange->id, id, sizeof exchange->id);
    struct failure failure;
    if (blocking_job_start(&exchange->blocking_job, group_engine(joiner->group), &failure) == UCOMM_OK) {
        joiner->exchange = exchange;
    } else {
        free(exchange);
        group_fail(joiner->group, failure.status, UCOMM_NO_RANK, "%s", failure.cause);
    }
}

/* Reads the variable that PMIx itself reads, so that rank 0 can make the id without waiting for the launcher. */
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
    TRY(begin_call(&request, &known, group));
    TRY(read_launcher_rank(&rank));
    const struct job job = job_of_this_thread(worker->context, known.name);
    if (rank == 0) {
        const struct operation_request hosting = {.timeout_ms = known.timeout_ms, .id = &meeting};
        struct address address;
        TRY(address_parse(OR_DEFAULT(known.address, ":0"), &address, call_failure()));
        address_clear_port(&address); /* a port that the user named is for the group listener */
        TRY(meeting_open(worker, &address, (mode_t)known.mode, &job, &hosting, id, sizeof id));
    }
    struct joiner *joiner = joiner_create(&request, &job, rank, meeting, group);
    if (joiner == NULL) {
        return failure_status(call_failure());
    }
    ask_launcher(joiner, id);
    return UCOMM_OK;
}
