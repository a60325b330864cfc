#include "message/inbox.h"

#include "message/inflow.h"
#include "message/receiver.h"

static struct channel *channel_at(struct list *node)
{
    return CONTAINER_OF(node, struct channel, receiver.inbox_node);
}

static struct unexpected_message *find_offered(struct channel *channel, uint64_t tag, uint64_t ignore)
{
    struct unexpected_message *message;
    while ((message = unexpected_find(channel, tag, ignore)) != NULL && !unexpected_is_whole(message)) {
        if (!session_is_failing(channel_session(channel))) {
            return channel_awaits_peer(channel) ? NULL : message;
        }
        unexpected_drop(message, NULL);
    }
    return message;
}

static struct unexpected_message *find_except_on(struct inbox *inbox, const struct channel *excepted, uint64_t tag,
                                                 uint64_t ignore)
{
    LIST_FOR_EACH (node, &inbox->channels) {
        struct unexpected_message *message =
            channel_at(node) != excepted ? find_offered(channel_at(node), tag, ignore) : NULL;
        if (message != NULL) {
            return message;
        }
    }
    return NULL;
}

struct unexpected_message *inbox_find(struct inbox *inbox, uint64_t tag, uint64_t ignore)
{
    return find_except_on(inbox, NULL, tag, ignore);
}

static void look_later(struct inbox *inbox)
{
    if (!list_is_empty(&inbox->watched) && !list_is_empty(&inbox->channels) && !timer_is_running(&inbox->look)) {
        timer_start(inbox->owner->engine, &inbox->look, clock_now() + STALL_LOOK_PERIOD);
    }
}

/* Others may have stalled too, and to find that out of one after another would add up. So each must show life first. */
static void give_way(struct inbox *inbox, struct message_op *receive)
{
    if (receive->stage == MESSAGE_UNDECIDED && !channel_awaits_peer(receive->channel)) {
        channel_rewind(receive->channel, 0);
    }
    LIST_FOR_EACH (node, &inbox->channels) {
        if (!channel_awaits_peer(channel_at(node)) && unexpected_first_announced(channel_at(node)) != NULL) {
            channel_rewind(channel_at(node), 0);
        }
    }
    rendezvous_of(receive->matched)->setbacks++;
    inflow_give_up(receive);
}

/* The newest gives way first, so that a sender's messages are still received in the order sent. A receive that does,
 * and matches again, goes behind those that have been looked at. */
static void look_for_stalls(struct timer *timer)
{
    struct inbox *inbox = CONTAINER_OF(timer, struct inbox, look);
    bool is_settled = true;
    for (struct list *node = inbox->watched.previous, *earlier; node != &inbox->watched; node = earlier) {
        earlier = node->previous;
        struct message_op *receive = CONTAINER_OF(node, struct message_op, extras.wildcard.node);
        struct wildcard_state *wildcard = &receive->extras.wildcard;
        if (!inflow_can_give_way(receive) ||
            !stall_watch_look(&wildcard->watch, receive->channel, rendezvous_of(receive->matched)->setbacks)) {
            is_settled = false;
        } else if (find_except_on(inbox, receive->channel, wildcard->tag, wildcard->ignore) != NULL) {
            give_way(inbox, receive);
        }
    }
    if (!is_settled) {
        look_later(inbox);
    }
}

void inbox_watch(struct message_op *receive)
{
    struct inbox *inbox = CONTAINER_OF(receive->queue, struct inbox, receives);
    struct wildcard_state *wildcard = &receive->extras.wildcard;
    *wildcard = (struct wildcard_state){.inbox = inbox, .tag = receive->entry.tag, .ignore = receive->entry.ignore};
    stall_watch_start(&wildcard->watch, receive->channel);
    list_append(&inbox->watched, &wildcard->node);
    look_later(inbox);
}

struct wildcard_state inbox_unwatch(struct message_op *receive)
{
    struct wildcard_state wildcard = receive->extras.wildcard;
    if (wildcard.inbox != NULL) {
        receive->extras.wildcard.inbox = NULL;
        list_remove(&receive->extras.wildcard.node);
        if (list_is_empty(&wildcard.inbox->watched)) {
            timer_stop(wildcard.inbox->owner->engine, &wildcard.inbox->look);
        }
    }
    return wildcard;
}

void inbox_offer(struct channel *channel)
{
    struct inbox *inbox = channel->receiver.inbox;
    if (inbox == NULL) {
        return;
    }
    LIST_FOR_EACH (node, &inbox->receives.posted.entries) {
        if (list_is_empty(&channel->receiver.messages.entries)) {
            break;
        }
        struct message_op *receive = CONTAINER_OF(node, struct message_op, entry.node);
        struct unexpected_message *message = find_offered(channel, receive->entry.tag, receive->entry.ignore);
        if (message != NULL) {
            receiver_show(receive, message);
        }
    }
    look_later(inbox);
}

void inbox_note_unmatched(struct channel *channel)
{
    if (channel_awaits_peer(channel)) {
        inbox_offer(channel);
    } else if (channel->receiver.inbox != NULL) {
        look_later(channel->receiver.inbox);
    }
}

void inbox_init(struct inbox *inbox, struct operation_owner *owner)
{
    *inbox = (struct inbox){.owner = owner, .look.expire = look_for_stalls};
    receive_queue_init(&inbox->receives);
    list_init(&inbox->channels);
    list_init(&inbox->watched);
}

void inbox_adopt(struct inbox *inbox, struct channel *channel)
{
    channel->receiver.inbox = inbox;
    inbox_end_turn(channel);
    inbox_offer(channel);
}
