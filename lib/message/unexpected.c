#include "message/unexpected.h"

#include "base/log.h"
#include "message/envelope_codec.h"
#include "message/inbox.h"
#include "message/receiver.h"

static void add(struct unexpected_message *message)
{
    const struct channel_kind *kind = channel_kind_of(message->channel);
    match_add(&message->channel->receiver.messages, &message->entry);
    inbox_note_messages(message->channel);
    if (!receiver_find_taker(message) && kind->unmatched != NULL) {
        kind->unmatched(message);
    }
}

static uint64_t longest_allowed(const struct channel *channel)
{
    return smaller(lane_connection(&channel->lane)->settings.max_length, PTRDIFF_MAX);
}

static struct envelope *envelope_of_whole(const struct unexpected_message *message, const uint8_t *header,
                                          size_t header_length)
{
    struct envelope *envelope = envelope_create(header_length, 1, false);
    if (envelope != NULL) {
        bool is_on_device = (message->traits & RTS_IS_ON_DEVICE) != 0;
        envelope->frames[0] =
            (ucomm_buffer){.length = message->length, .memory = is_on_device ? UCOMM_MEMORY_CUDA : UCOMM_MEMORY_HOST};
        copy_bytes(envelope_header(envelope), header, header_length);
    }
    return envelope;
}

struct envelope *unexpected_envelope(struct unexpected_message *message)
{
    if (message->envelope == NULL) {
        message->envelope = envelope_of_whole(message, NULL, 0);
    }
    return message->envelope;
}

OFF_HOT_PATH bool unexpected_take_eager(struct channel *channel, const struct wire_frame *frame)
{
    size_t start = 0;
    if (frame->type == WIRE_EAGER_WITH_HEADER) {
        start = HEADER_LENGTH_SIZE +
                (frame->length >= HEADER_LENGTH_SIZE ? load_le(frame->payload, HEADER_LENGTH_SIZE) : 0);
    }
    if (start > frame->length || frame->length - start > longest_allowed(channel) ||
        !credit_hold(&channel->receiver.credit, credit_cost(frame->length))) {
        return false;
    }
    struct unexpected_message read = {.entry.tag = frame->word, .channel = channel, .length = frame->length - start};
    struct eager_message *eager = malloc(sizeof *eager + read.length);
    if (eager != NULL && start > 0) {
        read.envelope = envelope_of_whole(&read, frame->payload + HEADER_LENGTH_SIZE, start - HEADER_LENGTH_SIZE);
    }
    if (eager == NULL || (start > 0 && read.envelope == NULL)) {
        free(eager);
        session_break(channel_session(channel), UCOMM_E_NO_RESOURCE, "out of memory for an incoming message");
        return true;
    }
    eager->message = read;
    eager->size_on_wire = frame->length;
    copy_bytes(eager->bytes, frame->payload + start, read.length);
    session_count_message_in(channel_session(channel), read.length);
    add(&eager->message);
    return true;
}

bool unexpected_take_rts(struct channel *channel, const struct wire_frame *frame)
{
    struct receiver *receiver = &channel->receiver;
    if (frame->length < RTS_SIZE || receiver->unanswered == RTS_UNANSWERED_MAX) {
        return false;
    }
    struct unexpected_message read = {.entry.tag = frame->word,
                                      .channel = channel,
                                      .length = load_le(frame->payload + RTS_AT_LENGTH, 8),
                                      .traits = frame->payload[RTS_AT_TRAITS],
                                      .is_rendezvous = true};
    if (read.length > longest_allowed(channel) ||
        ((read.traits & RTS_HAS_ENVELOPE) != 0 && (read.envelope = envelope_collect(channel, read.length)) == NULL)) {
        return false;
    }
    struct rendezvous_message *rendezvous = malloc(sizeof *rendezvous);
    if (rendezvous == NULL) {
        envelope_release(read.envelope);
        session_break(channel_session(channel), UCOMM_E_NO_RESOURCE, "out of memory for an incoming message");
        return true;
    }
    *rendezvous = (struct rendezvous_message){.message = read, .id = load_le(frame->payload + RTS_AT_ID, 8)};
    receiver->unanswered++;
    list_append(&receiver->rendezvous_messages, &rendezvous->node);
    add(&rendezvous->message);
    return true;
}

