#include "ring_peer.h"

#include "recorded_peer.h"
#include "support/settings.h"

#include <endian.h>
#include <poll.h>
#include <sys/un.h>
#include <ucp/api/ucp.h>

// In the frames of the hello and of LINK_ADDRESS.
enum {
    AT_LINKS = HEADER_SIZE + 5,
    AT_PID = HEADER_SIZE + 24,
    AT_PORT = HEADER_SIZE + 28,
    AT_RING = HEADER_SIZE + 16
};

static struct ring_peer {
    pair worker;
    int sockets[3];
    uint8_t *in;
    uint8_t *out;
    uint32_t sent;
    uint32_t taken;
    bytes unheard; // Of the last packet that was taken.
    size_t doorbells;
} peer;

static bytes hear_while_both_run(pair *p, wire w)
{
    double deadline = now_ms() + PATIENCE_MS;
    while (poll(&(struct pollfd){.fd = w.fd, .events = POLLIN}, 1, 0) == 0) {
        assert_true(now_ms() < deadline);
        assert_ok(ucomm_worker_progress(p->loop.worker));
        assert_ok(ucomm_worker_progress(peer.worker.loop.worker));
    }
    return hear_anything(w);
}

// With the other's port in each hello, neither side sees the relay. Without the memfd link, neither moves past it.
static void relay_hellos(pair *p, wire client, wire listener, unsigned flags)
{
    bytes hello = hear_while_both_run(p, client);
    const uint8_t *clients_port = scratch_copy(hello.data + AT_PORT, 2);
    memcpy(hello.data + AT_PORT, noted("port"), 2);
    hello.data[AT_LINKS] = UCOMM_LINK_SHARED_MEMORY;
    say_bytes(listener, hello);
    hello = hear_while_both_run(p, listener);
    memcpy(hello.data + AT_PORT, clients_port, 2);
    hello.data[AT_LINKS] = UCOMM_LINK_SHARED_MEMORY;
    hello.data[AT_PID] ^= (flags & PEER_SEEMS_ANOTHER_PROCESS) != 0;
    say_bytes(client, hello);
}

// Both rings are in this process, and so at the addresses that their readers give.
static void relay_set_up(pair *p, wire client, wire listener)
{
    for (int step = 0; step < 3; step++) {
        bytes from_client = hear_while_both_run(p, client);
        bytes from_listener = hear_while_both_run(p, listener);
        if (step == 0) {
            assert_record("shm_address", from_client);
            memcpy((void *)&peer.out, from_client.data + AT_RING, sizeof peer.out);
            memcpy((void *)&peer.in, from_listener.data + AT_RING, sizeof peer.in);
        }
        say_bytes(client, from_listener);
        say_bytes(listener, from_client);
    }
}

static ucs_status_t count_doorbell(void *arg, const void *header, size_t header_length, void *data, size_t length,
                                   const ucp_am_recv_param_t *details)
{
    (void)arg, (void)header, (void)data, (void)details;
    peer.doorbells += header_length == 0 && length == 0;
    return UCS_OK;
}

void ring_peer_open(pair *p, unsigned flags)
{
    setup shared = {.endpoint.links = UCOMM_LINK_SHARED_MEMORY, .spin_us = UCOMM_SPIN_FOREVER};
    peer = (struct ring_peer){0};
    pair_listen(&peer.worker, &shared);
    shared.spin_us = (flags & LIBRARY_SLEEPS) != 0 ? UCOMM_SPIN_NONE : UCOMM_SPIN_FOREVER;
    pair_prepare(p, &shared);

    plain_port port = plain_listen();
    outcome connected;
    p->near = start_connect(p, port.address, NULL, &connected);
    wire client = wire_accept(p, port.fd);
    wire listener = wire_dial(&peer.worker, ucomm_listener_port(peer.worker.listener));
    memcpy(peer.sockets, (int[]){port.fd, client.fd, listener.fd}, sizeof peer.sockets);
    relay_hellos(p, client, listener, flags);
    relay_set_up(p, client, listener);
    await_count(&peer.worker.loop, &peer.worker.accepted.count, 1);
    await(&p->loop, &connected, UCOMM_OK);
    assert_int_equal(ring_load(peer.out, RING_AT_SLOTS), 0); // The real worker has sent nothing.

    forget_notes();
    const ucp_am_handler_param_t handler = {
        .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB, .id = 0, .cb = count_doorbell};
    assert_int_equal(ucp_worker_set_am_recv_handler(ucomm_endpoint_ucp_worker(peer.worker.accepted.last), &handler),
                     UCS_OK);
}

