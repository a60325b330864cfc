#include "connection/close_handshake.h"

#include "base/assertion.h"

#define COUNT_SIZE 8

static void take_close(struct close_handshake *handshake, const struct wire_frame *frame)
{
    handshake->peer_last_handled = frame->word;
    for (size_t lane = 0; lane < smaller(frame->length / COUNT_SIZE, ANSWERING_LANES); lane++) {
        handshake->peer_answered[lane] = load_le(frame->payload + lane * COUNT_SIZE, COUNT_SIZE);
    }
}

void close_handshake_take(struct close_handshake *handshake, const struct wire_frame *frame)
{
    ASSERT(frame->type >= WIRE_CLOSE && frame->type <= WIRE_RESET);
    if (handshake->state == CLOSE_NOT_BEGUN) {
        handshake->state = CLOSE_BY_PEER;
    }
    handshake->frames_received |= (uint16_t)(1U << frame->type);
    handshake->takes_no_sends |= frame->type == WIRE_CLOSE || frame->type == WIRE_FIN;
    if (frame->type == WIRE_CLOSE) {
        take_close(handshake, frame);
    } else if (frame->type == WIRE_FIN) {
        handshake->peer_sent = frame->word;
    } else if (frame->type == WIRE_FIN_ACK) {
        handshake->confirmed = frame->word;
    } else {
        handshake->sent_before_reset = frame->word;
    }
}

static void send_once(struct close_handshake *handshake, struct wire_socket *socket, uint16_t route, uint8_t type,
                      uint64_t word)
{
    if (close_handshake_has_sent(handshake, type)) {
        return;
    }
    handshake->frames_sent |= (uint16_t)(1U << type);
    uint8_t counts[ANSWERING_LANES * COUNT_SIZE];
    for (size_t lane = 0; lane < ANSWERING_LANES; lane++) {
        store_le(counts + lane * COUNT_SIZE, COUNT_SIZE, handshake->answered[lane]);
    }
    wire_socket_send(socket, &(struct wire_frame){type, route, type == WIRE_CLOSE ? sizeof counts : 0, word, counts});
}

static bool has_all_messages(const struct close_handshake *handshake)
{
    return close_handshake_has_received(handshake, WIRE_FIN) && handshake->arrived >= handshake->peer_sent;
}

void close_handshake_advance(struct close_handshake *handshake, struct wire_socket *socket, uint16_t route)
{
    if (handshake->state == CLOSE_BY_US) {
        send_once(handshake, socket, route, WIRE_CLOSE, handshake->last_handled);
    }
    if (handshake->state != CLOSE_NOT_BEGUN && handshake->sends_pending == 0) {
        send_once(handshake, socket, route, WIRE_FIN, handshake->sent);
    }
    if (has_all_messages(handshake)) {
        send_once(handshake, socket, route, WIRE_FIN_ACK, handshake->arrived);
    }
}

void close_handshake_cut_short(struct close_handshake *handshake, struct wire_socket *socket, uint16_t route)
{
    if (handshake->sends_pending == 0) {
        send_once(handshake, socket, route, WIRE_CLOSE, handshake->last_handled);
        send_once(handshake, socket, route, WIRE_FIN, handshake->sent);
        send_once(handshake, socket, route, WIRE_FIN_ACK, handshake->arrived);
    }
}

/* A FIN alone is only the answer of the peer's library to our own close. A send that is still pending is one whose
 * payload the peer asked for and then abandoned. */
bool close_handshake_excuses_peer(const struct close_handshake *handshake)
{
    return has_all_messages(handshake) && handshake->sends_pending == 0 &&
           (close_handshake_has_received(handshake, WIRE_CLOSE) ||
            close_handshake_has_received(handshake, WIRE_FIN_ACK));
}
