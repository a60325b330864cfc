#include "group/collective/step_read.h"

#include "group/peer.h"

/* One half is combined while the other is read into. Any element's width divides it. */
#define HALF_BOUNCE (BOUNCE_SIZE / 2)

/* An adapter finishes what it has within microseconds, unless the peer's cannot be reached. */
#define ADAPTER_TIME_MAX (500 * MILLISECOND)

/* An OFFER has the message's length, and then a range or two. */
#define OFFER_AT_RANGES 8

static struct step_io *io_of(struct step_reader *reader)
{
    return CONTAINER_OF(reader, struct step_io, reader);
}

/* The steps of a collective go round one buffer, so all of that is registered if it can stay so. */
static struct registration *register_part(struct peer *peer, const struct stretch *stretch, struct span part)
{
    struct session *session = peer->lane.session;
    struct registration *whole =
        part.size < stretch->buffer_size && link_can_cache(session->link, stretch->buffer_size)
            ? link_register(session->link, stretch->buffer, stretch->buffer_size, NULL, &session->traffic)
            : NULL;
    return whole != NULL ? whole : link_register(session->link, part.bytes, part.size, NULL, &session->traffic);
}

bool step_read_offer(struct peer *peer, const struct stretch *sent, uint64_t signature)
{
    struct session *session = peer->lane.session;
    if (!session->link->capabilities.is_one_sided || sent->length <= session->link->shape.fragment ||
        session->worker->context->own.strict_buffers) {
        return false;
    }
    struct offer *offer = offer_create();
    for (size_t at = 0; offer != NULL && at < sent->length;) {
        struct span part = stretch_span(sent, at);
        if (!offer_add(offer, at, part.bytes, part.size, register_part(peer, sent, part))) {
            offer_free(offer);
            offer = NULL;
        }
        at += part.size;
    }
    if (offer == NULL) {
        session->traffic.bytes_fallback += sent->length;
        return false;
    }
    uint8_t bytes[OFFER_AT_RANGES + 4 * PACKED_KEY_MAX];
    store_le(bytes, 8, sent->length);
    size_t size = offer_write(offer, &(size_t){0}, bytes + OFFER_AT_RANGES, sizeof bytes - OFFER_AT_RANGES);
    lane_queue_control(&peer->lane, (struct wire_frame){.type = GROUP_OFFER,
                                                        .length = (uint32_t)(OFFER_AT_RANGES + size),
                                                        .word = signature,
                                                        .payload = bytes});
    peer->offer = offer;
    return true;
}

uint64_t step_read_offered_length(const struct wire_frame *offer)
{
    return offer->length >= OFFER_AT_RANGES ? load_le(offer->payload, 8) : 0;
}

/* `link` is NULL if it has gone. */
static void let_go(struct step_reader *reader, struct link *link)
{
    timer_stop(group_engine(reader->peer->group), &reader->patience);
    link_return_bounce(link, &reader->bounce);
    registration_release(reader->registrations[0]);
    registration_release(reader->registrations[1]);
    offer_free(reader->offer);
    if (reader->is_halted) {
        runner_wake(reader->peer->group);
        operation_owner_requeue(&reader->peer->group->owner);
    }
    reader->peer = NULL;
}

static void answer(struct step_reader *reader, bool has_read)
{
    struct peer *peer = reader->peer;
    let_go(reader, peer->lane.session->link);
    io_of(reader)->awaits_seal = has_read;
    lane_queue_control(&peer->lane, (struct wire_frame){.type = GROUP_READ, .word = has_read});
}

/* Adds the reads of the next bytes of the message. */
static void add_reads(struct step_reader *reader, struct span to, struct registration *registration)
{
    size_t end = reader->issued + to.size;
    for (size_t i = 0; i < offer_count(reader->offer); i++) {
        const struct offered_range *range = offer_range(reader->offer, i);
        size_t from = larger(range->offset, reader->issued);
        size_t length = excess_over(smaller(range->offset + range->length, end), from);
        if (length > 0) {
            one_sided_add(&reader->reads,
                          (struct one_sided_block){to.bytes + (from - reader->issued), registration, range->key,
                                                   range->address + (from - range->offset), length});
        }
    }
    reader->issued = end;
}

static uint8_t *half_for(const struct step_reader *reader, size_t offset)
{
    return reader->bounce.bytes + offset % BOUNCE_SIZE;
}

