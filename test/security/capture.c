// What a packet capture shows of each way in. It is taken in a network namespace of the test's own.
#include "sides.h"
#include "support/messages.h"

#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>

#define MARK_LENGTH 8
#define RANKS 2

// A packet that has any of the payload has one of these.
enum mark {
    OF_MESSAGE,
    OF_CREDENTIALS,
    OF_CALL,
    OF_REGION,
    OF_REASON,
    OF_GROUP,
    OF_SHRUNK_GROUP,
    OF_GREETING,
    MARKS
};
static const char *const marks[MARKS] = {"message!", "password", "request!", "a region",
                                         "goodbye!", "the sum!", "shrunken", "ucommgrp"};

static int start_capture(void)
{
    assert_int_equal(unshare(CLONE_NEWNET), 0);
    int fd = socket(AF_PACKET, SOCK_DGRAM | SOCK_NONBLOCK, htons(ETH_P_ALL));
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    assert_int_equal(setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &(int){64 << 20}, sizeof(int)), 0);
    assert_int_equal(ioctl(fd, SIOCSIFFLAGS, &loopback), 0);
    return fd;
}

// Returns the marks that it has, as bits.
static unsigned read_capture(int fd)
{
    static char packet[1 << 18];
    unsigned found = 0;
    size_t total = 0;
    for (ssize_t size; (size = recv(fd, packet, sizeof packet, 0)) > 0; total += (size_t)size) {
        for (unsigned mark = 0; mark < MARKS; mark++) {
            found |= memmem(packet, (size_t)size, marks[mark], MARK_LENGTH) != NULL ? 1U << mark : 0;
        }
        assert_null(memmem(packet, (size_t)size, THE_SECRET, strlen(THE_SECRET)));
    }
    struct tpacket_stats counts;
    assert_int_equal(getsockopt(fd, SOL_PACKET, PACKET_STATISTICS, &counts, &(socklen_t){sizeof counts}), 0);
    assert_int_equal(counts.tp_drops, 0);
    assert_true(total > LARGE_SIZE);
    return found;
}

static char *marked(enum mark mark, size_t size)
{
    char *data = scratch_allocate(size);
    for (size_t i = 0; i < size; i++) {
        data[i] = marks[mark][i % MARK_LENGTH];
    }
    return data;
}

static void use_connection(stepped *s, const char *address, uint64_t flags)
{
    outcome done;
    outcome received;
    size_t earlier = s->server.accepted.count;
    ucomm_endpoint *client = start_connect(
        &s->client, address,
        OPTIONS(connect, .flags = flags, .credentials = marks[OF_CREDENTIALS], .credentials_length = MARK_LENGTH),
        &done);
    stepped_await(s, &done, UCOMM_OK);
    stepped_await_true(s, s->server.accepted.count > earlier);
    char *target = scratch_allocate(LARGE_SIZE);
    start_recv(s->server.accepted.last, target, LARGE_SIZE, NULL, &received);
    start_send(client, marked(OF_MESSAGE, LARGE_SIZE), LARGE_SIZE, NULL, &done);
    stepped_await(s, &done, UCOMM_OK);
    stepped_await(s, &received, UCOMM_OK);
    assert_memory_equal(target, marked(OF_MESSAGE, LARGE_SIZE), LARGE_SIZE);

    mailbox_open(&s->server, 1, NULL);
    assert_ok(ucomm_send_to_handler(client, 1, &(ucomm_buffer){.data = marked(OF_CALL, 64), .length = 64}, 1, NULL,
                                    record, fresh(&done)));
    stepped_await(s, &done, UCOMM_OK);

    ucomm_region *region;
    ucomm_remote *remote;
    uint8_t key[UCOMM_KEY_SIZE];
    assert_ok(
        ucomm_region_register(s->server.loop.worker, marked(OF_REGION, 64), 64, UCOMM_ACCESS_READ, NULL, &region));
    assert_ok(ucomm_region_export(region, key));
    assert_ok(ucomm_remote_import(client, key, sizeof key, NULL, NULL, NULL, &remote));
    assert_ok(ucomm_get(remote, 0, target, 64, NULL, record, fresh(&done)));
    stepped_await(s, &done, UCOMM_OK);
    assert_memory_equal(target, marks[OF_REGION], MARK_LENGTH);
    s->client.near = client;
}

