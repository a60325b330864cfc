#include "session/farewell.h"

void farewell_take(struct farewell *farewell, const struct frame *frame)
{
    farewell->has_begun = true;
    if (frame->type == FRAME_NOTICE) {
        farewell->has_notice = true;
        farewell->peer_answered = frame->word;
    } else if (frame->type == FRAME_GOODBYE) {
        farewell->has_goodbye = true;
        farewell->peer_sent = frame->word;
    } else {
        farewell->has_receipt = true;
        farewell->confirmed = frame->word;
    }
}

static void say_once(bool *said, struct frame_socket *socket, struct frame frame)
{
    if (!*said) {
        *said = true;
        frame_socket_send(socket, &frame);
    }
}

static void say(struct farewell *farewell, struct frame_socket *socket, uint16_t route, uint8_t type)
{
    if (type == FRAME_NOTICE) {
        say_once(&farewell->said_notice, socket,
                 (struct frame){.type = type, .route = route, .word = farewell->answered});
    } else if (type == FRAME_GOODBYE) {
        say_once(&farewell->said_goodbye, socket, (struct frame){.type = type, .route = route, .word = farewell->sent});
    } else {
        say_once(&farewell->said_receipt, socket,
                 (struct frame){.type = type, .route = route, .word = farewell->arrived});
    }
}

void farewell_advance(struct farewell *farewell, struct frame_socket *socket, uint16_t route)
{
    if (farewell->is_ours) {
        say(farewell, socket, route, FRAME_NOTICE);
    }
    if (farewell->has_begun && farewell->sends_pending == 0) {
        say(farewell, socket, route, FRAME_GOODBYE);
    }
    if (farewell_has_everything(farewell)) {
        say(farewell, socket, route, FRAME_RECEIPT);
    }
}

void farewell_cut_short(struct farewell *farewell, struct frame_socket *socket, uint16_t route)
{
    if (farewell->sends_pending == 0) {
        say(farewell, socket, route, FRAME_NOTICE);
        say(farewell, socket, route, FRAME_GOODBYE);
        say(farewell, socket, route, FRAME_RECEIPT);
    }
}
