#include "group/collective/step_io.h"

#include "base/float_mode.h"
#include "group/collective/signature.h"
#include "group/fault.h"

/* A rank is at most one collective ahead, and sends a peer only a few messages in each. */
#define EARLY_BYTES_MAX (16 * EAGER_BYTES)
#define EARLY_BYTES_KEPT (4 * KIB)

/* After so many fragments the link is polled, so that what the peer sends is taken in while it is in the cache. */
#define BURST 4

static struct step_io *io_of(const struct peer *peer)
{
    return &peer->group->runner.io;
}

OFF_HOT_PATH static void report_other_call(const struct peer *peer, uint64_t theirs)
{
    char their_call[SIGNATURE_TEXT_MAX];
    char our_call[SIGNATURE_TEXT_MAX];
    signature_describe(theirs, their_call);
    signature_describe(io_of(peer)->signature, our_call);
    group_fail(peer->group, UCOMM_E_INVALID, peer->rank, "the ranks' calls differ: rank %d called %s, but rank %d %s",
               peer->rank, their_call, peer->group->rank, our_call);
}

OFF_HOT_PATH static void report_other_length(const struct peer *peer, bool is_longer)
{
    const struct runner *runner = &peer->group->runner;
    group_fail(peer->group, UCOMM_E_INVALID, peer->rank,
               "the ranks' counts differ: rank %d sent %s elements than the %zu that rank %d expected", peer->rank,
               is_longer ? "more" : "fewer", runner->io.step.received.length / type_width(runner->current->type),
               peer->group->rank);
}

/* Where the stretch's byte of that number is. */
static size_t position_in(const struct stretch *stretch, size_t done)
{
    size_t position = stretch->offset + done;
    return position < stretch->buffer_size ? position : position - stretch->buffer_size;
}

static void land(const struct runner *runner, size_t position, const uint8_t *bytes, size_t size)
{
    const struct step *step = &runner->io.step;
    uint8_t *to = step->received.buffer + position;
    if (step->operand == NULL) {
        copy_bytes(to, bytes, size);
        return;
    }
    /* The ranks must get the same bits, however each has set its rounding, and an overflow must not trap. */
    const uint8_t *operand = step->operand + position;
    struct float_mode program = float_mode_enter();
    runner->plan.combine(to, step->arrival_is_first ? bytes : operand, step->arrival_is_first ? operand : bytes, size);
    float_mode_leave(program);
}

static void consume(struct peer *peer, const struct wire_frame *frame)
{
    struct step_io *io = io_of(peer);
    const struct stretch *stretch = &io->step.received;
    size_t left = stretch->length - io->received;
    bool is_last = frame->type == GROUP_LAST;
    if (frame->word != io->signature) {
        report_other_call(peer, frame->word);
        return;
    }
    if (is_last ? frame->length != left : frame->length >= left) {
        report_other_length(peer, frame->length >= left);
        return;
    }
    for (size_t done = 0; done < frame->length;) {
        size_t position = position_in(stretch, io->received);
        size_t size = smaller(frame->length - done, stretch->buffer_size - position);
        land(&peer->group->runner, position, frame->payload + done, size);
        io->received += size;
        done += size;
    }
    if (is_last) {
        io->from = NULL;
    }
}

static bool is_ready_for(const struct step_io *io, const struct peer *peer)
{
    return io->from == peer && (io->to == NULL || !io->step.overwrites_sent);
}

static struct wire_frame earliest(const struct peer *peer)
{
    struct wire_frame frame;
    wire_parse(byte_queue_front(&peer->early), peer->early.size, &frame);
    return frame;
}

static void consume_early(struct step_io *io)
{
    struct peer *peer = io->from;
    if (peer == NULL || peer->early.size == 0) {
        return;
    }
    while (peer->early.size > 0 && is_ready_for(io, peer)) {
        struct wire_frame frame = earliest(peer);
        consume(peer, &frame);
        byte_queue_pop(&peer->early, WIRE_HEADER_SIZE + frame.length);
    }
    if (peer->early.size == 0) {
        list_remove(&peer->early_node);
        if (peer->early.capacity > EARLY_BYTES_KEPT) {
            byte_queue_trim(&peer->early);
        }
    }
}

static void compare_calls(const struct peer *peer, uint64_t theirs)
{
    const struct step_io *io = io_of(peer);
    if (io->is_active && theirs != io->signature && signatures_share_sequence(theirs, io->signature)) {
        report_other_call(peer, theirs);
    }
}

static bool keep_for_later(struct peer *peer, const struct wire_frame *frame)
{
    uint8_t *room = byte_queue_reserve(&peer->early, WIRE_HEADER_SIZE + frame->length);
    if (room == NULL) {
        group_run_out_of_memory(peer->group);
        return true;
    }
    peer->early.size += wire_write(room, frame);
    if (!list_is_linked(&peer->early_node)) {
        list_append(&io_of(peer)->early_peers, &peer->early_node);
    }
    compare_calls(peer, frame->word);
    return peer->early.size <= EARLY_BYTES_MAX;
}

