#include "link/link.h"

#include <stdlib.h>

#define DRAIN_POLLS_MAX 100000
#define CATCH_UP_POLLS_MAX 32

/* More than the kernels of both sides hold of what a dead peer had sent. */
#define BACKLOG_MAX (16 * MIB)

static void transmit(struct link *link, const uint8_t *head, size_t head_size, const uint8_t *body, size_t body_size)
{
    link->poller.bytes += head_size + body_size;
    link->backend->transmit(link, head, head_size, body, body_size);
}

static ALWAYS_INLINE void flush_pack(struct link *link)
{
    if (link->pack_size > 0 && !link->is_muted) {
        transmit(link, link->pack, link->pack_size, NULL, 0);
    }
    link->pack_size = 0;
}

static void add_to_backlog(struct link_client *client, const struct wire_frame *frame)
{
    struct link *link = CONTAINER_OF(client, struct link, backlog_client);
    uint8_t *room = link->drops_input ? NULL : byte_queue_reserve(&link->backlog, WIRE_HEADER_SIZE + frame->length);
    if (room != NULL) {
        link->backlog.size += wire_write(room, frame);
    } else {
        link->drops_input = true;
        link_run_out_of_memory(link);
    }
}

static void deliver_backlog(struct link *link)
{
    struct byte_queue backlog = link->backlog;
    link->backlog = (struct byte_queue){0};
    for (size_t at = 0; at < backlog.size;) {
        struct wire_frame frame = {.payload = backlog.memory + at + WIRE_HEADER_SIZE};
        wire_read_header(backlog.memory + at, &frame);
        link_client_of(link)->take_frame(link->client, &frame);
        at += WIRE_HEADER_SIZE + frame.length;
    }
    free(backlog.memory);
}

/* Returns whether there was anything to read. */
static bool read_all(struct link *link)
{
    unsigned polls = 0;
    while (polls < CATCH_UP_POLLS_MAX && link->backlog.size < BACKLOG_MAX && link->backend->progress(link)) {
        polls++;
    }
    return polls > 0;
}

OFF_HOT_PATH static bool catch_up(struct link *link)
{
    bool had_backlog = link->backlog.size > 0;
    if (had_backlog) {
        deliver_backlog(link);
    }
    return read_all(link) || had_backlog;
}

/* Outside a turn the last poll may be long ago, so a send reads first, into the backlog. Returns false if the backlog
 * is full, and the write must therefore wait for the next poll. */
OFF_HOT_PATH static bool read_ahead(struct link *link)
{
    bool has_room = link->backlog.size < BACKLOG_MAX;
    if (!link->is_draining) { /* a drain is reading already */
        struct link_client *client = link->client;
        link->client = &link->backlog_client;
        read_all(link);
        link->client = client;
    }
    if (link->backlog.size > 0) {
        link_want_write(link); /* which makes the next poll catch up */
    }
    return has_room;
}

/* Without memory for a pack, frames simply go one by one. */
static bool open_pack(struct link *link, const struct wire_frame *frame)
{
    if (link->pack == NULL) {
        link->pack = malloc(link->shape.pack_capacity);
    }
    if (link->pack != NULL) {
        link->pack_size = wire_write(link->pack, frame);
    }
    return link->pack != NULL;
}

/* Returns NULL, having failed the link, without memory. */
static uint8_t *open_scratch(struct link *link)
{
    if (link->scratch == NULL) {
        link->scratch = malloc(link->shape.data_fragment);
    }
    if (link->scratch == NULL) {
        link_run_out_of_memory(link);
    }
    return link->scratch;
}

static bool transmit_alone(struct link *link, const struct wire_frame *frame)
{
    const uint8_t *payload = frame->payload;
    if (link->shape.often_holds && payload != link->scratch) {
        if (open_scratch(link) == NULL) {
            return false;
        }
        copy_bytes(link->scratch, payload, frame->length);
        payload = link->scratch;
    }
    wire_write_header(link->head, frame);
    transmit(link, link->head, WIRE_HEADER_SIZE, payload, frame->length);
    return true;
}

/* The first frame after a poll is sent at once, for latency. Later ones share a packet, for rate. Where a packet costs
 * a system call, the first is packed too during a burst, provided that a poll is sure to follow. */
