#include "message/inbox.h"

#include "message/receiver.h"

/* Past this many steps through a channel's messages, it may be quicker to go through the receives. */
#define OFFER_STEPS_MAX 256

/* Each key has its own turns, so the channel that a probe found need not be the first for the tag that it reported. */
static bool follows_probe(const struct inbox *inbox, uint64_t tag, uint64_t ignore)
{
    return inbox->probed.channel != NULL && (ignore & ~inbox->probed.ignore) == 0 &&
           ((tag ^ inbox->probed.tag) & ~ignore) == 0;
}

struct unexpected_message *inbox_find(struct inbox *inbox, uint64_t tag, uint64_t ignore)
{
    struct unexpected_message *message =
        follows_probe(inbox, tag, ignore) ? inbox_offered_by(inbox->probed.channel, tag, ignore) : NULL;
    return message != NULL ? message : inbox_index_find(&inbox->index, NULL, tag, ignore);
}

struct unexpected_message *inbox_probe(struct inbox *inbox, uint64_t tag, uint64_t ignore)
{
    struct unexpected_message *message = inbox_find(inbox, tag, ignore);
    if (message != NULL) {
        inbox->probed = (struct inbox_probe){message->channel, message->entry.tag, ignore};
    }
    return message;
}

static void forget_probe(struct inbox *inbox, const struct channel *channel)
{
    if (inbox->probed.channel == channel) {
        inbox->probed.channel = NULL;
    }
}

void inbox_leave(struct inbox *inbox, struct channel *channel)
{
    forget_probe(inbox, channel);
    inbox_index_leave(&inbox->index, channel);
}

void inbox_pass_turn(struct inbox *inbox, struct channel *channel, uint64_t tag)
{
    forget_probe(inbox, channel);
    inbox_index_end_turn(&inbox->index, channel, tag);
}

/* Makes the same matches as offer_to_each_receive, however many receives are posted. Returns false if it leaves some
 * to that. It starts over after each match, which can release held receives and so take other messages. */
static bool offer_each_message(struct inbox *inbox, struct channel *channel)
{
    struct list *messages = &channel->receiver.messages.entries;
    struct list *node = messages->next;
    for (unsigned steps = 0; node != messages; steps++) {
        if (steps == OFFER_STEPS_MAX) {
            return false;
        }
        struct unexpected_message *message = unexpected_at(node);
        struct match_entry *posted = match_find(&inbox->receives.posted, message->entry.tag, 0);
        bool is_announced = !unexpected_is_whole(message);
        if (posted != NULL && is_announced && session_is_failing(channel_session(channel))) {
            unexpected_drop(message, NULL);
            node = messages->next;
        } else if (posted == NULL || (is_announced && channel_awaits_peer(channel))) {
            node = node->next;
        } else if (unexpected_find(channel, posted->tag, posted->ignore) == message) {
            receiver_show(CONTAINER_OF(posted, struct message_op, entry), message);
            node = messages->next;
        } else {
            return false; /* an announcement hides it from this receive, but perhaps not from a later one */
        }
    }
    return true;
}

static void offer_to_each_receive(struct inbox *inbox, struct channel *channel)
{
    LIST_FOR_EACH (node, &inbox->receives.posted.entries) {
        if (list_is_empty(&channel->receiver.messages.entries)) {
            break;
        }
        struct message_op *receive = CONTAINER_OF(node, struct message_op, entry.node);
        struct unexpected_message *message = inbox_offered_by(channel, receive->entry.tag, receive->entry.ignore);
        if (message != NULL) {
            receiver_show(receive, message);
        }
    }
}

void inbox_offer(struct channel *channel)
{
    struct inbox *inbox = channel->receiver.inbox;
    if (inbox == NULL) {
        return;
    }
    inbox_index_reconsider(channel);
    const struct list *posted = &inbox->receives.posted.entries;
    bool has_several = posted->next != posted->previous;
    if (!has_several || !offer_each_message(inbox, channel)) {
        offer_to_each_receive(inbox, channel);
    }
    inbox_look_later(inbox);
}

void inbox_note_unmatched(struct channel *channel)
{
    if (channel_awaits_peer(channel)) {
        inbox_offer(channel);
    } else if (channel->receiver.inbox != NULL && !list_is_empty(&channel->receiver.inbox->watched)) {
        inbox_look_later(channel->receiver.inbox);
    }
}

void inbox_init(struct inbox *inbox, struct operation_owner *owner)
{
    *inbox = (struct inbox){.owner = owner};
    receive_queue_init(&inbox->receives);
    inbox_index_init(&inbox->index);
    inbox_init_watch(inbox);
}

void inbox_adopt(struct inbox *inbox, struct channel *channel)
{
    struct receiver *receiver = &channel->receiver;
    if (list_is_linked(&receiver->member.node)) {
        inbox_leave(receiver->inbox, channel);
    }
    receiver->inbox = inbox;
    if (inbox != NULL && !list_is_empty(&receiver->messages.entries)) {
        inbox_index_join(&inbox->index, channel, &receiver->member);
        inbox_offer(channel);
    }
}