HOT_PATH bool step_io_take_frame(struct peer *peer, const struct wire_frame *frame)
{
    struct step_io *io = io_of(peer);
    if (frame->type == GROUP_READY) {
        peer->readies++;
        lane_want_write(&peer->lane);
        return true;
    }
    if (frame->type == GROUP_LAST) {
        session_count_arrival(peer->lane.session);
    } else if (frame->type != GROUP_PART) {
        return false;
    }
    if (!is_ready_for(io, peer) || peer->early.size > 0) {
        return group_has_failed(peer->group) || keep_for_later(peer, frame);
    }
    consume(peer, frame);
    if (step_io_is_done(io)) {
        runner_note_step_done(peer->group);
    }
    return true;
}

/* How much may go next. It is 0 if the message is empty, or waits for the receiver. */
static size_t next_length(struct step_io *io, struct peer *peer)
{
    const struct stretch *stretch = &io->step.sent;
    size_t length = stretch->length - io->sent;
    if (length == 0) {
        return 0;
    }
    if (stretch->length > EAGER_BYTES && !io->may_send_all && peer->readies > 0) {
        peer->readies--;
        io->may_send_all = true;
    }
    if (!io->may_send_all) {
        length = smaller(length, EAGER_BYTES - io->sent);
    }
    length = smaller(length, stretch->buffer_size - position_in(stretch, io->sent));
    return smaller(length, peer->lane.session->link->shape.fragment);
}

/* Returns whether to go on. Frames may arrive from inside it, and end the collective. */
static bool send_fragment(struct step_io *io, struct peer *peer)
{
    const struct stretch *stretch = &io->step.sent;
    size_t length = next_length(io, peer);
    bool is_last = io->sent + length == stretch->length;
    if (length == 0 && !is_last) {
        return false;
    }
    enum link_outcome outcome =
        lane_send(&peer->lane,
                  (struct wire_frame){.type = is_last ? GROUP_LAST : GROUP_PART,
                                      .word = io->signature,
                                      .length = (uint32_t)length,
                                      .payload = length > 0 ? stretch->buffer + position_in(stretch, io->sent) : NULL});
    if (outcome == LINK_HELD) {
        io->borrower = peer;
        session_run_out_of_memory(peer->lane.session);
    }
    if (outcome != LINK_TAKEN) {
        return false;
    }
    io->sent += length;
    if (is_last) {
        session_count_departure(peer->lane.session);
        io->to = NULL;
    }
    return io->to != NULL;
}

static void send_burst(struct step_io *io, struct peer *peer)
{
    for (int count = 0; count < BURST && lane_is_clear(&peer->lane); count++) {
        if (!send_fragment(io, peer)) {
            return;
        }
    }
    lane_want_write(&peer->lane);
}

void step_io_write(struct peer *peer)
{
    struct step_io *io = io_of(peer);
    if (io->to != peer) {
        return;
    }
    send_burst(io, peer);
    consume_early(io);
    if (step_io_is_done(io)) {
        runner_note_step_done(peer->group);
    }
}

OFF_HOT_PATH static void say_ready(struct peer *peer)
{
    const struct wire_frame ready = {.type = GROUP_READY};
    if (!lane_is_clear(&peer->lane) || lane_send(&peer->lane, ready) == LINK_FULL) {
        lane_queue_control(&peer->lane, ready);
    }
}

static void check_alive(struct peer *peer)
{
    if (peer != NULL && peer_has_ended(peer)) {
        fault_blame_ended(peer);
    }
}

void step_io_post(ucomm_group *group)
{
    struct step_io *io = &group->runner.io;
    const struct step *step = &io->step;
    struct peer *to = step->to != UCOMM_NO_RANK ? peer_for(group, step->to) : NULL;
    struct peer *from = step->from != UCOMM_NO_RANK ? peer_for(group, step->from) : NULL;
    if (group_has_failed(group)) {
        return;
    }
    io->to = to;
    io->sent = 0;
    io->may_send_all = false;
    io->from = from;
    io->received = 0;
    if (from != NULL && step->received.length > EAGER_BYTES) {
        consume_early(io); /* first, or the rest would queue behind it when it arrives from inside a send */
        say_ready(from);
    }
    if (io->to != NULL) {
        send_burst(io, io->to);
    }
    consume_early(io);
    check_alive(io->to);
    check_alive(io->from);
}

void step_io_begin(ucomm_group *group, uint64_t signature)
{
    struct step_io *io = &group->runner.io;
    io->signature = signature;
    io->is_active = true;
    LIST_FOR_EACH (node, &io->early_peers) {
        const struct peer *peer = CONTAINER_OF(node, struct peer, early_node);
        compare_calls(peer, earliest(peer).word);
    }
}

void step_io_stop(struct step_io *io)
{
    io->is_active = false;
    io->to = NULL;
    io->from = NULL;
}

void step_io_note_end(struct peer *peer)
{
    struct step_io *io = io_of(peer);
    if (io->to == peer || io->from == peer) {
        fault_blame_ended(peer);
    }
    if (io->borrower == peer) {
        io->borrower = NULL;
        runner_wake(peer->group);
    }
}
