/* A split is an allgather of colours and keys in the parent. The child copies the parent's rank infos. */
#include "group/bootstrap/listener.h"

#include <stdlib.h>

enum {
    CHOICE_AT_COLOR = 0,
    CHOICE_AT_KEY = 4,
    CHOICE_SIZE = 8
};

/* It lives until its allgather has called back. */
struct split {
    struct bootstrap bootstrap;
    ucomm_group *parent;
    ucomm_group *child; /* NULL if this rank opts out, and once the child has failed */
    ucomm_op_id allgather;
    uint64_t token;          /* of the child */
    ucomm_callback callback; /* for a rank that opts out */
    struct relay relay;
    uint8_t *choices; /* behind `members` */
    int members[];    /* the child's ranks in the parent */
};

static int32_t choice_of(const struct split *split, int rank, size_t field)
{
    return (int32_t)(uint32_t)load_le(split->choices + (size_t)rank * CHOICE_SIZE + field, 4);
}

static int compare_members(const void *first, const void *second, void *split)
{
    int one = *(const int *)first;
    int other = *(const int *)second;
    int32_t one_key = choice_of(split, one, CHOICE_AT_KEY);
    int32_t other_key = choice_of(split, other, CHOICE_AT_KEY);
    if (one_key != other_key) {
        return one_key < other_key ? -1 : 1;
    }
    return one - other;
}

static void connect_child(struct split *split)
{
    const ucomm_group *parent = split->parent;
    ucomm_group *child = split->child;
    int32_t color = choice_of(split, parent->rank, CHOICE_AT_COLOR);
    int *members = split->members;
    int size = 0;
    for (int rank = 0; rank < parent->size; rank++) {
        if (choice_of(split, rank, CHOICE_AT_COLOR) == color) {
            members[size++] = rank;
        }
    }
    qsort_r(members, (size_t)size, sizeof *members, compare_members, split);
    int own = 0;
    while (members[own] != parent->rank) {
        own++;
    }
    const struct directory *directory = &parent->directory;
    if (forming_assign_child_rank(child, split->token, own, size, directory->info_size)) {
        for (int rank = 0; rank < size; rank++) {
            forming_enter_rank(child, rank, members[rank], directory_info(directory, members[rank]));
        }
        forming_connect(child);
    }
}

static void gathered(struct relay *relay, const ucomm_result *result)
{
    struct split *split = CONTAINER_OF(relay, struct split, relay);
    group_listener_note_split(split->parent->listener, split->token);
    if (split->child != NULL && result->status == UCOMM_OK) {
        connect_child(split);
    } else if (split->child != NULL) {
        group_fail(split->child, result->status, result->rank, "%s", result->message);
    } else if (split->callback != NULL) {
        callback_run(group_engine(split->parent), split->callback, result, relay->users_arg);
    }
    free(split);
}

static void stop(struct bootstrap *bootstrap)
{
    struct split *split = CONTAINER_OF(bootstrap, struct split, bootstrap);
    ucomm_worker *worker = split->child->worker;
    split->child = NULL;
    operation_cancel(&worker->operations, split->allgather);
}

static int gather_choices(struct split *split, int color, int key, const ucomm_group_options *known, ucomm_op_id *id)
{
    uint8_t *own = split->choices + (size_t)split->parent->rank * CHOICE_SIZE;
    store_le(own + CHOICE_AT_COLOR, 4, (uint32_t)color);
    store_le(own + CHOICE_AT_KEY, 4, (uint32_t)key);
    const struct call call = {
        .kind = SPLIT, .input = own, .output = split->choices, .count = CHOICE_SIZE, .type = UCOMM_TYPE_UINT8};
    const ucomm_op_options options = {
        .struct_size = sizeof options, .timeout_ms = known->timeout_ms, .id = id, .memory = UCOMM_MEMORY_HOST};
    return collective_start(split->parent, &call, &options, operation_relay, &split->relay);
}

int ucomm_group_split(ucomm_group *parent, int color, int key, const ucomm_group_options *options,
                      ucomm_callback callback, void *arg, ucomm_group **group)
{
    TRY_NOT_NULL(group, "the place for the group");
    *group = NULL;
    ucomm_group_options known;
    TRY(group_check_usable(parent));
    if (color < UCOMM_NO_COLOR) {
        return FAIL_CALL(UCOMM_E_INVALID, "the color is %d; it must be UCOMM_NO_COLOR, or not negative", color);
    }
    TRY(forming_read_options(options, &known));
    struct split *split = malloc(sizeof *split + (size_t)parent->size * (sizeof(int) + CHOICE_SIZE));
    if (split == NULL) {
        return FAIL_NO_MEMORY(call_failure());
    }
    *split = (struct split){.bootstrap.stop = stop,
                            .parent = parent,
                            .token = token_derive(parent->token, parent->runner.started, (uint64_t)color),
                            .relay = {gathered, arg},
                            .choices = (uint8_t *)(split->members + parent->size)};
    int status = UCOMM_OK;
    if (color == UCOMM_NO_COLOR) {
        split->callback = callback;
        status = gather_choices(split, color, key, &known, known.id);
        if (status == UCOMM_OK) {
            return UCOMM_OK;
        }
    } else if ((status = forming_begin(&(struct group_request){parent->worker, parent, options, callback, arg, NULL},
                                       group)) == UCOMM_OK) {
        split->child = *group;
        if (gather_choices(split, color, key, &known, &split->allgather) == UCOMM_OK) {
            (*group)->forming.bootstrap = &split->bootstrap;
            return UCOMM_OK;
        }
        group_run_out_of_memory(*group);
    }
    free(split);
    return status;
}