static bool start_packet(struct link *link, const struct wire_frame *frame, bool is_packable)
{
    bool is_first = !link->has_sent_since_poll && !(link->is_in_burst && link->poller.engine->in_turn);
    bool is_tiny = frame->length <= LINK_TINY_PAYLOAD;
    link->has_sent_since_poll = true;
    link->is_in_burst = false;
    if (is_packable && (!is_first || (link->shape.often_holds && !is_tiny)) && open_pack(link, frame)) {
        if (is_first) {
            flush_pack(link);
        }
        return true;
    }
    if (is_tiny) {
        transmit(link, link->head, wire_write(link->head, frame), NULL, 0);
        return true;
    }
    return transmit_alone(link, frame);
}

/* Returns NULL unless a pack is open and has room for the frame. */
static ALWAYS_INLINE uint8_t *extend_pack(struct link *link, const struct wire_frame *frame)
{
    size_t size = link->pack_size;
    if (size == 0 || link->is_muted || size + WIRE_HEADER_SIZE + frame->length > link->shape.pack_capacity) {
        return NULL;
    }
    link->pack_size = size + WIRE_HEADER_SIZE + frame->length;
    link->is_in_burst = link->shape.calls_kernel;
    return link->pack + size;
}

bool link_send_short(struct link *link, const struct wire_frame *frame)
{
    ASSERT(frame->length <= LINK_SHORT_PAYLOAD);
    if (link->pack_size > 0) {
        uint8_t *room = extend_pack(link, frame);
        if (UNLIKELY(room == NULL)) {
            return false;
        }
        wire_write_header(room, frame);
        copy_short(room + WIRE_HEADER_SIZE, frame->payload, frame->length);
        return true;
    }
    if (UNLIKELY(link->has_sent_since_poll || link->ring.out == NULL || !link_has_room(link))) {
        return false;
    }
    ring_put_frame(&link->ring, frame);
    link->is_blocked = ring_is_full(&link->ring);
    link->has_sent_since_poll = true;
    poller_touch(&link->poller);
    return true;
}

static ALWAYS_INLINE bool send_frame(struct link *link, const struct wire_frame *frame)
{
    if (frame->length <= LINK_SHORT_PAYLOAD && link_send_short(link, frame)) {
        return true;
    }
    bool is_packable = frame->length <= (frame->type == WIRE_DATA ? KIB : link->shape.pack_limit);
    uint8_t *room = is_packable ? extend_pack(link, frame) : NULL;
    if (room != NULL) {
        wire_write(room, frame);
        return true;
    }
    if (link->shape.reads_first && !link->poller.engine->in_turn && !read_ahead(link)) {
        return false;
    }
    flush_pack(link);
    poller_touch(&link->poller);
    if (!link_has_room(link)) {
        link->wants_write = true;
        return false;
    }
    return start_packet(link, frame, is_packable);
}

bool link_send(struct link *link, const struct wire_frame *frame)
{
    if (!UCOMM_ASSERTIONS) {
        return send_frame(link, frame);
    }
    ASSERT(!link->is_sending);
    ASSERT(frame->length <= (link->backend->longest_data != NULL ? WIRE_LONG_DATA_MAX : link->shape.data_fragment));
    link->is_sending = true;
    bool is_taken = send_frame(link, frame);
    link->is_sending = false;
    return is_taken;
}

void link_flush(struct link *link)
{
    flush_pack(link);
}

uint8_t *link_scratch(struct link *link)
{
    return link_has_room(link) ? open_scratch(link) : NULL;
}

OFF_HOT_PATH void link_fail(struct link *link, const struct failure *failure)
{
    if (!link_has_failed(link)) {
        link->failure = *failure;
        link->is_muted = true;
        link->drops_input |= failure->status == UCOMM_E_PROTOCOL;
        link_report_change(link);
    }
}

void link_run_out_of_memory(struct link *link)
{
    link_fail(link, &(struct failure){UCOMM_E_NO_RESOURCE, "out of memory"});
}

OFF_HOT_PATH void link_refuse_packet(struct link *link)
{
    link_fail(link, &(struct failure){UCOMM_E_PROTOCOL, "the peer sent a malformed packet"});
}

