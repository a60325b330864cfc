#include "connection/close_handshake.h"

#include "base/assertion.h"

#define SERIAL_SIZE 8

void close_handshake_take(struct close_handshake *handshake, const struct wire_frame *frame)
{
    ASSERT(frame->type >= WIRE_CLOSE && frame->type <= WIRE_RESET);
    if (handshake->state == CLOSE_NOT_BEGUN) {
        handshake->state = CLOSE_BY_PEER;
    }
    handshake->frames_received |= (uint16_t)(1U << frame->type);
    if (frame->type == WIRE_CLOSE) {
        handshake->peer_answered = frame->word;
        handshake->peer_last_handled = frame->length == SERIAL_SIZE ? load_le(frame->payload, SERIAL_SIZE) : UINT64_MAX;
    } else if (frame->type == WIRE_FIN) {
        handshake->peer_sent = frame->word;
    } else if (frame->type == WIRE_FIN_ACK) {
        handshake->confirmed = frame->word;
    } else {
        handshake->sent_before_reset = frame->word;
    }
}

static void send_once(struct close_handshake *handshake, struct wire_socket *socket, uint16_t route, uint8_t type,
                      uint64_t count)
{
    if (!close_handshake_has_sent(handshake, type)) {
        handshake->frames_sent |= (uint16_t)(1U << type);
        uint8_t serial[SERIAL_SIZE];
        store_le(serial, SERIAL_SIZE, handshake->last_handled);
        wire_socket_send(socket,
                         &(struct wire_frame){type, route, type == WIRE_CLOSE ? SERIAL_SIZE : 0, count, serial});
    }
}

static bool has_all_messages(const struct close_handshake *handshake)
{
    return close_handshake_has_received(handshake, WIRE_FIN) && handshake->arrived >= handshake->peer_sent;
}

void close_handshake_advance(struct close_handshake *handshake, struct wire_socket *socket, uint16_t route)
{
    if (handshake->state == CLOSE_BY_US) {
        send_once(handshake, socket, route, WIRE_CLOSE, handshake->answered);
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
        send_once(handshake, socket, route, WIRE_CLOSE, handshake->answered);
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