void ring_peer_close(pair *p)
{
    pair_close(p);
    pair_close(&peer.worker);
    for (size_t i = 0; i < COUNT(peer.sockets); i++) {
        close(peer.sockets[i]);
    }
}

uint8_t *ring_read_by_library(void)
{
    return peer.out;
}

uint8_t *ring_read_by_peer(void)
{
    return peer.in;
}

// The library runs on this thread, so nothing here needs to be atomic.
uint32_t ring_load(const uint8_t *ring, size_t at)
{
    uint32_t value;
    memcpy(&value, ring + at, sizeof value);
    return le32toh(value);
}

void ring_store(uint8_t *ring, size_t at, uint32_t value)
{
    memcpy(ring + at, &(uint32_t){htole32(value)}, sizeof value);
}

static uint8_t *slot_of(uint8_t *ring, uint32_t packets_before)
{
    return ring + RING_AT_SLOTS + (size_t)(packets_before % RING_SLOTS) * SLOT_SIZE;
}

static uint8_t *rest_of(uint8_t *ring, uint8_t *slot, size_t rest_size, size_t segment)
{
    assert_true(rest_size <= SEGMENT_REST_MAX);
    return rest_size <= SLOT_REST_MAX ? slot + SLOT_AT_REST : ring + RING_AT_SEGMENTS + segment * SEGMENT_SIZE;
}

void wake_library_if(uint32_t sleep)
{
    if (ring_load(peer.out, RING_AT_SLEEP) >= sleep) {
        ring_store(peer.out, RING_AT_SLEEP, AWAKE);
        const ucp_request_param_t eager = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS, .flags = UCP_AM_SEND_FLAG_EAGER};
        assert_null(ucp_am_send_nbx(ucomm_endpoint_ucp_ep(peer.worker.accepted.last), 0, NULL, 0, NULL, 0, &eager));
    }
}

size_t count_doorbells(void)
{
    for (int polls = 0; polls < 16; polls++) {
        ucp_worker_progress(ucomm_endpoint_ucp_worker(peer.worker.accepted.last));
    }
    return peer.doorbells;
}

uint64_t next_slot_word(size_t rest_size, size_t segment)
{
    return (peer.sent + 1) | (uint64_t)rest_size << 32 | (uint64_t)segment << 48;
}

void say_slot(pair *p, uint64_t word, bytes packet)
{
    await_true(&p->loop, peer.sent - ring_load(peer.out, RING_AT_TAKEN) < RING_SLOTS);
    uint8_t *slot = slot_of(peer.out, peer.sent++);
    size_t rest_size = packet.length - HEADER_SIZE;
    memcpy(slot + SLOT_AT_HEADER, packet.data, HEADER_SIZE);
    memcpy(rest_of(peer.out, slot, rest_size, (word >> 48) % RING_SLOTS), packet.data + HEADER_SIZE, rest_size);
    memcpy(slot, &(uint64_t){htole64(word)}, sizeof word);
    wake_library_if(AWAITS_PACKET);
}

void say_packet(pair *p, bytes packet)
{
    size_t rest_size = packet.length - HEADER_SIZE;
    say_slot(p, next_slot_word(rest_size, rest_size > SLOT_REST_MAX ? peer.sent % RING_SLOTS : 0), packet);
}

void say_on_link(pair *p, const char *record_name)
{
    say_packet(p, record_bytes(record_name));
}

size_t count_unheard_packets(void)
{
    uint32_t count = 0;
    while (count < RING_SLOTS && ring_load(slot_of(peer.in, peer.taken + count), 0) == peer.taken + count + 1) {
        count++;
    }
    return count;
}

static bytes take_packet(void)
{
    uint8_t *slot = slot_of(peer.in, peer.taken);
    size_t rest_size = ring_load(slot, 4) & 0xffff;
    size_t segment = ring_load(slot, 4) >> 16;
    assert_true(segment < RING_SLOTS);
    bytes packet = {scratch_allocate(RECORD_MAX + rest_size), HEADER_SIZE + rest_size};
    memcpy(packet.data, slot + SLOT_AT_HEADER, HEADER_SIZE);
    memcpy(packet.data + HEADER_SIZE, rest_of(peer.in, slot, rest_size, segment), rest_size);
    ring_store(peer.in, RING_AT_TAKEN, ++peer.taken);
    return packet;
}

