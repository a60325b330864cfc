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

void step_io_combine(const struct step_io *io, uint8_t *to, const uint8_t *theirs, size_t size)
{
    const struct runner *runner = CONTAINER_OF(io, struct runner, io);
    const struct step *step = &io->step;
    const uint8_t *ours = step->operand + (to - step->received.buffer);

    /* The ranks must get the same bits, however each has set its rounding, and an overflow must not trap. */
    struct float_mode program = float_mode_enter();
    runner->plan.combine(to, step->arrival_is_first ? theirs : ours, step->arrival_is_first ? ours : theirs, size);
    float_mode_leave(program);
}

static void combine_fragment(struct transfer *transfer, const uint8_t *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        struct span span = layout_span(transfer->layout, transfer->moved + done);
        size_t part = smaller(span.size, size - done);
        step_io_combine(CONTAINER_OF(transfer, struct step_io, receive.transfer), span.bytes, bytes + done, part);
        done += part;
    }
}

static void label(const struct transfer *transfer, struct wire_frame *fragment)
{
    fragment->type = transfer->moved + fragment->length == transfer->size ? GROUP_LAST : GROUP_PART;
}

static void sent(struct transfer *transfer, bool is_complete)
{
    ucomm_group *group = CONTAINER_OF(transfer, ucomm_group, runner.io.send.transfer);
    if (is_complete) {
        session_count_departure(transfer->queue->lane->session);
        group->runner.io.send.peer = NULL;
    }
}

static void received(struct transfer *transfer, bool is_complete)
{
    (void)is_complete;
    CONTAINER_OF(transfer, struct step_message, transfer)->peer = NULL;
}

static bool wraps(const struct stretch *stretch)
{
    return stretch->length > 0 && stretch->offset + stretch->length > stretch->buffer_size;
}

OFF_HOT_PATH static struct transfer *prepare(struct step_message *message, const struct stretch *stretch,
                                             const struct transfer_kind *kind, struct transfer_queue *queue)
{
    ASSERT(stretch->length == 0 || stretch->offset <= stretch->buffer_size);
    message->layout = (struct layout){.pieces = message->pieces};
    for (size_t at = 0; at < stretch->length; at = layout_size(&message->layout)) {
        struct span part = stretch_span(stretch, at);
        layout_add(&message->layout, part.bytes, part.size, (struct place){0});
    }
    transfer_init(&message->transfer, kind, queue, &message->layout, stretch->length);
    return &message->transfer;
}

OFF_HOT_PATH static void receive_fragment(struct step_io *io, const struct wire_frame *frame)
{
    static const struct transfer_kind copying = {.is_incoming = true, .done = received};
    static const struct transfer_kind combining = {.is_incoming = true, .done = received, .store = combine_fragment};
    if (transfer_is_idle(&io->receive.transfer)) {
        const struct transfer_kind *kind = io->step.operand != NULL ? &combining : &copying;
        transfer_start(prepare(&io->receive, &io->step.received, kind, &io->incoming), io->step.received.length);
    }
    transfer_fill(&io->receive.transfer, frame->payload, frame->length, &io->copy_out);
}

OFF_HOT_PATH static void consume_offer(struct peer *peer, const struct wire_frame *frame)
{
    const struct step_io *io = io_of(peer);
    uint64_t length = step_read_offered_length(frame);
    if (length != io->step.received.length) {
        report_other_length(peer, length > io->step.received.length);
    } else if (!transfer_is_idle(&io->receive.transfer) || !step_read_start(peer, frame)) {
        session_break(peer->lane.session, UCOMM_E_PROTOCOL, "the peer sent an offer that breaks the rules");
    }
}

static void consume(struct peer *peer, const struct wire_frame *frame)
{
    struct step_io *io = io_of(peer);
    const struct stretch *stretch = &io->step.received;
    bool is_first = transfer_is_idle(&io->receive.transfer);
    size_t left = stretch->length - (is_first ? 0 : io->receive.transfer.moved);
    if (frame->word != io->signature) {
        report_other_call(peer, frame->word);
    } else if (frame->type == GROUP_OFFER) {
        consume_offer(peer, frame);
    } else if (frame->type == GROUP_LAST ? frame->length != left : frame->length >= left) {
        report_other_length(peer, frame->length >= left);
    } else if (!is_first || frame->type != GROUP_LAST || wraps(stretch)) {
        receive_fragment(io, frame);
    } else {
        if (left > 0 && io->step.operand != NULL) {
            step_io_combine(io, stretch->buffer + stretch->offset, frame->payload, left);
        } else if (left > 0) {
            copy_bytes(stretch->buffer + stretch->offset, frame->payload, left);
        }
        io->receive.peer = NULL;
    }
}

static bool is_ready_for(const struct step_io *io, const struct peer *peer)
{
    return io->receive.peer == peer && !step_read_is_busy(&io->reader) && !io->awaits_seal &&
           (io->send.peer == NULL || !io->step.overwrites_sent);
}

static struct wire_frame earliest(const struct peer *peer)
{
    struct wire_frame frame;
    wire_parse(byte_queue_front(&peer->early), peer->early.size, &frame);
    return frame;
}

