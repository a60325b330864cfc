#include "by_hand.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/un.h>

#define HEADER_SIZE 16

void put(uint8_t *to, size_t size, uint64_t number)
{
    for (size_t i = 0; i < size; i++) {
        to[i] = (uint8_t)(number >> 8 * i);
    }
}

uint64_t get(const uint8_t *from, size_t size)
{
    uint64_t number = 0;
    for (size_t i = 0; i < size; i++) {
        number |= (uint64_t)from[i] << 8 * i;
    }
    return number;
}

void write_frame(const hand_made *peer, enum frame_type type, uint64_t word, const void *payload, size_t length)
{
    uint8_t *frame = scratch_allocate(HEADER_SIZE + length);
    put(frame, 1, type);
    put(frame + 2, 2, peer->lane);
    put(frame + 4, 4, length);
    put(frame + 8, 8, word);
    memcpy(frame + HEADER_SIZE, payload, length);
    assert_int_equal(send(peer->fd, frame, HEADER_SIZE + length, MSG_NOSIGNAL), HEADER_SIZE + length);
}

static const uint8_t *read_exactly(const hand_made *peer, size_t length)
{
    uint8_t *bytes = scratch_allocate(length);
    double deadline = now_ms() + PATIENCE_MS;
    for (size_t done = 0; done < length;) {
        ssize_t count = recv(peer->fd, bytes + done, length - done, MSG_DONTWAIT);
        if (count > 0) {
            done += (size_t)count;
        } else if (count == 0 || errno != EAGAIN) {
            fail_at(HERE, "the library hung up");
        } else {
            assert_true(now_ms() < deadline);
            loop_run_for(&peer->pair->loop, 1);
        }
    }
    return bytes;
}

heard_frame await_any_frame(const hand_made *peer)
{
    for (;;) {
        const uint8_t *header = read_exactly(peer, HEADER_SIZE);
        const uint8_t *payload = read_exactly(peer, get(header + 4, 4));
        if (get(header + 2, 2) == peer->lane) {
            return (heard_frame){header[0], get(header + 8, 8), get(header + 4, 4), payload};
        }
    }
}

heard_frame await_frame(const hand_made *peer, enum frame_type type)
{
    for (;;) {
        heard_frame frame = await_any_frame(peer);
        if (frame.type == type) {
            return frame;
        }
    }
}

static int connect_to_path(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_true(fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0);
    return fd;
}

hand_made connect_by_hand(pair *p)
{
    size_t accepted = p->accepted.count;
    const char *address = ucomm_listener_address(p->listener);
    bool is_unix = strncmp(address, "unix:", strlen("unix:")) == 0;
    hand_made peer = {.pair = p,
                      .fd = is_unix ? connect_to_path(address + strlen("unix:"))
                                    : plain_connect(ucomm_listener_port(p->listener))};
    assert_true(is_unix || setsockopt(peer.fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0);
    uint8_t hello[100] = {2, 0, 2, 0, 0, UCOMM_LINK_SOCKET};
    put(hello + 8, 8, 1);
    put(hello + 16, 4, 30000);
    put(hello + 28, 2, is_unix ? 0 : plain_local_port(peer.fd));
    put(hello + 80, 8, 8 * MIB);
    put(hello + 88, 4, 1);
    write_frame(&peer, HELLO, get((const uint8_t *)"libucomm", 8), hello, sizeof hello);
    peer.first_credit = get(await_frame(&peer, HELLO).payload + 92, 8);
    write_frame(&peer, LINK_READY, UCOMM_LINK_SOCKET, "", 0);
    await_count(&p->loop, &p->accepted.count, accepted + 1);
    peer.endpoint = p->accepted.last;
    return peer;
}
