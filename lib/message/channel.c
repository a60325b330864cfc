#include "message/channel.h"

#include "message/inflow.h"
#include "message/outflow.h"
#include "message/receiver.h"
#include "message/sender.h"

#define GRANT_SIZE 8

/* Fragments per write, after which the link is polled and small messages get their turn. */
#define FRAGMENT_BURST 8

static struct channel *channel_of(struct link_client *client)
{
    return CONTAINER_OF(client, struct channel, client);
}

void channel_note(struct channel *channel, enum frame_type type, uint64_t word, uint64_t granted)
{
    uint8_t bytes[FRAME_HEADER_SIZE + GRANT_SIZE];
    struct frame frame = {
        .type = (uint8_t)type, .length = type == FRAME_ACCEPT || type == FRAME_GRANT ? GRANT_SIZE : 0, .word = word};
    frame_write_header(bytes, &frame);
    store_le(bytes + FRAME_HEADER_SIZE, GRANT_SIZE, granted);
    if (!byte_queue_push(&channel->notes, bytes, FRAME_HEADER_SIZE + frame.length)) {
        connection_break(channel->connection, UCOMM_E_NO_RESOURCE, "out of memory");
    }
    channel_want_write(channel);
}

/* Returns whether all have gone. */
static bool write_notes(struct channel *channel, struct link *link)
{
    while (channel->notes.size > 0) {
        struct frame frame;
        size_t size = frame_parse(byte_queue_front(&channel->notes), channel->notes.size, &frame);
        if (link_send(link, &frame) == LINK_FULL) {
            return false;
        }
        byte_queue_pop(&channel->notes, size);
    }
    struct credit_ledger *credit = &channel->receiver.credit;
    if (credit_is_due(credit)) {
        if (link_send(link, &(struct frame){.type = FRAME_CREDIT, .word = credit->owed}) == LINK_FULL) {
            return false;
        }
        credit->owed = 0;
    }
    return true;
}

static void write_to_link(struct link_client *client)
{
    struct channel *channel = channel_of(client);
    struct link *link = channel->connection->link;
    if (link == NULL || connection_is_doomed(channel->connection)) {
        return;
    }
    outflow_take_back_loan(channel);
    if (write_notes(channel, link)) {
        /* One fragment goes first, so that neither kind of traffic can starve the other. */
        outflow_write(channel, 1);
        sender_write(channel);
        outflow_write(channel, FRAGMENT_BURST);
    }
}

/* Returns false if the frame breaks the protocol. */
OFF_HOT_PATH static bool dispatch(struct channel *channel, const struct frame *frame)
{
    uint64_t granted = frame->length == GRANT_SIZE ? load_le(frame->payload, GRANT_SIZE) : 0;
    switch (frame->type) {
    case FRAME_OFFER:
        return frame->length >= OFFER_SIZE && receiver_take_offer(channel, frame);
    case FRAME_WITHDRAW:
        receiver_take_withdrawal(channel, frame->word);
        return true;
    case FRAME_DATA:
        return inflow_take_data(channel, frame);
    case FRAME_SEAL:
        return inflow_take_seal(channel, frame->word);
    case FRAME_ACCEPT:
    case FRAME_ACCEPT_DIRECT:
    case FRAME_DISMISS:
        return sender_take_answer(channel, frame->type, frame->word, granted);
    case FRAME_GRANT:
        return sender_take_grant(channel, frame->word, granted);
    case FRAME_CREDIT:
        channel_want_write(channel);
        return credit_regain(&channel->sender.credit, frame->word);
    default:
        return false;
    }
}

HOT_PATH static void take_frame(struct link_client *client, const struct frame *frame)
{
    struct channel *channel = channel_of(client);
    if (connection_is_doomed(channel->connection)) {
        return;
    }
    if (!(frame->type == FRAME_MESSAGE ? receiver_take_message(channel, frame) : dispatch(channel, frame))) {
        connection_break(channel->connection, UCOMM_E_PROTOCOL,
                         "the peer sent a frame of type %u that breaks the rules", frame->type);
    }
}

static struct direct_move *claim_move(struct link_client *client, uint64_t id, size_t length)
{
    return inflow_claim_move(channel_of(client), id, length);
}

void channel_init(struct channel *channel, struct connection *connection, struct operation_owner *owner,
                  uint64_t unclaimed_limit)
{
    *channel = (struct channel){.client = {take_frame, write_to_link, claim_move},
                                .connection = connection,
                                .owner = owner,
                                .receiver.credit.limit = unclaimed_limit};
    struct sender *sender = &channel->sender;
    struct receiver *receiver = &channel->receiver;
    struct list *const lists[] = {&sender->waiting,  &sender->offered,  &sender->flowing,     &sender->accepted_direct,
                                  &sender->direct,   &receiver->offers, &receiver->undecided, &receiver->flowing,
                                  &receiver->direct, &receiver->landing};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        list_init(lists[i]);
    }
    match_queue_init(&receiver->receives);
    match_queue_init(&receiver->messages);
    pipeline_init(&sender->pipeline);
    pipeline_init(&receiver->pipeline);
    pipeline_init(&receiver->parcels);
}

void channel_opened(struct channel *channel)
{
    channel->sender.credit.limit = channel->connection->theirs.unclaimed_limit;
    inflow_decide(channel);
    channel_want_write(channel);
}

void channel_ended(struct channel *channel)
{
    const struct failure *end = &channel->connection->end;
    outflow_end(channel);
    sender_end_unaccepted(channel, end->status, end->cause);
    /* A goodbye follows the end of every send, so what is left was withdrawn, even if word of that never came. */
    bool is_withdrawn = end->status == UCOMM_E_CLOSED;
    if (is_withdrawn) {
        receiver_drop_offers(channel);
    }
    inflow_end(channel, is_withdrawn);
    receiver_end_unmatched(channel, end->status, end->cause);
}

void channel_free(struct channel *channel)
{
    receiver_drop_messages(channel);
    byte_queue_clear(&channel->notes);
}
