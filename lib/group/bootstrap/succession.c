/* The public calls that give a group its successor: a shrink and a grow. Both end the parent, and go through one
 * agreement (shrink.h), so a group has only one successor, whichever of the two each rank calls.
 *
 * The agreement may first have to wait. A grow of a working group begins with a barrier, so that it interrupts no
 * rank's earlier collectives. During an inquiry, it waits for the verdict, which says whom the leader need not wait
 * for.
 */
#include "group/bootstrap/shrink.h"
#include "group/fault.h"

#include <stdlib.h>

/* What is left for the agreement, however long the wait was. */
#define MIN_AGREEMENT_TIME (250 * MILLISECOND)

/* It lives until its operation on the parent has called back. */
struct succession {
    struct bootstrap bootstrap;
    ucomm_group *parent;
    struct shrink *shrink; /* NULL once the new group has failed */
    ucomm_op_id barrier;
    struct relay relay;
};

static void begin_agreement(ucomm_group *parent, struct shrink *shrink)
{
    group_fail(parent, UCOMM_E_CANCELED, parent->rank, "rank %d is %s the group", parent->rank,
               shrink->growth.max_size > 0 ? "growing" : "shrinking");
    fault_note_shrink(parent);
    if (fault_is_shrinking(parent)) {
        fault_disconnect_all(parent);
    }
    shrink_start(shrink, parent);
}

static void wait_ended(struct relay *relay, const ucomm_result *result)
{
    (void)result;
    struct succession *self = CONTAINER_OF(relay, struct succession, relay);
    self->parent->waiting_successors--;
    if (self->shrink != NULL) {
        struct forming *forming = &self->shrink->group->forming;
        forming->deadline = larger(forming->deadline, clock_now() + MIN_AGREEMENT_TIME);
        begin_agreement(self->parent, self->shrink);
    }
    free(self);
}

static void stop(struct bootstrap *bootstrap)
{
    struct succession *self = CONTAINER_OF(bootstrap, struct succession, bootstrap);
    shrink_free(self->shrink);
    self->shrink = NULL;
    operation_cancel(self->parent->owner.pool, self->barrier);
}

/* The prepare has failed the parent, which ends the wait. It is offered again then. */
static bool take_prepare(struct bootstrap *bootstrap, uint64_t token, struct bootstrap_socket *socket)
{
    (void)socket;
    return token == CONTAINER_OF(bootstrap, struct succession, bootstrap)->parent->token;
}

static int start_barrier(struct succession *self)
{
    uint32_t timeout_ms = milliseconds_until(self->shrink->group->forming.deadline);
    const ucomm_op_options options = {.struct_size = sizeof options,
                                      .timeout_ms =
                                          timeout_ms == UCOMM_TIMEOUT_NONE ? timeout_ms : (timeout_ms + 1) / 2,
                                      .id = &self->barrier};
    return collective_start(self->parent, &(struct call){.kind = GROWTH, .type = UCOMM_TYPE_UINT8}, &options,
                            operation_relay, &self->relay);
}

/* Returns false without memory, and the agreement then begins at once. */
static bool wait_in_parent(ucomm_group *parent, struct shrink *shrink, void *users_arg)
{
    struct succession *self = malloc(sizeof *self);
    if (self == NULL) {
        return false;
    }
    *self = (struct succession){{stop, take_prepare, NULL}, parent, shrink, .relay = {wait_ended, users_arg}};
    if ((inquiry_is_under_way(&parent->inquiry) ? fault_watch(parent, operation_relay, &self->relay)
                                                : start_barrier(self)) != UCOMM_OK) {
        free(self);
        return false;
    }
    shrink->group->forming.bootstrap = &self->bootstrap;
    parent->waiting_successors++;
    return true;
}

static int succeed(const struct group_request *request, ucomm_group *parent, struct growth growth, ucomm_group **group)
{
    if (group_listener_knows_shrink(parent->listener, parent->token)) {
        return FAIL_CALL(UCOMM_E_STATE, "%s has been shrunk or grown already", parent->title);
    }
    struct shrink *shrink = shrink_create(parent, growth);
    int status = shrink != NULL ? forming_begin(request, group) : FAIL_NO_MEMORY(call_failure());
    if (status != UCOMM_OK) {
        shrink_free(shrink);
        return status;
    }
    uint64_t now = clock_now();
    shrink->group = *group;
    shrink->halfway = now + excess_over((*group)->forming.deadline, now) / 2;
    fault_end_watchers(parent, UCOMM_OK);
    if (growth.max_size > 0) {
        waitlist_call_roll(&parent->lineage->waitlist);
    }
    bool must_wait = !group_has_failed(parent) && (growth.max_size > 0 || inquiry_is_under_way(&parent->inquiry));
    if (!must_wait || !wait_in_parent(parent, shrink, request->arg)) {
        begin_agreement(parent, shrink);
    }
    return UCOMM_OK;
}

static int begin_call(ucomm_group *parent, ucomm_group **group)
{
    TRY_NOT_NULL(group, "the place for the group");
    *group = NULL;
    return group_check_usable(parent);
}

int ucomm_group_shrink(ucomm_group *parent, const ucomm_group_options *options, ucomm_callback callback, void *arg,
                       ucomm_group **group)
{
    TRY(begin_call(parent, group));
    const struct group_request request = {parent->worker, parent, options, callback, arg, parent->lineage};
    return succeed(&request, parent, (struct growth){0}, group);
}

int ucomm_group_grow(ucomm_group *parent, int min_size, int max_size, const ucomm_group_options *options,
                     ucomm_callback callback, void *arg, ucomm_group **group)
{
    ucomm_group_options known;
    TRY(begin_call(parent, group));
    if (max_size < 1 || max_size > UCOMM_GROUP_SIZE_MAX || min_size < 0 || min_size > max_size) {
        return FAIL_CALL(UCOMM_E_INVALID,
                         "the sizes are %d and %d; max_size must be from 1 to %d, and min_size from 0 to max_size",
                         min_size, max_size, UCOMM_GROUP_SIZE_MAX);
    }
    TRY(forming_read_options(options, &known));
    const struct group_request request = {parent->worker, parent, options, callback, arg, parent->lineage};
    return succeed(&request, parent, (struct growth){min_size, max_size, (known.flags & UCOMM_GROUP_REPLACE) != 0},
                   group);
}
