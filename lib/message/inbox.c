#include "message/inbox.h"

#include "message/receiver.h"

void inbox_init(struct inbox *inbox, struct operation_owner *owner)
{
    receive_queue_init(&inbox->receives);
    list_init(&inbox->channels);
    inbox->owner = owner;
    inbox->end = NULL;
}

void inbox_adopt(struct inbox *inbox, struct channel *channel)
{
    channel->receiver.inbox = inbox;
    inbox_end_turn(channel);
    LIST_FOR_EACH (node, &channel->receiver.messages.entries) {
        if (inbox == NULL || list_is_empty(&inbox->receives.posted.entries)) {
            return;
        }
        receiver_find_taker(unexpected_at(node));
    }
}

struct unexpected_message *inbox_find(struct inbox *inbox, uint64_t tag, uint64_t ignore)
{
    LIST_FOR_EACH (node, &inbox->channels) {
        struct channel *channel = CONTAINER_OF(node, struct channel, receiver.inbox_node);
        struct unexpected_message *message = unexpected_find(channel, tag, ignore);
        if (message != NULL) {
            return message;
        }
    }
    return NULL;
}
