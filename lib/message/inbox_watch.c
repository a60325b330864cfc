/* Takes a receive from any endpoint away from a sender that has stalled. */
#include "message/inbox.h"
#include "message/inflow.h"

/* So many channels are asked, or receives looked at, in one turn of the engine. */
#define SLICE 256

void inbox_look_later(struct inbox *inbox)
{
    inbox->must_look_again = true;
    if (!list_is_empty(&inbox->watched) && !list_is_empty(&inbox->index.channels) && !timer_is_running(&inbox->look)) {
        timer_start(inbox->owner->engine, &inbox->look, clock_now() + STALL_LOOK_PERIOD);
    }
}

/* Others may have stalled too, and to find that out of one after another would add up. So before a receive gives way,
 * each is asked to show life, once in a look. Returns false if some are left for the next turn. */
static bool ask_for_life(struct inbox *inbox)
{
    struct inbox_index *index = &inbox->index;
    if (!inbox->has_asked) {
        inbox->has_asked = true;
        inbox->last_to_ask = index->last_turn;
        index->cursor = index->channels.next;
    }
    for (unsigned count = 0; index->cursor != NULL && index->cursor != &index->channels; count++) {
        struct channel *channel = CONTAINER_OF(index->cursor, struct channel, receiver.member.node);
        if (channel->receiver.member.turn > inbox->last_to_ask) {
            break;
        }
        if (count == SLICE) {
            return false;
        }
        index->cursor = index->cursor->next;
        if (!channel_awaits_peer(channel) && unexpected_first_announced(channel) != NULL) {
            channel_rewind(channel, 0);
        }
    }
    index->cursor = NULL;
    return true;
}

static void give_way(struct message_op *receive)
{
    if (receive->stage == MESSAGE_UNDECIDED && !channel_awaits_peer(receive->channel)) {
        channel_rewind(receive->channel, 0);
    }
    rendezvous_of(receive->matched)->setbacks++;
    inflow_give_up(receive);
}

static bool must_give_way(struct inbox *inbox, struct message_op *receive)
{
    struct wildcard_state *wildcard = &receive->extras.wildcard;
    if (!inflow_can_give_way(receive) ||
        !stall_watch_look(&wildcard->watch, receive->channel, rendezvous_of(receive->matched)->setbacks)) {
        inbox->must_look_again = true;
        return false;
    }
    return inbox_index_find(&inbox->index, receive->channel, wildcard->tag, wildcard->ignore) != NULL;
}

static void pass_watched(struct inbox *inbox)
{
    inbox->next_watched = inbox->next_watched->previous;
    inbox->next_gives_way = false;
}

/* The newest gives way first, so that a sender's messages are still received in the order sent. A receive that does,
 * and matches again, goes behind those that have been looked at. */
static void look_for_stalls(struct timer *timer)
{
    struct inbox *inbox = CONTAINER_OF(timer, struct inbox, look);
    if (!inbox->is_looking) {
        inbox->is_looking = true;
        inbox->next_watched = inbox->watched.previous;
        inbox->must_look_again = false;
        inbox->has_asked = false;
    }
    for (unsigned count = 0; inbox->next_watched != &inbox->watched; count++) {
        struct message_op *receive = CONTAINER_OF(inbox->next_watched, struct message_op, extras.wildcard.node);

        /* The decision is kept, since asking hides the message that it was made for. */
        bool gives_way = count < SLICE && (inbox->next_gives_way || must_give_way(inbox, receive));
        if (count == SLICE || (gives_way && !ask_for_life(inbox))) {
            inbox->next_gives_way = gives_way;
            timer_start(inbox->owner->engine, timer, clock_now() + 1);
            return;
        }
        pass_watched(inbox);
        if (gives_way && inflow_can_give_way(receive)) {
            give_way(receive);
        }
    }
    inbox->is_looking = false;
    inbox->index.cursor = NULL;
    if (inbox->must_look_again) {
        inbox_look_later(inbox);
    }
}

void inbox_watch(struct message_op *receive)
{
    struct inbox *inbox = CONTAINER_OF(receive->queue, struct inbox, receives);
    struct wildcard_state *wildcard = &receive->extras.wildcard;
    *wildcard = (struct wildcard_state){.inbox = inbox, .tag = receive->entry.tag, .ignore = receive->entry.ignore};
    stall_watch_start(&wildcard->watch, receive->channel);
    list_append(&inbox->watched, &wildcard->node);
    inbox_look_later(inbox);
}

struct wildcard_state inbox_unwatch(struct message_op *receive)
{
    struct wildcard_state wildcard = receive->extras.wildcard;
    struct inbox *inbox = wildcard.inbox;
    if (inbox != NULL) {
        if (inbox->next_watched == &receive->extras.wildcard.node) {
            pass_watched(inbox);
        }
        receive->extras.wildcard.inbox = NULL;
        list_remove(&receive->extras.wildcard.node);
        if (list_is_empty(&inbox->watched)) {
            inbox->is_looking = false;
            inbox->index.cursor = NULL;
            timer_stop(inbox->owner->engine, &inbox->look);
        }
    }
    return wildcard;
}

void inbox_init_watch(struct inbox *inbox)
{
    list_init(&inbox->watched);
    inbox->look.expire = look_for_stalls;
}