static void broadcast(stepped *s, ucomm_group *const *groups, outcome *ends, enum mark mark)
{
    char *buffers[RANKS] = {marked(mark, 64), scratch_allocate(64)};
    for (int rank = 0; rank < RANKS; rank++) {
        stepped_await(s, &ends[rank], UCOMM_OK);
        assert_ok(
            ucomm_broadcast(groups[rank], buffers[rank], 64, UCOMM_TYPE_UINT8, 0, NULL, record, fresh(&ends[rank])));
    }
    for (int rank = 0; rank < RANKS; rank++) {
        stepped_await(s, &ends[rank], UCOMM_OK);
    }
    assert_memory_equal(buffers[0], buffers[1], 64);
}

static void use_group(stepped *s)
{
    ucomm_worker *workers[RANKS] = {s->server.loop.worker, s->client.loop.worker};
    ucomm_group *groups[RANKS];
    outcome ends[RANKS];
    const ucomm_group_options *options = OPTIONS(group, .endpoint = &s->server.setup.endpoint);
    for (int rank = 0; rank < RANKS; rank++) {
        assert_ok(ucomm_group_join(workers[rank], "127.0.0.1:7000", rank, RANKS, options, record, fresh(&ends[rank]),
                                   &groups[rank]));
    }
    broadcast(s, groups, ends, OF_GROUP);
    for (int rank = 0; rank < RANKS; rank++) {
        assert_ok(ucomm_group_shrink(groups[rank], options, record, fresh(&ends[rank]), &groups[rank]));
    }
    broadcast(s, groups, ends, OF_SHRUNK_GROUP);
}

// Shared memory is left out, as it is between two hosts.
static unsigned capture_every_way_in(const ucomm_context_options *settings)
{
    int capture = start_capture();
    stepped s;
    char address[UCOMM_WORKER_ADDRESS_MAX];
    sides_listen(&s, &(setup){.endpoint.links = UCOMM_LINK_TCP | UCOMM_LINK_SOCKET}, settings, settings);
    assert_ok(ucomm_listener_worker_address(s.server.listener, address, sizeof address));
    use_connection(&s, address, 0);
    use_connection(&s, ucomm_listener_address(s.server.listener), 0);
    use_connection(&s, address, UCOMM_CONNECT_REUSE);
    use_connection(&s, address, UCOMM_CONNECT_REUSE);
    outcome closed;
    start_close(s.client.near, OPTIONS(close, .reason = marks[OF_REASON]), &closed);
    stepped_await(&s, &closed, UCOMM_OK);
    use_group(&s);
    stepped_close(&s);
    return read_capture(capture);
}

OWN_PROCESS_TEST(without_a_secret_it_holds_everything)
{
    assert_int_equal(capture_every_way_in(NO_SECRET), (1U << MARKS) - 1);
}

OWN_PROCESS_TEST(with_a_secret_it_holds_nothing)
{
    assert_int_equal(capture_every_way_in(SECRET), 0);
}

OWN_PROCESS_TEST(with_certificates_it_holds_nothing)
{
    certificate ca = CERTIFICATE("CA");
    certificate own = CERTIFICATE("own", "IP:127.0.0.1", &ca);
    assert_int_equal(capture_every_way_in(WITH(SHOWING(own, ca))), 0);
}

OWN_PROCESS_TEST(on_a_trusted_fabric_it_holds_only_the_links_data)
{
    assert_int_equal(capture_every_way_in(WITH({"secret", THE_SECRET}, {"trusted-fabric", "true"})),
                     ((1U << MARKS) - 1) & ~(1U << OF_CREDENTIALS | 1U << OF_REASON | 1U << OF_GREETING));
}

static void try_namespace(process *parent)
{
    (void)parent;
    _exit(unshare(CLONE_NEWNET) == 0 && socket(AF_PACKET, SOCK_DGRAM, 0) >= 0 ? 0 : 1);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(without_a_secret_it_holds_everything, ONCE),
        TEST(with_a_secret_it_holds_nothing, ONCE),
        TEST(with_certificates_it_holds_nothing, ONCE),
        TEST(on_a_trusted_fabric_it_holds_only_the_links_data, NEEDS_TCP),
    };
    process_run_if_child();
    process trial;
    process_start(&trial, try_namespace);
    if (process_wait(&trial) != 0) {
        skip_because("a network namespace and a packet socket need root");
    }
    return RUN_TESTS(tests, argc, argv);
}
