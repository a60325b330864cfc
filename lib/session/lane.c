#include "session/lane.h"

void lane_init(struct lane *lane, const struct lane_kind *kind, struct session *session, enum lane_number number)
{
    *lane = (struct lane){.kind = kind, .session = session, .number = (uint16_t)number};
    list_init(&lane->turn);
    session->lanes[number] = lane;
}

uint8_t *lane_scratch(struct lane *lane)
{
    uint8_t *scratch = link_scratch(lane->session->link);
    if (scratch == NULL) {
        lane_want_write(lane);
    }
    return scratch;
}

enum link_outcome lane_send_copy(struct lane *lane, struct frame frame)
{
    if (frame.length > LINK_TINY_PAYLOAD) {
        uint8_t *scratch = lane_scratch(lane);
        if (scratch == NULL) {
            return LINK_FULL;
        }
        frame.payload = memcpy(scratch, frame.payload, frame.length);
    }
    return lane_send(lane, frame);
}

OFF_HOT_PATH void lane_note(struct lane *lane, struct frame frame)
{
    if (session_is_doomed(lane->session)) {
        return;
    }
    uint8_t *room = byte_queue_reserve(&lane->notes, FRAME_HEADER_SIZE + frame.length);
    if (room == NULL) {
        session_run_out_of_memory(lane->session);
        return;
    }
    lane->notes.size += frame_write(room, &frame);
    lane_want_write(lane);
}

bool lane_write_notes(struct lane *lane)
{
    while (lane->notes.size > 0 && !session_is_doomed(lane->session)) {
        struct frame frame = {0};
        size_t size = frame_parse(byte_queue_front(&lane->notes), lane->notes.size, &frame);
        /* Frames that arrive during the send can add notes, and so move this one. */
        uint8_t tiny[LINK_TINY_PAYLOAD];
        if (frame.length <= sizeof tiny) {
            copy_bytes(tiny, frame.payload, frame.length);
            frame.payload = tiny;
        }
        if (lane_send_copy(lane, frame) == LINK_FULL) {
            return false;
        }
        byte_queue_pop(&lane->notes, size);
    }
    return !session_is_doomed(lane->session);
}

void lane_write(struct lane *lane)
{
    if (lane_write_notes(lane)) {
        lane->kind->write(lane);
    }
}

void lane_flush(struct lane *lane)
{
    if (lane->session->link != NULL && link_has_room(lane->session->link)) {
        lane_write(lane);
    }
}
