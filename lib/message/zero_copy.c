#include "message/zero_copy.h"

#include "message/envelope_codec.h"
#include "message/inflow.h"
#include "message/outflow.h"

/* Part of the wire format. Further frames of a message go as fragments. */
#define MOVES_MAX 1024
#define INDEX_SIZE 4

struct move {
    struct zero_copy_part direct;
    struct message_op *op;
    size_t offset;
};

struct moves {
    unsigned count;
    unsigned ended;
    bool have_begun;
    bool awaits_seal;
    struct move items[];
};

static bool make_room(struct message_op *op, size_t count)
{
    op->extras.moves = calloc(1, sizeof(struct moves) + count * sizeof(struct move));
    return op->extras.moves != NULL;
}

static void add_move(struct message_op *op, size_t offset, size_t length,
                     void (*succeeded)(struct link_request *request))
{
    struct moves *moves = op->extras.moves;
    struct span span = layout_span(&op->layout, offset);
    moves->items[moves->count++] = (struct move){.direct = {.request.succeeded = succeeded,
                                                            .buffer = span.bytes,
                                                            .length = length,
                                                            .is_on_device = span.place->device != NULL},
                                                 .op = op,
                                                 .offset = offset};
    op->size -= length;
}

/* A receiver that has the sender's word also knows that the sender is ready for the rest. */
static bool needs_seal(const struct message_op *op)
{
    return op->size > 0 || zero_copy_path_needs_seal(lane_connection(&op->channel->lane));
}

/* Leaves a layout of what did not move. Breaks the session without memory. */
static bool cut_out_moves(struct message_op *op)
{
    const struct moves *moves = op->extras.moves;
    struct layout rest;
    if (!layout_open(&rest, (size_t)op->layout.count + moves->count)) {
        message_op_break(op, UCOMM_E_NO_RESOURCE, "out of memory");
        return false;
    }
    size_t offset = 0;
    for (unsigned i = 0; i <= moves->count; i++) {
        size_t end = i < moves->count ? moves->items[i].offset : op->operation.length;
        while (offset < end) {
            struct span span = layout_span(&op->layout, offset);
            size_t size = smaller(span.size, end - offset);
            layout_add(&rest, span.bytes, size, *span.place);
            offset += size;
        }
        offset += i < moves->count ? moves->items[i].direct.length : 0;
    }
    layout_replace(&op->layout, &rest);
    return true;
}

/* Returns its transfer if it was the last. */
static struct message_op *count_end(struct link_request *request)
{
    const struct move *move = CONTAINER_OF(request, struct move, direct.request);
    struct message_op *op = move->op;
    channel_session(op->channel)->traffic.bytes_direct += move->direct.length;
    struct moves *moves = op->extras.moves;
    return ++moves->ended == moves->count ? op : NULL;
}

static void go_on_receiving(struct message_op *receive)
{
    const struct moves *moves = receive->extras.moves;
    if (moves->ended < moves->count || moves->awaits_seal) {
        return;
    }
    if (receive->size == 0) {
        message_op_enter(receive, MESSAGE_LANDING, NULL);
        session_count_message_in(channel_session(receive->channel), receive->operation.length);
        message_op_finish(receive, UCOMM_OK, NULL);
    } else if (cut_out_moves(receive)) {
        inflow_ask_for_fragments(receive, WIRE_RESUME);
    }
}

static void received(struct link_request *request)
{
    struct message_op *receive = count_end(request);
    if (receive != NULL) {
        go_on_receiving(receive);
    }
}

struct choice {
    size_t count;
    uint8_t indices[MOVES_MAX * INDEX_SIZE];
    struct {
        size_t offset;
        size_t length;
    } ranges[MOVES_MAX];
};

/* Returns false if it cannot be told yet. */
static bool consider(struct message_op *receive, size_t index, size_t offset, size_t length, struct choice *choice)
{
    struct span span = length > 0 ? layout_span(&receive->layout, offset) : (struct span){0};
    if (length == 0 || span.size < length) {
        return true;
    }
    enum zero_copy_answer answer = zero_copy_path_request(lane_connection(&receive->channel->lane), span.place, length);
    if (answer == ZERO_COPY_YES) {
        store_le(choice->indices + choice->count * INDEX_SIZE, INDEX_SIZE, index);
        choice->ranges[choice->count].offset = offset;
        choice->ranges[choice->count++].length = length;
    }
    return answer != ZERO_COPY_WAIT;
}

static bool choose(struct message_op *receive, struct choice *choice)
{
    const struct unexpected_message *rendezvous = receive->source;
    if ((rendezvous->traits & RTS_HAS_ENVELOPE) == 0) {
        return (rendezvous->traits & RTS_MAY_BE_ZERO_COPY) == 0 || consider(receive, 0, 0, rendezvous->length, choice);
    }
    struct envelope *envelope = rendezvous->envelope;
    for (size_t i = 0, offset = 0; i < envelope->frame_count && choice->count < MOVES_MAX; i++) {
        if (envelope_allows_zero_copy(envelope, i) &&
            !consider(receive, i, offset, envelope->frames[i].length, choice)) {
            return false;
        }
        offset += envelope->frames[i].length;
    }
    return true;
}

