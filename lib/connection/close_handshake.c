#include "connection/close_handshake.h"

void close_handshake_take(struct close_handshake *close_handshake, const struct wire_frame *frame)
{
    close_handshake->has_begun = true;
    if (frame->type == WIRE_CLOSE) {
        close_handshake->has_close = true;
        close_handshake->peer_answered = frame->word;
    } else if (frame->type == WIRE_FIN) {
        close_handshake->has_fin = true;
        close_handshake->peer_sent = frame->word;
    } else {
        close_handshake->has_fin_ack = true;
        close_handshake->confirmed = frame->word;
    }
}

static void say_once(bool *said, struct wire_socket *socket, struct wire_frame frame)
{
    if (!*said) {
        *said = true;
        wire_socket_send(socket, &frame);
    }
}

static void say(struct close_handshake *close_handshake, struct wire_socket *socket, uint16_t route, uint8_t type)
{
    if (type == WIRE_CLOSE) {
        say_once(&close_handshake->said_close, socket,
                 (struct wire_frame){.type = type, .route = route, .word = close_handshake->answered});
    } else if (type == WIRE_FIN) {
        say_once(&close_handshake->said_fin, socket,
                 (struct wire_frame){.type = type, .route = route, .word = close_handshake->sent});
    } else {
        say_once(&close_handshake->said_fin_ack, socket,
                 (struct wire_frame){.type = type, .route = route, .word = close_handshake->arrived});
    }
}

void close_handshake_advance(struct close_handshake *close_handshake, struct wire_socket *socket, uint16_t route)
{
    if (close_handshake->is_ours) {
        say(close_handshake, socket, route, WIRE_CLOSE);
    }
    if (close_handshake->has_begun && close_handshake->sends_pending == 0) {
        say(close_handshake, socket, route, WIRE_FIN);
    }
    if (close_handshake_has_everything(close_handshake)) {
        say(close_handshake, socket, route, WIRE_FIN_ACK);
    }
}

void close_handshake_cut_short(struct close_handshake *close_handshake, struct wire_socket *socket, uint16_t route)
{
    if (close_handshake->sends_pending == 0) {
        say(close_handshake, socket, route, WIRE_CLOSE);
        say(close_handshake, socket, route, WIRE_FIN);
        say(close_handshake, socket, route, WIRE_FIN_ACK);
    }
}
