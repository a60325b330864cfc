#include "link/ring_link.h"

#include "base/clock.h"

#include <stdlib.h>

#define COPY_ON_STACK_MAX KIB

/* A ring that has sent nothing for this long gives its memory back. Faulting all of it in again takes a millisecond. */
#define IDLE_BEFORE_TRIM (2 * SECOND)

const struct link_shape link_ring_shape = {
    .fragment = RING_FRAGMENT, .data_fragment = RING_FRAGMENT, .pack_limit = KIB, .pack_capacity = 8 * KIB};

/* The layers above may read a number again after checking it, so they get a copy that the peer cannot change. */
OFF_HOT_PATH static void hand_up_copy(struct link *link, struct wire_frame *frame)
{
    uint8_t on_stack[COPY_ON_STACK_MAX];
    uint8_t *copy = frame->length <= sizeof on_stack ? on_stack : malloc(frame->length);
    if (copy == NULL) {
        link->drops_input = true;
        link_run_out_of_memory(link);
        return;
    }
    copy_bytes(copy, frame->payload, frame->length);
    frame->payload = copy;
    link_client_of(link)->take_frame(link->client, frame);
    frame->payload = NULL;
    if (copy != on_stack) {
        free(copy);
    }
}

/* Volatile, so that the compiler cannot load a field again after it has been checked. */
static bool read_header_once(const uint8_t *shared, struct wire_frame *frame)
{
    struct __attribute__((packed, may_alias)) unaligned {
        uint64_t halves[2];
    };
    const volatile struct unaligned *header = (const volatile void *)shared;
    const uint64_t halves[] = {header->halves[0], header->halves[1]};
    return wire_read_header((const uint8_t *)halves, frame);
}

/* Returns the frame's size, or 0 if it is malformed. */
static ALWAYS_INLINE size_t take_frame(struct link *link, struct ring_packet packet)
{
    struct wire_frame frame;
    if (UNLIKELY(!read_header_once(packet.header, &frame) || frame.length > packet.rest_size || link->drops_input)) {
        return 0;
    }
    size_t size = WIRE_HEADER_SIZE + frame.length;
    frame.payload = packet.rest;
    if (LIKELY(frame.type == WIRE_EAGER) || wire_is_opaque(&frame)) {
        link_client_of(link)->take_frame(link->client, &frame);
    } else {
        hand_up_copy(link, &frame);
    }
    return size;
}

/* `size` is what take_frame has returned for the packet's first frame. */
OFF_HOT_PATH static void take_other_frames(struct link *link, const uint8_t *rest, size_t rest_size, size_t size)
{
    while (size != 0 && size <= rest_size) {
        rest += size;
        rest_size -= size;
        size = take_frame(link, (struct ring_packet){rest - WIRE_HEADER_SIZE, rest, rest_size});
    }
    if (size != WIRE_HEADER_SIZE + rest_size) {
        link_refuse_packet(link);
    }
}

/* One packet at a time, so that callbacks can post the next receives before the next packet needs them. */
static ALWAYS_INLINE void take_packet(struct link *link, uint64_t word)
{
    struct ring_packet packet = ring_open(&link->ring, word);
    size_t size = LIKELY(packet.rest != NULL) ? take_frame(link, packet) : 0;
    if (UNLIKELY(size != WIRE_HEADER_SIZE + packet.rest_size)) {
        take_other_frames(link, packet.rest, packet.rest_size, size);
    }
    ring_release(&link->ring);
    link->packets_taken++;
    link->poller.bytes += packet.rest_size;
}

HOT_PATH bool link_ring_progress(struct link *link)
{
    if (link->is_blocked) {
        ring_reclaim(&link->ring);
        link->is_blocked = ring_is_full(&link->ring);
    }
    uint64_t word = ring_look(&link->ring);
    if (word != 0) {
        take_packet(link, word);
    }
    return word != 0;
}

static void trim_later(struct link *link)
{
    if (link->ring.has_touched_segments && !timer_is_running(&link->trim)) {
        link->sent_before_trim = link->ring.sent;
        timer_start(link->poller.engine, &link->trim, clock_now() + IDLE_BEFORE_TRIM);
    }
}

static void trim_if_idle(struct timer *timer)
{
    struct link *link = CONTAINER_OF(timer, struct link, trim);
    if (link->ring.sent == link->sent_before_trim && !link->is_blocked) {
        ring_trim(&link->ring);
        engine_note_long_work(link->poller.engine);
    }
    trim_later(link);
}

void link_ring_transmit(struct link *link, const uint8_t *head, size_t head_size, const uint8_t *body, size_t body_size)
{
    ring_put(&link->ring, head, body_size > 0 ? body : head + WIRE_HEADER_SIZE,
             head_size + body_size - WIRE_HEADER_SIZE);
    link->is_blocked = ring_is_full(&link->ring);
    trim_later(link);
}

/* A blocked link whose ring has room by now must be polled again, since the peer will not ring for that. */
bool link_ring_sleep(struct link *link)
{
    return link->is_blocked == ring_is_full(&link->ring) && ring_sleep(&link->ring);
}

HOT_PATH OFF_HOT_PATH static bool take_and_answer(struct link *link, uint64_t word)
{
    take_packet(link, word);
    if (UNLIKELY(link->wants_write)) {
        link_let_client_write(link);
    }
    link->has_sent_since_poll = false;
    return true;
}

/* As link_poll, for a link that has nothing to send. The less an idle poll does, the sooner a packet is noticed. */
HOT_PATH static bool poll_ring(struct poller *poller)
{
    struct link *link = CONTAINER_OF(poller, struct link, poller);
    if (UNLIKELY(link->pack_size > 0 || link->wants_write || link->is_blocked)) {
        return link_poll(poller);
    }
    link->has_sent_since_poll = false;
    uint64_t word = ring_look(&link->ring);
    return word != 0 && take_and_answer(link, word);
}

/* A pack can outlast the poll in which a frame's handler opened it, and later sends then only add to it. */
static bool has_output(const struct poller *poller)
{
    const struct link *link = CONTAINER_OF(poller, const struct link, poller);
    return link->has_sent_since_poll || link->wants_write || link->pack_size > 0;
}

void link_use_ring(struct link *link, void *in, void *out, void (*ring_doorbell)(struct ring *ring))
{
    ring_init(&link->ring, in, out, ring_doorbell);
    link->trim.expire = trim_if_idle;
    link->poller.poll = poll_ring;
    link->poller.has_output = has_output;
    link->poller.only_reads_memory = true;
    link->poller.wakes_by_edge = true;
}