enum zero_copy_answer zero_copy_accept(struct message_op *receive)
{
    struct choice choice;
    choice.count = 0;
    if (!choose(receive, &choice)) {
        return ZERO_COPY_WAIT;
    }
    if (choice.count == 0 || !make_room(receive, choice.count)) {
        return ZERO_COPY_NO;
    }
    for (size_t i = 0; i < choice.count; i++) {
        add_move(receive, choice.ranges[i].offset, choice.ranges[i].length, received);
    }
    receive->extras.moves->awaits_seal = needs_seal(receive);
    message_op_enter(receive, MESSAGE_DIRECT, &receive->channel->receiver.direct);
    lane_queue_control(&receive->channel->lane, (struct wire_frame){.type = WIRE_CTS_ZERO_COPY,
                                                                    .length = (uint32_t)(choice.count * INDEX_SIZE),
                                                                    .word = receive->send_id,
                                                                    .payload = choice.indices});
    return ZERO_COPY_YES;
}

struct zero_copy_part *zero_copy_claim(struct channel *channel, const struct zero_copy_name *name, size_t length)
{
    struct message_op *receive = message_op_find(&channel->receiver.direct, name->send_id);
    if (receive == NULL || name->part >= receive->extras.moves->count) {
        return NULL;
    }
    struct zero_copy_part *move = &receive->extras.moves->items[name->part].direct;
    if (move->length != length || move->request.link != NULL) {
        return NULL;
    }
    receive->extras.moves->have_begun = true;
    return move;
}

bool zero_copy_have_begun(const struct message_op *receive)
{
    return receive->extras.moves != NULL && receive->extras.moves->have_begun;
}

bool zero_copy_take_seal(struct channel *channel, uint64_t id)
{
    struct message_op *receive = message_op_find(&channel->receiver.direct, id);
    if (receive == NULL || !receive->extras.moves->awaits_seal) {
        return false;
    }
    receive->extras.moves->awaits_seal = false;
    go_on_receiving(receive);
    return true;
}

static void sent(struct link_request *request)
{
    struct message_op *send = count_end(request);
    if (send != NULL && needs_seal(send)) {
        channel_queue_control(send->channel, WIRE_SEAL, send->send_id, 0);
    }
    if (send != NULL && send->size == 0) {
        outflow_succeed(send);
    }
}

bool zero_copy_take_acceptance(struct message_op *send, const struct wire_frame *frame)
{
    struct connection *connection = lane_connection(&send->channel->lane);
    struct layout *layout = &send->layout;
    size_t count = frame->length / INDEX_SIZE;
    if (zero_copy_path_link(connection) == NULL || count == 0 || count > MOVES_MAX) {
        return false;
    }
    if (!make_room(send, count)) {
        message_op_break(send, UCOMM_E_NO_RESOURCE, "out of memory");
        return true;
    }
    for (size_t i = 0, least = 0; i < count; i++) {
        size_t index = load_le(frame->payload + i * INDEX_SIZE, INDEX_SIZE);
        size_t length = index >= least && index < layout->count ? layout_piece_size(layout, index) : 0;
        if (length == 0 || !zero_copy_path_suits(connection, &layout->pieces[index].place, length)) {
            return false;
        }
        add_move(send, layout->pieces[index].end - length, length, sent);
        least = index + 1;
    }
    message_op_enter(send, MESSAGE_DIRECT, &send->channel->sender.accepted_direct);
    return true;
}

void zero_copy_hand_to_ucx(struct channel *channel)
{
    struct lane *lane = &channel->lane;
    while (!list_is_empty(&channel->sender.accepted_direct)) {
        struct message_op *send = message_op_at(channel->sender.accepted_direct.next);
        struct moves *moves = send->extras.moves;
        list_move(&channel->sender.direct, message_op_node(send));
        for (unsigned i = 0; i < moves->count; i++) {
            struct zero_copy_name name = {lane->session->route | lane->number, (uint16_t)i, send->send_id};
            link_send_zero_copy(zero_copy_path_link(lane_connection(lane)), &name, &moves->items[i].direct);
        }
    }
}

bool zero_copy_take_resume(struct channel *channel, uint64_t id, uint64_t granted)
{
    struct message_op *send = message_op_find(&channel->sender.direct, id);
    if (send == NULL || send->extras.moves->ended < send->extras.moves->count) {
        return false;
    }
    lane_want_write(&channel->lane);
    return !cut_out_moves(send) || outflow_start(send, granted);
}
