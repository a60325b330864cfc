#include "message/moves.h"

#include "message/description.h"
#include "message/inflow.h"
#include "message/outflow.h"

/* Part of the wire format. Further frames of a message go as fragments. */
#define MOVES_MAX 1024
#define INDEX_SIZE 4

struct move {
    struct direct_move direct;
    struct transfer *transfer;
    size_t offset;
};

struct moves {
    unsigned count;
    unsigned ended;
    bool have_begun;
    bool awaits_seal;
    struct move items[];
};

static bool make_room(struct transfer *transfer, size_t count)
{
    transfer->extras.moves = calloc(1, sizeof(struct moves) + count * sizeof(struct move));
    return transfer->extras.moves != NULL;
}

static void add_move(struct transfer *transfer, size_t offset, size_t length,
                     void (*succeeded)(struct link_request *request))
{
    struct moves *moves = transfer->extras.moves;
    struct span span = layout_span(&transfer->layout, offset);
    moves->items[moves->count++] = (struct move){.direct = {.request.succeeded = succeeded,
                                                            .buffer = span.bytes,
                                                            .length = length,
                                                            .is_on_device = span.place->device != NULL},
                                                 .transfer = transfer,
                                                 .offset = offset};
    transfer->size -= length;
}

/* A receiver that has the sender's word also knows that the sender is ready for the rest. */
static bool needs_seal(const struct transfer *transfer)
{
    return transfer->size > 0 || direct_path_needs_seal(lane_connection(&transfer->channel->lane));
}

/* Leaves a layout of what did not move. Breaks the session without memory. */
static bool cut_out_moves(struct transfer *transfer)
{
    const struct moves *moves = transfer->extras.moves;
    struct layout rest;
    if (!layout_open(&rest, (size_t)transfer->layout.count + moves->count)) {
        transfer_break(transfer, UCOMM_E_NO_RESOURCE, "out of memory");
        return false;
    }
    size_t offset = 0;
    for (unsigned i = 0; i <= moves->count; i++) {
        size_t end = i < moves->count ? moves->items[i].offset : transfer->operation.length;
        while (offset < end) {
            struct span span = layout_span(&transfer->layout, offset);
            size_t size = smaller(span.size, end - offset);
            layout_add(&rest, span.bytes, size, *span.place);
            offset += size;
        }
        offset += i < moves->count ? moves->items[i].direct.length : 0;
    }
    layout_replace(&transfer->layout, &rest);
    return true;
}

/* Returns its transfer if it was the last. */
static struct transfer *count_end(struct link_request *request)
{
    const struct move *move = CONTAINER_OF(request, struct move, direct.request);
    struct transfer *transfer = move->transfer;
    channel_session(transfer->channel)->traffic.bytes_direct += move->direct.length;
    struct moves *moves = transfer->extras.moves;
    return ++moves->ended == moves->count ? transfer : NULL;
}

static void go_on_receiving(struct transfer *receive)
{
    const struct moves *moves = receive->extras.moves;
    if (moves->ended < moves->count || moves->awaits_seal) {
        return;
    }
    if (receive->size == 0) {
        transfer_enter(receive, TRANSFER_LANDING, NULL);
        session_count_message_in(channel_session(receive->channel), receive->operation.length);
        transfer_finish(receive, UCOMM_OK, NULL);
    } else if (cut_out_moves(receive)) {
        inflow_ask_for_fragments(receive, FRAME_RESUME);
    }
}

