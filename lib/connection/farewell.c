#include "connection/farewell.h"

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

static void say_once(bool *said, struct frame_socket *socket, enum frame_type type, uint64_t word)
{
    if (!*said) {
        *said = true;
        frame_socket_signal(socket, type, word);
    }
}

void farewell_advance(struct farewell *farewell, struct frame_socket *socket)
{
    if (farewell->is_ours) {
        say_once(&farewell->said_notice, socket, FRAME_NOTICE, farewell->answered);
    }
    if (farewell->has_begun && farewell->sends_pending == 0) {
        say_once(&farewell->said_goodbye, socket, FRAME_GOODBYE, farewell->sent);
    }
    if (farewell_has_everything(farewell)) {
        say_once(&farewell->said_receipt, socket, FRAME_RECEIPT, farewell->arrived);
    }
    /* The peer may now close at any moment, and a byte that it had not read would turn that into a reset. */
    if (farewell->said_goodbye && farewell->said_receipt) {
        socket->is_silenced = true;
    }
}

void farewell_cut_short(struct farewell *farewell, struct frame_socket *socket)
{
    if (farewell->sends_pending == 0) {
        say_once(&farewell->said_notice, socket, FRAME_NOTICE, farewell->answered);
        say_once(&farewell->said_goodbye, socket, FRAME_GOODBYE, farewell->sent);
        say_once(&farewell->said_receipt, socket, FRAME_RECEIPT, farewell->arrived);
    }
}
