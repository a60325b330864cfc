#include "packet_peer.h"

#include <ucp/api/ucp.h>

#define HEADER_SIZE 16

// What has not been heard of each. A header that came apart is joined to its data.
static bytes packets[2 * WINDOW];
static size_t packets_come, packets_heard;

const setup *shared_memory_setup(void)
{
    static const setup spinning = {.endpoint.links = UCOMM_LINK_SHARED_MEMORY, .spin_us = UCOMM_SPIN_FOREVER};
    return &spinning;
}

static ucs_status_t keep_packet(void *arg, const void *header, size_t header_length, void *data, size_t length,
                                const ucp_am_recv_param_t *details)
{
    (void)arg, (void)details;
    assert_true(header_length == 0 || header_length == HEADER_SIZE);
    if (packets_come < COUNT(packets)) {
        bytes packet = {scratch_allocate(header_length + length), header_length + length};
        memcpy(packet.data, header_length > 0 ? header : "", header_length);
        memcpy(packet.data + header_length, data, length);
        packets[packets_come++] = packet;
    }
    return UCS_OK;
}

void take_over_link(pair *p)
{
    forget_notes();
    packets_come = packets_heard = 0;
    const ucp_am_handler_param_t handler = {
        .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB, .id = 0, .cb = keep_packet};
    assert_int_equal(ucp_worker_set_am_recv_handler(ucomm_endpoint_ucp_worker(p->far), &handler), UCS_OK);
}

void say_packet(pair *p, bytes header, bytes data)
{
    const ucp_request_param_t eager = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS, .flags = UCP_AM_SEND_FLAG_EAGER};
    assert_null(
        ucp_am_send_nbx(ucomm_endpoint_ucp_ep(p->far), 0, header.data, header.length, data.data, data.length, &eager));
}

void say_on_link(pair *p, const char *record_name)
{
    say_packet(p, (bytes){0}, record_bytes(record_name));
}

bytes hear_on_link(pair *p, const char *record_name)
{
    for (double deadline = now_ms() + PATIENCE_MS; packets_come == packets_heard; loop_run_for(&p->loop, 1)) {
        if (now_ms() > deadline) {
            fail_at(HERE, "the library does not say %s", record_name);
        }
    }
    bytes *packet = &packets[packets_heard];
    assert_true(packet->length >= HEADER_SIZE);
    bytes frame = {packet->data, HEADER_SIZE + (packet->data[4] | (size_t)packet->data[5] << 8)};
    assert_true(frame.length <= packet->length);
    *packet = (bytes){packet->data + frame.length, packet->length - frame.length};
    packets_heard += packet->length == 0;
    note("slots", frame.data + 1, 1);
    frame.data[1] = 0;
    assert_record(record_name, frame);
    return frame;
}

size_t packet_count(void)
{
    return packets_come;
}
