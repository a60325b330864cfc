#include "message/arrival.h"

#include "base/log.h"
#include "message/description.h"
#include "message/inbox.h"
#include "message/receiver.h"

static void add(struct arrival *arrival)
{
    struct receiver *receiver = &arrival->channel->receiver;
    match_add(&receiver->messages, &arrival->entry);
    inbox_note_messages(arrival->channel);
    if (!receiver_find_taker(arrival) && receiver->unmatched != NULL) {
        receiver->unmatched(arrival);
    }
}

static uint64_t longest_allowed(const struct channel *channel)
{
    return smaller(lane_connection(&channel->lane)->settings.max_length, PTRDIFF_MAX);
}

static struct envelope *envelope_of_whole(const struct arrival *arrival, const uint8_t *header, size_t header_length)
{
    struct envelope *envelope = envelope_create(header_length, 1, false);
    if (envelope != NULL) {
        bool is_on_device = (arrival->traits & OFFER_IS_ON_DEVICE) != 0;
        envelope->frames[0] =
            (ucomm_buffer){.length = arrival->length, .memory = is_on_device ? UCOMM_MEMORY_CUDA : UCOMM_MEMORY_HOST};
        copy_bytes(envelope_header(envelope), header, header_length);
    }
    return envelope;
}

struct envelope *arrival_envelope(struct arrival *arrival)
{
    if (arrival->envelope == NULL) {
        arrival->envelope = envelope_of_whole(arrival, NULL, 0);
    }
    return arrival->envelope;
}

OFF_HOT_PATH bool arrival_take_parcel(struct channel *channel, const struct frame *frame)
{
    size_t start = 0;
    if (frame->type == FRAME_HEADED) {
        start = HEADED_PREFIX_SIZE +
                (frame->length >= HEADED_PREFIX_SIZE ? load_le(frame->payload, HEADED_PREFIX_SIZE) : 0);
    }
    if (start > frame->length || frame->length - start > longest_allowed(channel) ||
        !credit_hold(&channel->receiver.credit, frame->length)) {
        return false;
    }
    struct arrival read = {.entry.tag = frame->word, .channel = channel, .length = frame->length - start};
    struct parcel *parcel = malloc(sizeof *parcel + read.length);
    if (parcel != NULL && start > 0) {
        read.envelope = envelope_of_whole(&read, frame->payload + HEADED_PREFIX_SIZE, start - HEADED_PREFIX_SIZE);
    }
    if (parcel == NULL || (start > 0 && read.envelope == NULL)) {
        free(parcel);
        session_break(channel_session(channel), UCOMM_E_NO_RESOURCE, "out of memory for an incoming message");
        return true;
    }
    parcel->arrival = read;
    parcel->size_on_wire = frame->length;
    copy_bytes(parcel->bytes, frame->payload + start, read.length);
    session_count_message_in(channel_session(channel), read.length);
    add(&parcel->arrival);
    return true;
}

bool arrival_take_offer(struct channel *channel, const struct frame *frame)
{
    struct receiver *receiver = &channel->receiver;
    if (frame->length < OFFER_SIZE || receiver->unanswered == OFFERS_MAX) {
        return false;
    }
    struct arrival read = {.entry.tag = frame->word,
                           .channel = channel,
                           .length = load_le(frame->payload + OFFER_AT_LENGTH, 8),
                           .traits = frame->payload[OFFER_AT_TRAITS],
                           .is_offer = true};
    if (read.length > longest_allowed(channel) ||
        ((read.traits & OFFER_HAS_ENVELOPE) != 0 &&
         (read.envelope = description_collect(channel, read.length)) == NULL)) {
        return false;
    }
    struct offer *offer = malloc(sizeof *offer);
    if (offer == NULL) {
        envelope_release(read.envelope);
        session_break(channel_session(channel), UCOMM_E_NO_RESOURCE, "out of memory for an incoming message");
        return true;
    }
    *offer = (struct offer){.arrival = read, .id = load_le(frame->payload + OFFER_AT_ID, 8)};
    receiver->unanswered++;
    list_append(&receiver->offers, &offer->node);
    add(&offer->arrival);
    return true;
}

static void unlist(struct arrival *arrival)
{
    if (arrival->is_claimed) {
        list_remove(&arrival->entry.node);
    } else {
        match_remove(&arrival->channel->receiver.messages, &arrival->entry);
        inbox_note_messages(arrival->channel);
    }
}

void arrival_set_aside(struct arrival *arrival)
{
    unlist(arrival);
    arrival->is_claimed = true;
    list_append(&arrival->channel->receiver.claims, &arrival->entry.node);
}

void arrival_detach(struct arrival *arrival)
{
    unlist(arrival);
    if (arrival->is_offer) {
        list_remove(&offer_of(arrival)->node);
    }
}

void arrival_free(struct arrival *arrival)
{
    if (!arrival->is_offer) {
        arrival_release_credit(arrival->channel, parcel_of(arrival)->size_on_wire);
    }
    envelope_release(arrival->envelope);
    free(arrival); /* both kinds start with it */
}

void arrival_count_answer(struct arrival *offer)
{
    offer->channel->receiver.unanswered--;
    channel_session(offer->channel)->farewell.answered++;
    if ((offer->traits & OFFER_HAS_ENVELOPE) != 0) {
        description_return_room(offer->channel, offer->envelope);
    }
}

static void decline(struct arrival *offer, const char *reason)
{
    uint8_t bytes[VERDICT_SIZE_MAX];
    uint64_t id = offer_of(offer)->id;
    arrival_count_answer(offer);
    lane_note(&offer->channel->lane, reason != NULL ? verdict_encode(FRAME_REFUSE, id, UCOMM_E_REFUSED, reason, bytes)
                                                    : (struct frame){.type = FRAME_DISMISS, .word = id});
}

void arrival_drop(struct arrival *arrival, const char *reason)
{
    if (arrival->is_offer && !arrival->is_withdrawn) {
        decline(arrival, reason);
    }
    arrival_detach(arrival);
    arrival_free(arrival);
}

static void withdraw(struct offer *offer)
{
    if (offer->arrival.is_claimed) {
        decline(&offer->arrival, NULL);
        offer->arrival.is_withdrawn = true;
        list_remove(&offer->node);
    } else {
        arrival_drop(&offer->arrival, NULL);
    }
}

bool arrival_take_withdrawal(struct channel *channel, uint64_t id)
{
    LIST_FOR_EACH (node, &channel->receiver.offers) {
        if (CONTAINER_OF(node, struct offer, node)->id == id) {
            withdraw(CONTAINER_OF(node, struct offer, node));
            return true;
        }
    }
    return false;
}

void arrival_withdraw_offers(struct channel *channel)
{
    LIST_FOR_EACH (node, &channel->receiver.offers) {
        withdraw(CONTAINER_OF(node, struct offer, node));
    }
}

void arrival_report_claims(const struct channel *channel)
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

void arrival_free_all(struct channel *channel)
{
    struct list *const lists[] = {&channel->receiver.messages.entries, &channel->receiver.claims};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        LIST_FOR_EACH (node, lists[i]) {
            arrival_detach(arrival_at(node));
            arrival_free(arrival_at(node));
        }
    }
}
