#include "group/door.h"

#include "connection/worker_address.h"
#include "group/backend.h"
#include "group/line.h"
#include "group/peer.h"

#include <stdlib.h>

struct verdict_record {
    struct list node;
    uint64_t token;
    bool is_adopted; /* and not just left by a leader whose roll call we did not answer */
    size_t size;
    uint8_t members[];
};

static ucomm_group *group_at(struct list *node)
{
    return CONTAINER_OF(node, ucomm_group, door_node);
}

static ucomm_group *find_group(const struct door *door, uint64_t token)
{
    LIST_FOR_EACH (node, &door->groups) {
        if (group_at(node)->peers != NULL && group_at(node)->token == token) {
            return group_at(node);
        }
    }
    return NULL;
}

/* Another rank may learn a new group's token before we do. */
static bool expects_new_token(const struct door *door)
{
    LIST_FOR_EACH (node, &door->groups) {
        if (group_at(node)->former != NULL) {
            return true;
        }
    }
    return false;
}

static const struct verdict_record *find_verdict(const struct door *door, uint64_t token)
{
    const struct verdict_record *latest = NULL;
    LIST_FOR_EACH (node, &door->verdicts) {
        const struct verdict_record *record = CONTAINER_OF(node, struct verdict_record, node);
        if (record->token == token) {
            latest = record;
        }
    }
    return latest;
}

const uint8_t *door_find_verdict(const struct door *door, uint64_t token, size_t size)
{
    const struct verdict_record *record = find_verdict(door, token);
    return record != NULL && record->size == size ? record->members : NULL;
}

/* The line may be NULL, only to ask. */
static bool offer_to_regrouping(const struct door *door, uint64_t token, struct line *line)
{
    LIST_FOR_EACH (node, &door->groups) {
        struct former *former = group_at(node)->former;
        if (former != NULL && former->take_roll_call != NULL && former->take_roll_call(former, token, line)) {
            return true;
        }
    }
    return false;
}

bool door_knows_regrouping(const struct door *door, uint64_t token)
{
    const struct verdict_record *record = find_verdict(door, token);
    return (record != NULL && record->is_adopted) || offer_to_regrouping(door, token, NULL);
}

static bool keep_verdict(struct door *door, uint64_t token, const uint8_t *members, size_t size, bool is_adopted)
{
    struct verdict_record *record = malloc(sizeof *record + size);
    if (record != NULL) {
        record->token = token;
        record->is_adopted = is_adopted;
        record->size = size;
        memcpy(record->members, members, size);
        list_append(&door->verdicts, &record->node);
        door_review(door);
    }
    return record != NULL;
}

bool door_keep_verdict(struct door *door, uint64_t token, const uint8_t *members, size_t size)
{
    return keep_verdict(door, token, members, size, true);
}

/* Hands the line over, answers it, drops it, or leaves it waiting. */
static void attend(struct door *door, struct line *line)
{
    const struct greeting *greeting = &line->greeting;
    ucomm_group *group = find_group(door, greeting->token);
    const struct verdict_record *verdict = find_verdict(door, greeting->token);
    if (greeting->purpose == TO_JOIN || (group != NULL && greeting->size != group->size)) {
        line_drop(line);
    } else if (greeting->purpose == TO_CONNECT && group != NULL) {
        peer_take_call(group, line);
    } else if (greeting->purpose != TO_CONNECT && verdict != NULL) {
        line_send(line, (struct frame){
                            .type = GROUP_VERDICT, .length = (uint32_t)verdict->size, .payload = verdict->members});
        line_drop(line);
    } else if (greeting->purpose == TO_CONNECT ||
               !offer_to_regrouping(door, greeting->token, greeting->purpose == TO_CALL_ROLL ? line : NULL)) {
        bool may_be_wanted = group != NULL ? !group->is_leaving : expects_new_token(door);
        if (!may_be_wanted) {
            line_drop(line);
        }
    }
}

static void review(struct task *task)
{
    struct door *door = CONTAINER_OF(task, struct door, review);
    LIST_FOR_EACH (node, &door->lines) {
        if (line_at(node)->has_heard) {
            attend(door, line_at(node));
        }
    }
}

void door_review(struct door *door)
{
    if (!list_is_empty(&door->lines)) {
        task_queue(door->acceptor.engine, &door->review);
    }
}

bool door_has_news(const struct door *door)
{
    return list_is_linked(&door->review.node) || watch_is_ready(&door->acceptor.watch) ||
           line_any_has_news(&door->lines);
}

/* By the time that this rank asks to shrink, those who have gone on without it may be busy, or gone. */
static void take_verdict(struct door *door, struct line *line, const struct frame *frame)
{
    uint64_t token = line->greeting.token;
    ucomm_group *group = find_group(door, token);
    line_drop(line);
    bool is_wanted = (group != NULL || door_knows_regrouping(door, token)) && find_verdict(door, token) == NULL;
    if (is_wanted && !keep_verdict(door, token, frame->payload, frame->length, false) && group != NULL) {
        group_run_out_of_memory(group);
    }
}

static bool heard(struct line *line, const struct frame *frame)
{
    if (frame->type == GROUP_GREETING) {
        attend(line->owner, line);
    } else if (frame->type == GROUP_VERDICT && line->greeting.purpose == TO_CALL_ROLL) {
        take_verdict(line->owner, line, frame);
    } else {
        return false;
    }
    return true;
}

static void accepted(struct acceptor *acceptor, int fd)
{
    static const struct line_events events = {heard, NULL};

    struct door *door = CONTAINER_OF(acceptor, struct door, acceptor);
    struct line *line = line_accept(acceptor->engine, fd, &events, door);
    if (line != NULL) {
        list_append(&door->lines, &line->node);
    }
}

static int write_card(struct door *door, ucomm_worker *worker, uint32_t flags)
{
    char *address = (char *)door->card + CARD_AT_ADDRESS;
    int status = worker_address_format(&door->acceptor.address, token_create(), address, call_failure());
    if (status == UCOMM_OK) {
        backend_fill_card(worker, flags, door->card);
        door->card_size = CARD_AT_ADDRESS + strlen(address);
    }
    return status;
}

int door_open(ucomm_group *group, const ucomm_group_options *options)
{
    struct address address;
    int status = address_parse(options->address, &address, call_failure());
    if (status != UCOMM_OK) {
        return status;
    }
    struct door *door = calloc(1, sizeof *door);
    if (door == NULL) {
        return FAIL_NO_MEMORY(call_failure());
    }
    status = acceptor_open(&door->acceptor, group_engine(group), &address, false, accepted, call_failure());
    if (status != UCOMM_OK) {
        free(door);
        return status;
    }
    list_init(&door->groups);
    list_init(&door->lines);
    list_init(&door->verdicts);
    task_init(&door->review, review);
    door_share(door, group);
    return write_card(door, group->worker, options->flags);
}

void door_share(struct door *door, ucomm_group *group)
{
    group->door = door;
    list_append(&door->groups, &group->door_node);
}

void door_shut(struct door *door)
{
    acceptor_close(&door->acceptor);
    line_drop_all(&door->lines);
    task_cancel(&door->review);
}

void door_leave(ucomm_group *group)
{
    struct door *door = group->door;
    if (door == NULL) {
        return;
    }
    list_remove(&group->door_node);
    if (!list_is_empty(&door->groups)) {
        door_review(door);
        return;
    }
    door_shut(door);
    LIST_FOR_EACH (node, &door->verdicts) {
        free(CONTAINER_OF(node, struct verdict_record, node));
    }
    free(door);
}