static void read_next_half(struct step_reader *reader)
{
    size_t size = smaller(io_of(reader)->step.received.length - reader->issued, HALF_BOUNCE);
    if (size > 0) {
        add_reads(reader, (struct span){.bytes = half_for(reader, reader->issued), .size = size},
                  reader->bounce.registration);
        one_sided_start(&reader->reads);
    }
}

static void combine_half(struct step_reader *reader)
{
    struct step_io *io = io_of(reader);
    size_t end = reader->issued;
    read_next_half(reader);
    while (reader->combined < end) {
        struct span to = stretch_span(&io->step.received, reader->combined);
        size_t size = smaller(to.size, end - reader->combined);
        step_io_combine(io, to.bytes, half_for(reader, reader->combined), size);
        reader->combined += size;
    }
}

static void reads_ended(struct one_sided_batch *reads)
{
    struct step_reader *reader = CONTAINER_OF(reads, struct step_reader, reads);
    struct session *session = reader->peer->lane.session;
    if (reader->is_halted) {
        let_go(reader, session->link);
        return;
    }
    if (reader->bounce.bytes != NULL) {
        combine_half(reader);
    }
    if (!reads->is_under_way) {
        session->traffic.bytes_direct += reader->issued;
        answer(reader, true);
    }
}

static bool read_in_place(struct step_reader *reader, const struct stretch *received)
{
    struct span parts[2] = {stretch_span(received, 0)};
    size_t count = parts[0].size < received->length ? 2 : 1;
    parts[count - 1] = stretch_span(received, count == 2 ? parts[0].size : 0);
    for (size_t i = 0; i < count; i++) {
        reader->registrations[i] = register_part(reader->peer, received, parts[i]);
        if (reader->registrations[i] == NULL) {
            return false;
        }
    }
    for (size_t i = 0; i < count; i++) {
        add_reads(reader, parts[i], reader->registrations[i]);
    }
    one_sided_start(&reader->reads);
    return true;
}

static bool read_to_combine(struct step_reader *reader)
{
    if (!link_take_bounce(reader->reads.link, &reader->bounce)) {
        return false;
    }
    read_next_half(reader);
    return true;
}

static bool has_keys_for_all(const struct offer *offer, size_t length)
{
    for (size_t i = 0; i < offer_count(offer); i++) {
        length -= offer_range(offer, i)->key != NULL ? offer_range(offer, i)->length : 0;
    }
    return length == 0;
}

static void adapter_is_late(struct timer *patience)
{
    const struct step_reader *reader = CONTAINER_OF(patience, struct step_reader, patience);
    session_abandon(reader->peer->lane.session, UCOMM_E_TIMEOUT,
                    "the adapter did not finish reading a collective that had failed");
}

bool step_read_start(struct peer *peer, const struct wire_frame *offer)
{
    struct step_io *io = &peer->group->runner.io;
    struct step_reader *reader = &io->reader;
    const struct stretch *received = &io->step.received;
    struct link *link = peer->lane.session->link;
    if (link == NULL || !link->capabilities.is_one_sided || received->length <= link->shape.fragment) {
        return link == NULL; /* the peer has gone since its offer came */
    }
    *reader = (struct step_reader){.peer = peer, .offer = offer_create(), .patience.expire = adapter_is_late};
    one_sided_init(&reader->reads, link, false, reads_ended);
    if (reader->offer != NULL && !offer_read(reader->offer, link, offer->payload + OFFER_AT_RANGES,
                                             offer->length - OFFER_AT_RANGES, received->length)) {
        let_go(reader, link);
        return false;
    }
    if (reader->offer == NULL || !has_keys_for_all(reader->offer, received->length) ||
        !(io->step.operand != NULL ? read_to_combine(reader) : read_in_place(reader, received))) {
        peer->lane.session->traffic.bytes_fallback += received->length;
        answer(reader, false);
    }
    return true;
}

void step_read_halt(struct step_reader *reader)
{
    if (step_read_is_busy(reader) && !reader->is_halted) {
        reader->is_halted = true;
        one_sided_cut_short(&reader->reads);
        timer_start(group_engine(reader->peer->group), &reader->patience, clock_now() + ADAPTER_TIME_MAX);
    }
}

void step_read_note_end(struct peer *peer)
{
    struct step_reader *reader = &peer->group->runner.io.reader;
    if (reader->peer == peer) {
        let_go(reader, NULL);
    }
    offer_free(peer->offer);
    peer->offer = NULL;
}
