#include "message/lookahead.h"

#include "message/receiver.h"

#include <stdlib.h>

/* How many messages ahead a receive is fetched, and then, once it has come, its neighbours. */
#define RECEIVE_LEAD 4
#define NEIGHBOUR_LEAD 2

/* The receives that the next messages will probably match. It is only a hint: one may have ended since, which is
 * harmless because its memory stays in the worker's pool. */
struct forecast {
    unsigned messages;
    unsigned arrived; /* of those */
    unsigned receives;
    const struct match_entry *entries[MATCH_AHEAD_MAX];
};

static void post_on_turn(struct task *task)
{
    lookahead_post(CONTAINER_OF(task, struct channel, receiver.lookahead.posting));
}

void lookahead_init(struct lookahead *lookahead)
{
    list_init(&lookahead->batch);
    task_init(&lookahead->posting, post_on_turn);
}

void lookahead_free(struct lookahead *lookahead)
{
    free(lookahead->forecast);
}

/* These two are inlined, since gcc drops a call that only prefetches. */
static ALWAYS_INLINE void prefetch_neighbours(const struct match_entry *entry)
{
    __builtin_prefetch(entry->node.next, 1);
    __builtin_prefetch(entry->node.previous, 1);
}

static ALWAYS_INLINE void prefetch_receive(const struct match_entry *entry)
{
    const char *receive = (const char *)entry - offsetof(struct message_op, entry);
    for (size_t offset = 0; offset < offsetof(struct message_op, staging); offset += CACHE_LINE) {
        __builtin_prefetch(receive + offset, 1);
    }
}

static void renew(struct forecast *forecast, const struct match_queue *posted, const struct wire_frame *message)
{
    uint64_t tags[MATCH_AHEAD_MAX];
    unsigned count = 0;
    struct wire_frame frame = *message;
    /* Stopping at a frame of another kind keeps the cost linear in a packet's frames. */
    do {
        tags[count++] = frame.word;
    } while (count < MATCH_AHEAD_MAX && wire_parse_next(&frame) && frame.type == WIRE_EAGER &&
             frame.route == message->route);
    forecast->messages = count;
    forecast->arrived = 0;
    forecast->receives = match_foresee(posted, tags, count, forecast->entries);
    for (unsigned i = 0; i < RECEIVE_LEAD && i < forecast->receives; i++) {
        prefetch_receive(forecast->entries[i]);
    }
    for (unsigned i = 0; i < NEIGHBOUR_LEAD && i < forecast->receives; i++) {
        prefetch_neighbours(forecast->entries[i]);
    }
}

OFF_HOT_PATH void lookahead_read_packet(struct channel *channel, const struct wire_frame *message)
{
    struct lookahead *lookahead = &channel->receiver.lookahead;
    if (lookahead->forecast == NULL) {
        lookahead->forecast = calloc(1, sizeof *lookahead->forecast);
    }
    struct forecast *forecast = lookahead->forecast;
    if (forecast == NULL) {
        return;
    }
    if (forecast->arrived == forecast->messages) {
        renew(forecast, &channel->receiver.receives.posted, message);
    }
    /* A few lines with each message, because some processors drop most prefetches when many come at once. */
    unsigned now = forecast->arrived++;
    if (now + RECEIVE_LEAD < forecast->receives) {
        prefetch_receive(forecast->entries[now + RECEIVE_LEAD]);
    }
    if (now + NEIGHBOUR_LEAD < forecast->receives) {
        prefetch_neighbours(forecast->entries[now + NEIGHBOUR_LEAD]);
    }
}

/* Whether posting it later is only a matter of a copy in this process: an offer would have to be answered,
 * and a call's receive must be in place before its request goes. */
static bool can_wait(const struct channel *channel, const struct message_op *receive)
{
    return channel->lane.number == LANE_TAGGED && !message_op_is_extended(receive) && receive->layout.device == NULL &&
           receive->entry.ignore == 0 && channel->receiver.unanswered == 0 &&
           channel_session(channel)->state != SESSION_ENDED;
}

OFF_HOT_PATH bool lookahead_collect(struct channel *channel, struct message_op *receive)
{
    struct lookahead *lookahead = &channel->receiver.lookahead;
    if (!can_wait(channel, receive)) {
        lookahead_catch_up(channel);
        return false;
    }
    message_op_enter(receive, MESSAGE_BATCHED, &lookahead->batch);
    if (++lookahead->batched == MATCH_AHEAD_MAX) {
        lookahead_post(channel);
    } else {
        task_queue(receive->operation.owner->engine, &lookahead->posting);
    }
    return true;
}

/* All at once, since a message is freed as it is matched; and by reading, since so many prefetches would be dropped. */
static void fetch_messages_for_batch(struct channel *channel)
{
    uint64_t tags[MATCH_AHEAD_MAX];
    unsigned count = 0;
    LIST_FOR_EACH (node, &channel->receiver.lookahead.batch) {
        tags[count++] = message_op_at(node)->entry.tag;
    }
    const struct match_entry *entries[MATCH_AHEAD_MAX];
    unsigned found = match_foresee(&channel->receiver.messages, tags, count, entries);
    for (unsigned i = 0; i < found; i++) {
        const volatile char *bytes = (const char *)entries[i] - offsetof(struct unexpected_message, entry);
        (void)bytes[0];
        (void)bytes[CACHE_LINE];
        (void)bytes[sizeof(struct unexpected_message) - 1];
    }
    for (unsigned i = 0; i < found; i++) {
        prefetch_neighbours(entries[i]);
    }
}

OFF_HOT_PATH void lookahead_post(struct channel *channel)
{
    struct lookahead *lookahead = &channel->receiver.lookahead;
    fetch_messages_for_batch(channel);
    task_cancel(&lookahead->posting);
    while (lookahead->batched > 0) {
        lookahead->batched--;
        struct message_op *receive = message_op_at(lookahead->batch.next);
        list_remove(message_op_node(receive));
        receiver_start_now(&channel->receiver.receives, receive);
    }
}
