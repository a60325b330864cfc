/* The public calls that host or find a meeting: by a group id or a root address. */
#include "base/options.h"
#include "group/bootstrap/join.h"
#include "group/bootstrap/meeting.h"
#include "net/interfaces.h"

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

int join_begin_call(const struct group_request *request, ucomm_group_options *known, ucomm_group **group)
{
    TRY_NOT_NULL(group, "the place for the group");
    *group = NULL;
    TRY(worker_check_usable(request->worker));
    return forming_read_options(request->options, known);
}

static int check_rank_and_size(int rank, int size)
{
    if (rank == UCOMM_ANY_RANK) {
        return size == 0 ? UCOMM_OK
                         : FAIL_CALL(UCOMM_E_INVALID, "the size is %d; with UCOMM_ANY_RANK it must be 0", size);
    }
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

/* Every address, unless the host is given as one of our own numbers. Resolving a name would block, and a host's own
 * name often gives a loopback address. A number that we lack may be mapped to us by NAT or a load balancer. */
void join_choose_where_to_listen(struct address *root)
{
    if (!root->is_unix && (root->known.count == 0 || !may_be_own(&root->known.items[0]))) {
        root->host[0] = '\0';
        root->known.count = 0;
    }
}

/* Opens the meeting on rank 0, and changes `address` to the one that rank 0 itself must dial. */
static int host_at_root(ucomm_worker *worker, struct address *address, const struct job *job,
                        const ucomm_group_options *known, ucomm_op_id *meeting)
{
    const struct operation_request request = {.timeout_ms = known->timeout_ms, .id = meeting};
    join_choose_where_to_listen(address);
    int status = meeting_open(worker, address, (mode_t)known->mode, job, &request, NULL, 0);
    if (status == UCOMM_E_ADDRESS_IN_USE) {
        text_add_item(call_failure()->cause, CAUSE_MAX, "; ", "is rank 0 claimed twice?");
    }
    return status;
}

int join_at(const struct group_request *request, const ucomm_group_options *known, const char *meeting,
            const char *name, int rank, int size, ucomm_group **group)
{
    struct address address;
    ucomm_op_id hosted = 0;
    TRY(meeting_parse(meeting, &address, call_failure()));
    const struct job job = job_of_this_thread(request->worker->context, name);
    if (rank == UCOMM_ANY_RANK) {
        return newcomer_join(request, &address, &job, group);
    }
    if (rank == 0 && address.listener_id == 0) {
        TRY(host_at_root(request->worker, &address, &job, known, &hosted));
    }
    struct joiner *joiner = joiner_create(request, &job, rank, hosted, group);
    if (joiner == NULL) {
        return failure_status(call_failure());
    }
    joiner->size = size;
    joiner_dial(joiner, &address);
    return UCOMM_OK;
}

int ucomm_group_join(ucomm_worker *worker, const char *meeting, int rank, int size, const ucomm_group_options *options,
                     ucomm_callback callback, void *arg, ucomm_group **group)
{
    const struct group_request request = {worker, NULL, options, callback, arg, NULL};
    ucomm_group_options known;
    TRY(join_begin_call(&request, &known, group));
    TRY(check_rank_and_size(rank, size));
    return join_at(&request, &known, meeting, known.name, rank, size, group);
}