static void consume_early(struct step_io *io)
{
    struct peer *peer = io->receive.peer;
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

/* The READY has come before this. It is used up here only if no fragments are to follow. */
static bool take_read(struct peer *peer, bool has_read)
{
    struct step_io *io = io_of(peer);
    if (peer->offer == NULL || peer->readies == 0) {
        return false;
    }
    offer_free(peer->offer);
    peer->offer = NULL;
    if (io->send.peer == peer) {
        peer->readies -= has_read;
        io->send_stage = has_read ? SEND_OWES_SEAL : SEND_IN_FRAGMENTS;
        lane_want_write(&peer->lane);
    }
    return true;
}

static bool take_seal(struct peer *peer)
{
    struct step_io *io = io_of(peer);
    session_count_arrival(peer->lane.session);
    if (!io->awaits_seal || io->receive.peer != peer) {
        return group_has_failed(peer->group);
    }
    io->awaits_seal = false;
    io->receive.peer = NULL;
    if (step_io_is_done(io)) {
        runner_note_step_done(peer->group);
    }
    return true;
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
    } else if (frame->type == GROUP_READ) {
        return take_read(peer, frame->word != 0);
    } else if (frame->type == GROUP_SEAL) {
        return take_seal(peer);
    } else if (frame->type != GROUP_PART && frame->type != GROUP_OFFER) {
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

static void send_burst(struct step_io *io, struct peer *peer)
{
    static const struct transfer_kind kind = {.done = sent, .label = label, .has_short_fragments = true};
    struct transfer *transfer = &io->send.transfer;
    if (transfer_is_idle(transfer)) {
        prepare(&io->send, &io->step.sent, &kind, &peer->transfers)->id = io->signature;
        transfer_start(transfer, smaller(transfer->size, EAGER_BYTES));
    }
    if (transfer->granted < transfer->size && peer->readies > 0) {
        peer->readies--;
        transfer_grant(transfer, transfer->size);
    }
    transfer_queue_write(&peer->transfers, &(unsigned){BURST});
}

static void send_more(struct step_io *io, struct peer *peer)
{
    struct lane *lane = &peer->lane;
    if (io->send_stage != SEND_IN_FRAGMENTS && !lane_is_clear(lane)) {
        lane_want_write(lane);
        return;
    }
    if (io->send_stage == SEND_UNDECIDED) {
        io->send_stage = step_read_offer(peer, &io->step.sent, io->signature) ? SEND_OFFERED : SEND_IN_FRAGMENTS;
    }
    if (io->send_stage == SEND_IN_FRAGMENTS) {
        send_burst(io, peer);
    } else if (io->send_stage == SEND_OWES_SEAL && lane_send(lane, (struct wire_frame){.type = GROUP_SEAL})) {
        lane->session->traffic.bytes_direct += io->step.sent.length;
        session_count_departure(lane->session);
        io->send.peer = NULL;
    }
}

void step_io_write(struct peer *peer)
{
    struct step_io *io = io_of(peer);
    if (io->send.peer == peer) {
        send_more(io, peer);
    }
    consume_early(io);
    if (step_io_is_done(io) && peer->group->runner.stage == RUNNER_POSTED) {
        runner_note_step_done(peer->group);
    }
}

static void start_sending(struct step_io *io, struct peer *peer)
{
    const struct stretch *stretch = &io->step.sent;
    struct lane *lane = &peer->lane;
    if (lane_is_clear(lane) && !wraps(stretch) &&
        stretch->length <= smaller(EAGER_BYTES, lane->session->link->shape.fragment) &&
        lane_send(lane,
                  (struct wire_frame){.type = GROUP_LAST,
                                      .length = (uint32_t)stretch->length,
                                      .word = io->signature,
                                      .payload = stretch->length > 0 ? stretch->buffer + stretch->offset : NULL})) {
        session_count_departure(lane->session);
        io->send.peer = NULL;
        return;
    }
    io->send_stage = SEND_UNDECIDED;
    send_more(io, peer);
}

OFF_HOT_PATH static void say_ready(struct peer *peer)
{
    const struct wire_frame ready = {.type = GROUP_READY};
    if (!lane_is_clear(&peer->lane) || !lane_send(&peer->lane, ready)) {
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
    io->send.peer = to;
    io->receive.peer = from;
    if (from != NULL && step->received.length > EAGER_BYTES) {
        say_ready(from);
    }
    if (to != NULL) {
        start_sending(io, to);
    }
    consume_early(io);
    check_alive(io->send.peer);
    check_alive(io->receive.peer);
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
    io->send.peer = NULL;
    transfer_abort(&io->send.transfer);
    transfer_abort(&io->receive.transfer);
    io->receive.peer = NULL;
    io->awaits_seal = false;
    step_read_halt(&io->reader);
}

void step_io_note_end(struct peer *peer)
{
    struct step_io *io = io_of(peer);
    transfer_queue_end(&peer->transfers);
    if (io->send.peer == peer || io->receive.peer == peer) {
        fault_blame_ended(peer);
    }
}

void step_io_init(struct step_io *io)
{
    list_init(&io->early_peers);
    transfer_queue_init(&io->incoming, NULL, NULL);
    io->copy_out = (struct copy_choice){0};
}
