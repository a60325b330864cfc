// The move to a Unix socket and the set-up of the memfd link, against a peer that is made of the records.
#include "recorded_peer.h"
#include "support/settings.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>

enum {
    HEADER_SIZE = 16,
    AT_ROLE = HEADER_SIZE + 4,
    AT_PORT = HEADER_SIZE + 28,
    RING_SIZE = 8448 + 64 * 32896,
    AT_SLOTS = 256,
    SEALS = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL
};

// The library is the client, and the peer its listener.
typedef struct scene {
    pair pair;
    plain_port port;
    outcome connected;
    wire tcp;
} scene;

// Returns the library's hello.
static bytes hear_offer(scene *s)
{
    forget_notes();
    pair_prepare_with(&s->pair, &(setup){.spin_us = UCOMM_SPIN_NONE}, WITH({"max-ucx-links", "0"}));
    s->port = plain_listen();
    s->pair.near = start_connect(&s->pair, s->port.address, NULL, &s->connected);
    s->tcp = wire_accept(&s->pair, s->port.fd);
    bytes hello = hear_anything(s->tcp);
    hello.data[AT_ROLE] = 1;
    say_bytes(s->tcp, hello);
    hear(s->tcp, "move_offer");
    hello.data[AT_ROLE] = 0;
    return hello;
}

static void close_scene(scene *s)
{
    close(s->port.fd);
    wire_close(s->tcp);
}

static socklen_t address_of_name(const uint8_t *name, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX, .sun_path = "\0ucomm-"};
    for (size_t i = 0; i < 16; i++) {
        snprintf(address->sun_path + 7 + 2 * i, 3, "%02x", name[i]);
    }
    return offsetof(struct sockaddr_un, sun_path) + 7 + 32;
}

