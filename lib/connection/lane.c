#include "connection/lane.h"

#include "base/assertion.h"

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

OFF_HOT_PATH void lane_queue_control(struct lane *lane, struct wire_frame frame)
{
    if (session_is_failing(lane->session)) {
        return;
    }
    uint8_t *room = byte_queue_reserve(&lane->control_queue, WIRE_HEADER_SIZE + frame.length);
    if (room == NULL) {
        session_run_out_of_memory(lane->session);
        return;
    }
    lane->control_queue.size += wire_write(room, &frame);
    lane_want_write(lane);
}

bool lane_write_control(struct lane *lane)
{
    while (lane->control_queue.size > 0 && !session_is_failing(lane->session)) {
        struct wire_frame frame = {0};
        size_t size = wire_parse(byte_queue_front(&lane->control_queue), lane->control_queue.size, &frame);
        if (!lane_send(lane, frame)) {
            return false;
        }
        byte_queue_pop(&lane->control_queue, size);
        lane->control_written += size;
    }
    return !session_is_failing(lane->session);
}

void lane_write(struct lane *lane)
{
    ASSERT(link_has_room(lane->session->link));
    if (lane_write_control(lane)) {
        lane->kind->write(lane);
    }
}

void lane_flush(struct lane *lane)
{
    ASSERT(!engine_is_polling(&lane->session->worker->engine));
    if (lane->session->link != NULL && link_has_room(lane->session->link)) {
        lane_write(lane);
    }
}