static void unlist(struct unexpected_message *message)
{
    if (message->state != UNEXPECTED_QUEUED) {
        list_remove(&message->entry.node);
    } else {
        match_remove(&message->channel->receiver.messages, &message->entry);
        inbox_note_messages(message->channel);
    }
}

void unexpected_set_aside(struct unexpected_message *message)
{
    unlist(message);
    message->state = UNEXPECTED_CLAIMED;
    list_append(&message->channel->receiver.claims, &message->entry.node);
}

void unexpected_detach(struct unexpected_message *message)
{
    unlist(message);
    if (message->is_rendezvous) {
        list_remove(&rendezvous_of(message)->node);
    }
}

void unexpected_free(struct unexpected_message *message)
{
    if (!message->is_rendezvous) {
        channel_release_credit(message->channel, credit_cost(eager_of(message)->size_on_wire));
    }
    envelope_release(message->envelope);
    free(message); /* both kinds start with it */
}

void unexpected_count_answer(struct unexpected_message *rendezvous)
{
    rendezvous->channel->receiver.unanswered--;
    session_count_answer_out(channel_session(rendezvous->channel));
    if ((rendezvous->traits & RTS_HAS_ENVELOPE) != 0) {
        envelope_return_room(rendezvous->channel, rendezvous->envelope);
    }
}

static void decline(struct unexpected_message *rendezvous, const char *reason)
{
    uint8_t bytes[WIRE_STATUS_SIZE_MAX];
    uint64_t id = rendezvous_of(rendezvous)->id;
    unexpected_count_answer(rendezvous);
    lane_queue_control(&rendezvous->channel->lane,
                       reason != NULL ? wire_status_encode(WIRE_REFUSE, id, UCOMM_E_REFUSED, reason, bytes)
                                      : (struct wire_frame){.type = WIRE_DISMISS, .word = id});
}

void unexpected_drop(struct unexpected_message *message, const char *reason)
{
    if (message->is_rendezvous && message->state != UNEXPECTED_WITHDRAWN) {
        decline(message, reason);
    }
    unexpected_detach(message);
    unexpected_free(message);
}

void unexpected_refuse(struct unexpected_message *message, int status, const char *reason)
{
    const struct channel_kind *kind = channel_kind_of(message->channel);
    if (kind->refuse != NULL) {
        kind->refuse(message, status, reason);
    }
    unexpected_drop(message, kind->refuse == NULL ? reason : NULL);
}

static void withdraw(struct rendezvous_message *rendezvous)
{
    if (rendezvous->message.state == UNEXPECTED_CLAIMED) {
        decline(&rendezvous->message, NULL);
        rendezvous->message.state = UNEXPECTED_WITHDRAWN;
        list_remove(&rendezvous->node);
    } else {
        unexpected_drop(&rendezvous->message, NULL);
    }
}

bool unexpected_take_withdrawal(struct channel *channel, uint64_t id)
{
    LIST_FOR_EACH (node, &channel->receiver.rendezvous_messages) {
        if (CONTAINER_OF(node, struct rendezvous_message, node)->id == id) {
            withdraw(CONTAINER_OF(node, struct rendezvous_message, node));
            return true;
        }
    }
    return false;
}

void unexpected_withdraw_all(struct channel *channel)
{
    LIST_FOR_EACH (node, &channel->receiver.rendezvous_messages) {
        withdraw(CONTAINER_OF(node, struct rendezvous_message, node));
    }
}

void unexpected_report_claims(const struct channel *channel)
{
    size_t count = 0;
    LIST_FOR_EACH (node, &channel->receiver.claims) {
        count++;
    }
    if (count > 0) {
        log_line(UCOMM_LOG_WARNING, "claimed messages from %s were abandoned, neither received nor refused (%zu)",
                 channel_session(channel)->owner->peer, count);
    }
}

void unexpected_free_all(struct channel *channel)
{
    struct list *const lists[] = {&channel->receiver.messages.entries, &channel->receiver.claims};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        LIST_FOR_EACH (node, lists[i]) {
            unexpected_detach(unexpected_at(node));
            unexpected_free(unexpected_at(node));
        }
    }
}
