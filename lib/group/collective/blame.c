#include "group/collective/blame.h"

#include "group/fault.h"

#include <stdio.h>

/* The first search is half the timeout before the deadline, but at most MAX_LEAD before. It is repeated when half of
 * the remaining time has passed, down to MIN_LEAD. */
#define MAX_LEAD (500 * MILLISECOND)
#define MIN_LEAD (20 * MILLISECOND)

/* The most time that a collective gains if our own loop was not running when a search or the deadline was due. */
#define MAX_EXTENSION (250 * MILLISECOND)

/* Without a pause, ranks that wait for one another in a cycle would pass ASK round as fast as they can. */
#define PAUSE_BETWEEN_ASKS (10 * MILLISECOND)

/* The peer that the current collective waits for, or NULL if the delay is in this rank. NCCL does not say whom it waits
 * for, so in that case ASK goes round the ring, to the first rank that does not answer. */
static struct peer *awaited_peer(ucomm_group *group)
{
    const struct runner *runner = &group->runner;
    if (nccl_awaits_library(&group->nccl) && !group_has_failed(group)) {
        return group->peers.by_rank[wrap_rank(group->rank + 1, group->size)];
    }
    return runner->io.receive.peer != NULL ? runner->io.receive.peer : runner->io.send.peer;
}

/* Returns the rank that delays the current collective, as far as is known, and asks for a better answer. */
static struct suspect find_suspect(ucomm_group *group)
{
    struct blame *blame = &group->blame;
    struct peer *awaited = awaited_peer(group);
    if (awaited == NULL) {
        return (struct suspect){.rank = group->rank};
    }
    uint64_t sequence = group->runner.finished;
    if (blame->asked != awaited || blame->asked_about != sequence + 1) {
        *blame = (struct blame){.asked_about = sequence + 1, .asked = awaited, .suspect.rank = awaited->rank};
    }
    uint64_t now = clock_now();
    if (now - blame->asked_at >= PAUSE_BETWEEN_ASKS) {
        blame->asked_at = now;
        peer_send_control(awaited, (struct wire_frame){.type = GROUP_ASK, .word = sequence});
    }
    return blame->suspect;
}

static void send_suspect(struct peer *asker, struct suspect suspect)
{
    peer_send_control(asker, (struct wire_frame){.type = GROUP_SUSPECT,
                                                 .word = (uint64_t)suspect.is_blocked << 32 | (uint32_t)suspect.rank});
}

static void take_ask(struct peer *asker, uint64_t sequence)
{
    ucomm_group *group = asker->group;
    if (group->runner.finished <= sequence && awaited_peer(group) != NULL) {
        asker->asked_about = group->runner.finished + 1;
        send_suspect(asker, find_suspect(group));
    } else if (group->runner.started <= sequence && inquiry_finds_rank_waiting(group)) {
        send_suspect(asker, (struct suspect){group->rank, true});
    }
}

static void take_suspect(const struct peer *peer, struct suspect suspect)
{
    ucomm_group *group = peer->group;
    struct blame *blame = &group->blame;
    if (blame->asked != peer || suspect.rank == group->rank ||
        (suspect.rank == blame->suspect.rank && suspect.is_blocked == blame->suspect.is_blocked)) {
        return;
    }
    blame->suspect = suspect;
    LIST_FOR_EACH (node, &group->peers.all) {
        if (peer_at(node)->asked_about == blame->asked_about) {
            send_suspect(peer_at(node), suspect);
        }
    }
}

bool blame_take_frame(struct peer *peer, const struct wire_frame *frame)
{
    if (frame->type == GROUP_ASK) {
        take_ask(peer, frame->word);
    } else if ((uint32_t)frame->word < (uint32_t)peer->group->size) {
        take_suspect(peer, (struct suspect){(int)(uint32_t)frame->word, frame->word >> 32 != 0});
    } else {
        return false;
    }
    return true;
}

static void search(struct timer *timer)
{
    struct collective *collective = CONTAINER_OF(timer, struct collective, search);
    const struct operation *operation = &collective->operation;
    uint64_t deadline = operation->deadline.node.key;
    uint64_t now = clock_now();
    find_suspect(group_of(operation));
    if (now + 2 * MIN_LEAD <= deadline) {
        collective->search_lead = (deadline - now) / 2;
        timer_start(operation->owner->engine, timer, deadline - collective->search_lead);
    } else if (collective->search_lead > 0) {
        collective->search_lead = 0; /* check once more, just before the deadline, whether the loop has stalled */
        timer_start(operation->owner->engine, timer, deadline - 1);
    }
}