static void received(struct link_request *request)
{
    struct transfer *receive = count_end(request);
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
static bool consider(struct transfer *receive, size_t index, size_t offset, size_t length, struct choice *choice)
{
    struct span span = length > 0 ? layout_span(&receive->layout, offset) : (struct span){0};
    if (length == 0 || span.size < length) {
        return true;
    }
    enum direct_answer answer = direct_path_request(lane_connection(&receive->channel->lane), span.place, length);
    if (answer == DIRECT_YES) {
        store_le(choice->indices + choice->count * INDEX_SIZE, INDEX_SIZE, index);
        choice->ranges[choice->count].offset = offset;
        choice->ranges[choice->count++].length = length;
    }
    return answer != DIRECT_WAIT;
}

static bool choose(struct transfer *receive, struct choice *choice)
{
    const struct arrival *offer = receive->source;
    if ((offer->traits & OFFER_HAS_ENVELOPE) == 0) {
        return (offer->traits & OFFER_MAY_BE_DIRECT) == 0 || consider(receive, 0, 0, offer->length, choice);
    }
    struct envelope *envelope = offer->envelope;
    for (size_t i = 0, offset = 0; i < envelope->frame_count && choice->count < MOVES_MAX; i++) {
        if (description_allows_direct(envelope, i) &&
            !consider(receive, i, offset, envelope->frames[i].length, choice)) {
            return false;
        }
        offset += envelope->frames[i].length;
    }
    return true;
}

enum direct_answer moves_accept(struct transfer *receive)
{
    struct choice choice;
    choice.count = 0;
    if (!choose(receive, &choice)) {
        return DIRECT_WAIT;
    }
    if (choice.count == 0 || !make_room(receive, choice.count)) {
        return DIRECT_NO;
    }
    for (size_t i = 0; i < choice.count; i++) {
        add_move(receive, choice.ranges[i].offset, choice.ranges[i].length, received);
    }
    receive->extras.moves->awaits_seal = needs_seal(receive);
    transfer_enter(receive, TRANSFER_DIRECT, &receive->channel->receiver.direct);
    lane_note(&receive->channel->lane, (struct frame){.type = FRAME_ACCEPT_DIRECT,
                                                      .length = (uint32_t)(choice.count * INDEX_SIZE),
                                                      .word = receive->offer_id,
                                                      .payload = choice.indices});
    return DIRECT_YES;
}

struct direct_move *moves_claim(struct channel *channel, const struct move_name *name, size_t length)
{
    struct transfer *receive = transfer_find(&channel->receiver.direct, name->offer_id);
    if (receive == NULL || name->part >= receive->extras.moves->count) {
        return NULL;
    }
    struct direct_move *move = &receive->extras.moves->items[name->part].direct;
    if (move->length != length || move->request.link != NULL) {
        return NULL;
    }
    receive->extras.moves->have_begun = true;
    return move;
}

bool moves_have_begun(const struct transfer *receive)
{
    return receive->extras.moves != NULL && receive->extras.moves->have_begun;
}

bool moves_take_seal(struct channel *channel, uint64_t id)
{
    struct transfer *receive = transfer_find(&channel->receiver.direct, id);
    if (receive == NULL || !receive->extras.moves->awaits_seal) {
        return false;
    }
    receive->extras.moves->awaits_seal = false;
    go_on_receiving(receive);
    return true;
}

static void sent(struct link_request *request)
{
    struct transfer *send = count_end(request);
    if (send != NULL && needs_seal(send)) {
        channel_note(send->channel, FRAME_SEAL, send->offer_id, 0);
    }
    if (send != NULL && send->size == 0) {
        outflow_succeed(send);
    }
}

bool moves_take_acceptance(struct transfer *send, const struct frame *frame)
{
    struct connection *connection = lane_connection(&send->channel->lane);
    struct layout *layout = &send->layout;
    size_t count = frame->length / INDEX_SIZE;
    if (direct_path_link(connection) == NULL || count == 0 || count > MOVES_MAX) {
        return false;
    }
    if (!make_room(send, count)) {
        transfer_break(send, UCOMM_E_NO_RESOURCE, "out of memory");
        return true;
    }
    for (size_t i = 0, least = 0; i < count; i++) {
        size_t index = load_le(frame->payload + i * INDEX_SIZE, INDEX_SIZE);
        size_t length = index >= least && index < layout->count ? layout_piece_size(layout, index) : 0;
        if (length == 0 || !direct_path_suits(connection, &layout->pieces[index].place, length)) {
            return false;
        }
        add_move(send, layout->pieces[index].end - length, length, sent);
        least = index + 1;
    }
    transfer_enter(send, TRANSFER_DIRECT, &send->channel->sender.accepted_direct);
    return true;
}

void moves_hand_to_ucx(struct channel *channel)
{
    struct lane *lane = &channel->lane;
    while (!list_is_empty(&channel->sender.accepted_direct)) {
        struct transfer *send = transfer_at(channel->sender.accepted_direct.next);
        struct moves *moves = send->extras.moves;
        list_move(&channel->sender.direct, transfer_node(send));
        for (unsigned i = 0; i < moves->count; i++) {
            struct move_name name = {lane->session->route | lane->number, (uint16_t)i, send->offer_id};
            ucx_link_send_direct(direct_path_link(lane_connection(lane)), &name, &moves->items[i].direct);
        }
    }
}

bool moves_take_resume(struct channel *channel, uint64_t id, uint64_t granted)
{
    struct transfer *send = transfer_find(&channel->sender.direct, id);
    if (send == NULL || send->extras.moves->ended < send->extras.moves->count) {
        return false;
    }
    lane_want_write(&channel->lane);
    return !cut_out_moves(send) || outflow_start(send, granted);
}
