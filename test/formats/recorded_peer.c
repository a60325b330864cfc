#include "recorded_peer.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#define HEADER_SIZE 16

// In a hello's frame.
enum {
    AT_UNCLAIMED_LIMIT = HEADER_SIZE + 8,
    AT_FIRST_CREDIT = HEADER_SIZE + 92
};

const setup *recorded_setup(void)
{
    static const setup recorded = {.endpoint = {.struct_size = sizeof recorded.endpoint,
                                                .links = UCOMM_LINK_SOCKET,
                                                .unclaimed_limit = KIB,
                                                .partition_timeout_ms = 30000,
                                                .max_length = 128 * KIB,
                                                .max_frames = 16}};
    return &recorded;
}

static void await_readable(pair *p, int fd)
{
    double deadline = now_ms() + PATIENCE_MS;
    while (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) == 0) {
        if (now_ms() > deadline) {
            fail_at(HERE, "the library says nothing");
        }
        loop_run_for(&p->loop, 1);
    }
}

static wire wire_of(pair *p, int fd)
{
    // A Unix socket has no such option.
    assert_true(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0 || errno == EOPNOTSUPP);
    return (wire){p, fd};
}

// With any other port in its hello, the peer would seem to be behind a relay, and get heartbeats among the records.
wire wire_dial(pair *p, uint16_t port)
{
    int fd = plain_connect(port);
    uint16_t own = plain_local_port(fd);
    note("port", (uint8_t[]){(uint8_t)own, (uint8_t)(own >> 8)}, 2);
    return wire_of(p, fd);
}

wire wire_accept(pair *p, int listening_fd)
{
    await_readable(p, listening_fd);
    return wire_of(p, accept4(listening_fd, NULL, NULL, SOCK_CLOEXEC));
}

void say_bytes(wire w, bytes said)
{
    double deadline = now_ms() + PATIENCE_MS;
    for (size_t done = 0; done < said.length;) {
        ssize_t count = send(w.fd, said.data + done, said.length - done, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (count < 0) {
            assert_true(errno == EAGAIN && now_ms() < deadline);
            loop_run_for(&w.pair->loop, 1);
        } else {
            done += (size_t)count;
        }
    }
}

void say(wire w, const char *record_name)
{
    say_bytes(w, record_bytes(record_name));
}

static void read_exactly(wire w, uint8_t *to, size_t length)
{
    for (size_t done = 0; done < length;) {
        await_readable(w.pair, w.fd);
        ssize_t count = recv(w.fd, to + done, length - done, 0);
        if (count <= 0) {
            fail_at(HERE, "the library hung up");
        }
        done += (size_t)count;
    }
}

bytes hear_anything(wire w)
{
    uint8_t header[HEADER_SIZE];
    read_exactly(w, header, sizeof header);
    size_t length = header[4] | (size_t)header[5] << 8 | (size_t)header[6] << 16;
    bytes frame = {scratch_allocate(RECORD_MAX + length), HEADER_SIZE + length};
    memcpy(frame.data, header, sizeof header);
    read_exactly(w, frame.data + HEADER_SIZE, length);
    return frame;
}

bytes hear(wire w, const char *record_name)
{
    bytes frame = hear_anything(w);
    assert_record(record_name, frame);
    return frame;
}

void hear_hangup(wire w)
{
    await_readable(w.pair, w.fd);
    assert_true(recv(w.fd, &(char){0}, 1, 0) <= 0);
    close(w.fd);
}

static void greet_with(wire w, bytes hello)
{
    say_bytes(w, hello);
    hear(w, "listener_hello");
    hear(w, "socket_ready");
    say(w, "socket_ready");
}

void greet_as_client(wire w)
{
    greet_with(w, record_bytes("client_hello"));
}

void greet_as_listener(wire w)
{
    hear(w, "client_hello");
    say(w, "listener_hello");
    hear(w, "socket_ready");
    say(w, "socket_ready");
}

wire open_as_client_offering(pair *p, uint64_t unclaimed_limit, uint64_t first_credit)
{
    forget_notes();
    pair_listen(p, recorded_setup());
    wire w = wire_dial(p, ucomm_listener_port(p->listener));
    bytes hello = record_bytes("client_hello");
    for (size_t i = 0; i < 8; i++) {
        hello.data[AT_UNCLAIMED_LIMIT + i] = (uint8_t)(unclaimed_limit >> 8 * i);
        hello.data[AT_FIRST_CREDIT + i] = (uint8_t)(first_credit >> 8 * i);
    }
    greet_with(w, hello);
    await_count(&p->loop, &p->accepted.count, 1);
    p->near = p->accepted.last;
    return w;
}

wire open_as_client(pair *p)
{
    return open_as_client_offering(p, recorded_setup()->endpoint.unclaimed_limit, 0);
}

wire open_as_listener(pair *p, const ucomm_connect_options *options, plain_port *port)
{
    static outcome connected;
    forget_notes();
    pair_prepare(p, recorded_setup());
    *port = plain_listen();
    p->near = start_connect(p, port->address, options, &connected);
    wire w = wire_accept(p, port->fd);
    greet_as_listener(w);
    await(&p->loop, &connected, UCOMM_OK);
    return w;
}

void wire_close(wire w)
{
    close(w.fd);
    pair_close(w.pair);
}