/* During an extension the collective is catching up, so the rank that it waits for keeps changing. */
static void search_often(struct timer *timer)
{
    const struct operation *operation = &CONTAINER_OF(timer, struct collective, search)->operation;
    find_suspect(group_of(operation));
    timer_start(operation->owner->engine, timer, clock_now() + MIN_LEAD);
}

/* Extends the deadline, once, if our own loop has stalled. Otherwise we would blame the rank that we happen to wait
 * for, although that rank has long been waiting for us. */
static void deadline_nears(struct timer *timer)
{
    struct collective *collective = CONTAINER_OF(timer, struct collective, search);
    struct operation *operation = &collective->operation;
    uint64_t now = clock_now();
    uint64_t deadline = operation->deadline.node.key;
    bool is_overdue = now >= deadline + MIN_LEAD;
    uint64_t fair_deadline = now + (is_overdue ? MAX_EXTENSION : smaller(collective->search_lead, MAX_EXTENSION));
    if (fair_deadline >= deadline + MIN_LEAD) {
        timer_start(operation->owner->engine, &operation->deadline, fair_deadline);
        timer->expire = search_often;
        search_often(timer);
    } else {
        search(timer);
    }
}

void blame_start_deadline(struct collective *collective, uint32_t timeout_ms)
{
    struct engine *engine = collective->operation.owner->engine;
    uint64_t timeout = span_of_timeout(timeout_ms);
    uint64_t deadline = clock_now() + timeout;
    collective->search.expire = deadline_nears;
    collective->search_lead = smaller(timeout / 2, MAX_LEAD);
    timer_start(engine, &collective->operation.deadline, deadline);
    timer_start(engine, &collective->search, deadline - collective->search_lead);
}

static void blame_late_rank(struct operation *operation, const char *name)
{
    ucomm_group *group = group_of(operation);
    struct suspect suspect = find_suspect(group);
    struct fault fault = {.culprit = suspect.rank};
    if (suspect.rank == group->rank) {
        char awaited[AWAITED_MAX];
        blame_explain(operation, awaited);
        failure_record(&fault.failure, UCOMM_E_TIMEOUT, "rank %d was late: its %s timed out waiting for %s",
                       suspect.rank, name, awaited);
    } else {
        failure_record(&fault.failure, UCOMM_E_TIMEOUT, "rank %d was late: rank %d's %s timed out waiting for it",
                       suspect.rank, group->rank, name);
    }
    if (suspect.is_blocked || inquiry_is_under_way(&group->inquiry)) {
        inquiry_begin(group, &fault, NULL);
    } else {
        fault_take(group, &fault);
    }
}

int blame_abort(struct operation *operation, int status)
{
    ucomm_group *group = group_of(operation);
    const char *name = collective_traits[CONTAINER_OF(operation, struct collective, operation)->kind].name;
    if (group_has_failed(group)) {
        return UCOMM_E_NOT_FOUND;
    }
    if (status == UCOMM_E_TIMEOUT) {
        blame_late_rank(operation, name);
    } else {
        group_fail(group, status, group->rank, "rank %d canceled its %s", group->rank, name);
    }
    return UCOMM_OK;
}

void blame_explain(struct operation *operation, char awaited[AWAITED_MAX])
{
    ucomm_group *group = group_of(operation);
    const struct runner *runner = &group->runner;
    const struct peer *peer = awaited_peer(group);
    if (operation != &runner_first(runner)->operation) {
        snprintf(awaited, AWAITED_MAX, "the collectives before it");
    } else if (nccl_awaits_library(&group->nccl)) {
        snprintf(awaited, AWAITED_MAX, "NCCL");
    } else if (nccl_awaits_turn(&group->nccl)) {
        snprintf(awaited, AWAITED_MAX, "another group's turn on the GPU");
    } else if (peer != NULL) {
        snprintf(awaited, AWAITED_MAX, "rank %d", peer->rank);
    } else if (mirror_is_busy(&runner->mirror)) {
        snprintf(awaited, AWAITED_MAX, "CUDA copies");
    } else {
        snprintf(awaited, AWAITED_MAX, "%s", runner_first(runner)->mark != NULL ? "a CUDA stream" : "the loop");
    }
}