bytes hear_any_frame(pair *p)
{
    if (peer.unheard.length == 0) {
        await_true(&p->loop, count_unheard_packets() > 0);
        peer.unheard = take_packet();
    }
    assert_true(peer.unheard.length >= HEADER_SIZE);
    bytes frame = {peer.unheard.data, HEADER_SIZE + ring_load(peer.unheard.data, 4)};
    assert_true(frame.length <= peer.unheard.length);
    peer.unheard = (bytes){frame.data + frame.length, peer.unheard.length - frame.length};
    return frame;
}

bytes hear_on_link(pair *p, const char *record_name)
{
    bytes frame = hear_any_frame(p);
    assert_record(record_name, frame);
    return frame;
}

// Either side's mapping shows both rings. The client reads the first.
static uint8_t *find_rings(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    assert_non_null(maps);
    char line[512];
    void *rings = NULL;
    while (rings == NULL && fgets(line, sizeof line, maps) != NULL) {
        if (strstr(line, "/memfd:ucomm-ring") != NULL) {
            assert_int_equal(sscanf(line, "%p", &rings), 1);
        }
    }
    fclose(maps);
    assert_non_null(rings);
    return rings;
}

// An accepted socket has its listener's name, and also a peer.
static int find_accepted_socket(const char *name)
{
    for (int fd = 0; fd < FD_SETSIZE; fd++) {
        struct sockaddr_un own = {0};
        struct sockaddr_un other;
        if (getsockname(fd, (struct sockaddr *)&own, &(socklen_t){sizeof own - 1}) == 0 && own.sun_family == AF_UNIX &&
            strcmp(own.sun_path + 1, name) == 0 &&
            getpeername(fd, (struct sockaddr *)&other, &(socklen_t){sizeof other}) == 0) {
            return fd;
        }
    }
    return -1;
}

static int control_socket;
static uint64_t descriptors_passed;

void memfd_peer_open(pair *p)
{
    const setup shared = {.endpoint.links = UCOMM_LINK_SHARED_MEMORY, .spin_us = UCOMM_SPIN_FOREVER};
    char address[64];
    snprintf(address, sizeof address, "unix:@ucomm-formats-%d", getpid());
    peer = (struct ring_peer){.sockets = {-1, -1, -1}};
    pair_prepare_with(&peer.worker, &shared, WITH({"max-ucx-links", "0"}));
    pair_bind(&peer.worker, address, NULL);
    pair_prepare(p, &shared);
    outcome connected;
    p->near = start_connect(p, address, NULL, &connected);
    for (double deadline = now_ms() + PATIENCE_MS; connected.calls == 0 || peer.worker.accepted.count == 0;) {
        assert_true(now_ms() < deadline);
        assert_ok(ucomm_worker_progress(p->loop.worker));
        assert_ok(ucomm_worker_progress(peer.worker.loop.worker));
    }
    assert_ended(&connected, UCOMM_OK);
    peer.out = find_rings();
    peer.in = peer.out + RING_SIZE;
    control_socket = find_accepted_socket(address + strlen("unix:@"));
    assert_true(control_socket >= 0);
    descriptors_passed = 1; // The rings.
    forget_notes();
}

union one_descriptor {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

int hear_descriptor(void)
{
    uint8_t frame[HEADER_SIZE];
    union one_descriptor control = {0};
    struct iovec part = {frame, sizeof frame};
    struct msghdr message = {
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
    assert_int_equal(recvmsg(control_socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC), sizeof frame);
    assert_record("lanes_descriptor", (bytes){frame, sizeof frame});
    assert_int_equal(control.header.cmsg_type, SCM_RIGHTS);
    int fd;
    memcpy(&fd, CMSG_DATA(&control.header), sizeof fd);
    return fd;
}

uint64_t say_descriptor(int fd)
{
    bytes frame = record_bytes("lanes_descriptor");
    union one_descriptor control = {
        .header = {.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    struct iovec part = {frame.data, frame.length};
    const struct msghdr message = {
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = CMSG_LEN(sizeof fd)};
    assert_int_equal(sendmsg(control_socket, &message, MSG_NOSIGNAL), frame.length);
    close(fd);
    return ++descriptors_passed;
}