static wire call_client(scene *s, bytes proof)
{
    struct sockaddr_un address;
    socklen_t size = address_of_name(noted("name"), &address);
    wire w = {&s->pair, socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    assert_int_equal(connect(w.fd, (struct sockaddr *)&address, size), 0);
    say_bytes(w, proof);
    return w;
}

// A stranger calls first, and gets nothing.
static wire move_client(scene *s)
{
    hear_offer(s);
    bytes guess = record_bytes("listeners_proof");
    guess.data[HEADER_SIZE + 15] ^= 1;
    wire stranger = call_client(s, guess);
    wire w = call_client(s, record_bytes("listeners_proof"));
    say(s->tcp, "moved");
    hear(w, "clients_proof");
    hear_hangup(stranger);
    return w;
}

static int make_memfd(size_t size, int seals)
{
    int fd = memfd_create("peer", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    assert_true(ftruncate(fd, (off_t)size) == 0 && fcntl(fd, F_ADD_SEALS, seals) == 0);
    return fd;
}

static void pass(wire w, int fd)
{
    bytes frame = record_bytes("descriptor");
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof fd)];
    } control = {.header = {.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    const struct msghdr message = {.msg_iov = &(struct iovec){frame.data, frame.length},
                                   .msg_iovlen = 1,
                                   .msg_control = &control,
                                   .msg_controllen = sizeof control};
    assert_int_equal(sendmsg(w.fd, &message, 0), frame.length);
}

static void a_client_maps_the_rings_and_rings_the_doorbell(const setup *given)
{
    (void)given;
    scene s;
    wire w = move_client(&s);
    int fd = make_memfd((size_t)2 * RING_SIZE, SEALS);
    uint8_t *rings = mmap(NULL, (size_t)2 * RING_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    pass(w, fd);
    close(fd);
    say(w, "memfd_flushed");
    hear(w, "memfd_flushed");
    hear(w, "memfd_ready");
    say(w, "memfd_ready");
    await(&s.pair.loop, &s.connected, UCOMM_OK);

    rings[RING_SIZE] = 1; // The listener reads the second ring, and sleeps.
    assert_ok(ucomm_send(s.pair.near, "hello", 5, OP(.tag = 7), NULL, NULL));
    hear(w, "doorbell");
    bytes message = record_bytes("message");
    assert_memory_equal(rings + RING_SIZE + AT_SLOTS + 8, message.data, message.length);

    outcome received;
    start_recv(s.pair.near, (char[5]){0}, 5, OP(.tag = 7), &received);
    loop_run_until_quiet(&s.pair.loop);
    assert_int_equal(rings[0], 1);
    memcpy(rings + AT_SLOTS, rings + RING_SIZE + AT_SLOTS, 8 + message.length);
    say(w, "doorbell");
    await(&s.pair.loop, &received, UCOMM_OK);
    munmap(rings, (size_t)2 * RING_SIZE);
    close(w.fd);
    close_scene(&s);
}

static void take_socket_link(scene *s, wire w, const char *reason)
{
    hear(w, "socket_ready");
    say(w, "socket_ready");
    await(&s->pair.loop, &s->connected, UCOMM_OK);
    assert_contains(ucomm_endpoint_link_reason(s->pair.near), reason);
}

// The peer could shrink the first, and an access to the second would be past its end.
static void memory_that_could_raise_a_signal_is_refused(const setup *given)
{
    (void)given;
    const struct {
        int fd;
        const char *reason;
    } rows[] = {{make_memfd((size_t)2 * RING_SIZE, F_SEAL_GROW), "not a sealed memfd"},
                {make_memfd(RING_SIZE, SEALS), "not a sealed memfd"},
                {open("/dev/zero", O_RDWR | O_CLOEXEC), "not a sealed memfd"},
                {-1, "did not arrive"}};
    for (size_t i = 0; i < COUNT(rows); i++) {
        scene s;
        wire w = move_client(&s);
        if (rows[i].fd >= 0) {
            pass(w, rows[i].fd);
            close(rows[i].fd);
        }
        say(w, "memfd_flushed");
        assert_int_equal(hear_anything(w).data[0], record_bytes("tcp_failed").data[0]);
        take_socket_link(&s, w, rows[i].reason);
        close(w.fd);
        close_scene(&s);
    }
}

static void descriptors_that_nothing_names_are_bounded_and_closed(const setup *given)
{
    (void)given;
    require_fds(1024);
    size_t before = count_fds();
    scene s;
    wire w = move_client(&s);
    say(w, "memfd_flushed");
    hear_anything(w);
    take_socket_link(&s, w, "");
    size_t moved = count_fds();
    for (int i = 0; i < 400; i++) {
        pass(w, s.port.fd);
        loop_run_until_quiet(&s.pair.loop);
    }
    assert_int_equal(count_fds(), moved + 320);
    close(w.fd);
    close_scene(&s);
    assert_int_equal(count_fds(), before);
}

static void a_socket_that_cannot_move_stays_on_tcp(const setup *given)
{
    (void)given;
    scene s;
    hear_offer(&s);
    say(s.tcp, "move_failed");
    take_socket_link(&s, s.tcp, "no name");
    close_scene(&s);
}

// The library has a Unix socket, and the peer's hello has a TCP port. Descriptors could not cross that relay.
static void a_relay_between_tcp_and_unix_gets_the_socket_link(const setup *given)
{
    scene s = {0};
    pair_prepare_with(&s.pair, given, WITH({"max-ucx-links", "0"}));
    uint8_t name[16] = {0};
    memcpy(name, &(pid_t){getpid()}, sizeof(pid_t));
    struct sockaddr_un address;
    socklen_t size = address_of_name(name, &address);
    s.port.fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_true(bind(s.port.fd, (struct sockaddr *)&address, size) == 0 && listen(s.port.fd, 1) == 0);
    snprintf(s.port.address, sizeof s.port.address, "unix:@%.38s", address.sun_path + 1);
    s.pair.near = start_connect(&s.pair, s.port.address, NULL, &s.connected);
    s.tcp = wire_accept(&s.pair, s.port.fd);
    bytes hello = hear_anything(s.tcp);
    hello.data[AT_ROLE] = 1;
    hello.data[AT_PORT] = 7;
    say_bytes(s.tcp, hello);
    take_socket_link(&s, s.tcp, "relay");
    close_scene(&s);
}

// Returns the peer's TCP socket to the library's listener, having offered the name that the library's client has made.
static wire offer_to_listener(scene *s, bytes hello)
{
    wire w = wire_dial(&s->pair, ucomm_listener_port(s->pair.listener));
    memcpy(hello.data + AT_PORT, noted("port"), 2);
    say_bytes(w, hello);
    hear_anything(w);
    say(w, "move_offer");
    return w;
}

// Another process could take the name of a client that has gone.
static void a_listener_gives_its_memfd_only_for_the_proof(const setup *given)
{
    (void)given;
    scene s;
    bytes hello = hear_offer(&s);
    say(s.tcp, "move_failed"); // Which frees the name.
    take_socket_link(&s, s.tcp, "");
    pair_bind(&s.pair, "127.0.0.1:0", NULL);
    wire unanswered = offer_to_listener(&s, hello);
    hear(unanswered, "move_failed");
    close(unanswered.fd);

    struct sockaddr_un address;
    socklen_t size = address_of_name(noted("name"), &address);
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_true(bind(listener, (struct sockaddr *)&address, size) == 0 && listen(listener, 1) == 0);
    for (uint8_t is_wrong = 0; is_wrong <= 1; is_wrong++) {
        wire tcp = offer_to_listener(&s, hello);
        hear(tcp, "moved");
        hear_hangup(tcp);
        wire w = wire_accept(&s.pair, listener);
        hear(w, "listeners_proof");
        bytes proof = record_bytes("clients_proof");
        proof.data[HEADER_SIZE] ^= is_wrong;
        say_bytes(w, proof);
        if (is_wrong) {
            hear_hangup(w);
        } else {
            hear(w, "descriptor");
            hear(w, "memfd_flushed");
            close(w.fd);
        }
    }
    close(listener);
    close_scene(&s);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_client_maps_the_rings_and_rings_the_doorbell, ONCE),
        TEST(memory_that_could_raise_a_signal_is_refused, ONCE),
        TEST(descriptors_that_nothing_names_are_bounded_and_closed, ONCE),
        TEST(a_socket_that_cannot_move_stays_on_tcp, ONCE),
        TEST(a_relay_between_tcp_and_unix_gets_the_socket_link, ONCE),
        TEST(a_listener_gives_its_memfd_only_for_the_proof, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