static bool take_frames(struct link *link, const uint8_t *bytes, size_t size)
{
    while (size > 0) {
        struct wire_frame frame;
        size_t frame_size = wire_parse(bytes, size, &frame);
        if (frame_size == 0 || frame_size > size) {
            return false;
        }
        link_client_of(link)->take_frame(link->client, &frame);
        bytes += frame_size;
        size -= frame_size;
    }
    return true;
}

static bool take_packet(struct link *link, const uint8_t *head, size_t head_size, const uint8_t *body, size_t body_size)
{
    if (head_size < WIRE_HEADER_SIZE) {
        return false;
    }
    if (body_size == 0) {
        return take_frames(link, head, head_size);
    }
    struct wire_frame frame = {.payload = body};
    if (!wire_read_header(head, &frame) || frame.length != body_size ||
        (frame.length > WIRE_PAYLOAD_MAX && frame.type != WIRE_DATA)) {
        return false;
    }
    link_client_of(link)->take_frame(link->client, &frame);
    return true;
}

void link_take_packet(struct link *link, const uint8_t *head, size_t head_size, const uint8_t *body, size_t body_size)
{
    link->packets_taken++;
    link->poller.bytes += head_size + body_size;
    if (!link->drops_input && !take_packet(link, head, head_size, body, body_size)) {
        link_refuse_packet(link);
    }
}

OFF_HOT_PATH bool link_let_client_write(struct link *link)
{
    if (!link_has_room(link)) {
        return false;
    }
    link->wants_write = false;
    link->has_sent_since_poll = true; /* the flush follows at once, so packing delays nothing */
    link_client_of(link)->write(link->client);
    flush_pack(link);
    return true;
}

HOT_PATH OFF_HOT_PATH bool link_poll(struct poller *poller)
{
    struct link *link = CONTAINER_OF(poller, struct link, poller);
    bool has_worked;
    if (link->shape.reads_first && (link->pack_size > 0 || link->wants_write)) {
        has_worked = catch_up(link);
        flush_pack(link);
    } else {
        flush_pack(link);
        has_worked = link->backend->progress(link);
    }
    has_worked |= link->wants_write && link_let_client_write(link);
    link->is_in_burst &= link->has_sent_since_poll;
    link->has_sent_since_poll = false;
    return has_worked;
}

static bool arm_link(struct poller *poller)
{
    struct link *link = CONTAINER_OF(poller, struct link, poller);
    ASSERT(link->backlog.size == 0);
    if (!link->is_blocked) {
        free(link->pack);
        free(link->scratch);
        link->pack = NULL;
        link->scratch = NULL;
    }
    return link->backend->arm(link);
}

void link_init(struct link *link, struct engine *engine, const struct link_backend *backend,
               const struct link_shape *shape, struct link_client *client, struct task *on_change)
{
    *link = (struct link){.backlog_client.take_frame = add_to_backlog,
                          .backend = backend,
                          .client = client,
                          .shape = *shape,
                          .on_change = on_change};
    list_init(&link->keys);
    poller_init(&link->poller, engine, link_poll, arm_link);
}

void link_drain(struct link *link)
{
    ASSERT(!link->is_draining && !engine_is_polling(link->poller.engine));
    link->is_draining = true;
    deliver_backlog(link);
    /* UCX may take a poll to notice a sleeping interface, and only reads it in the next. */
    for (unsigned polls = 0, empty = 0; polls < DRAIN_POLLS_MAX && empty < 3; polls++) {
        empty = link->backend->progress(link) ? 0 : empty + 1;
    }
    link->is_draining = false;
    if (link->poller.state == POLLER_ARMED) {
        poller_touch(&link->poller); /* reading has undone the arming */
    }
}

void link_destroy(struct link *link)
{
    ASSERT(!engine_is_polling(link->poller.engine));
    flush_pack(link);
    poller_stop(&link->poller);
    timer_stop(link->poller.engine, &link->trim);
    byte_queue_clear(&link->backlog);
    uint8_t *pack = link->pack;
    uint8_t *scratch = link->scratch;
    link->backend->destroy(link);
    free(pack);
    free(scratch);
}
