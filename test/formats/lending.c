// The frames of lent messages, and the ledger. The peer lends the library's own block back to it.
#include "ring_peer.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define POOL_SIZE 512
#define OFFSET 256

// In the frames of `pool` and `lent_rts`, and in the pool's memory.
enum {
    AT_LENGTH = 4,
    AT_PLACE = 8,
    AT_SIZE = 16,
    AT_NUMBERS = 24,

    AT_TRAITS = 32,
    AT_TICKET = 37,
    AT_OFFSET = 45,
    AT_SLOT = 53,
    AT_RTS_PLACE = 55,

    LEDGER_AT_SLOT_MARKS = 64,
    LEDGER_AT_SLOTS = 4160,
    LEDGER_AT_SLEEPS = 266304,
    LEDGER_SIZE = 320 * 1024
};

// The descriptors of a pool.
enum {
    LEDGER,
    BLOCKS,
    DOORBELL,
    PARTS
};

typedef struct scene {
    pair p;
    ucomm_allocator *pool;
    int fds[PARTS];
    uint8_t *ledger;
    bytes frames[2]; // POOL and RTS
    outcome sent;
    outcome received;
    ucomm_lease *lease;
} scene;

static void lend_hello(scene *s)
{
    *s = (scene){0};
    memfd_peer_open(&s->p);
    assert_ok(ucomm_allocator_create_shared(ucomm_worker_context(s->p.loop.worker), POOL_SIZE, &s->pool));
    uint8_t *block;
    assert_ok(ucomm_allocate(s->pool, POOL_SIZE, (void **)&block));
    memcpy(block + OFFSET, "hello", sizeof "hello");
    start_send(s->p.near, block + OFFSET, 5, OP(.tag = 7, .flags = UCOMM_SEND_LEND, .host_allocator = s->pool),
               &s->sent);
    assert_ok(ucomm_free(s->pool, block, POOL_SIZE));
    s->frames[0] = hear_on_link(&s->p, "pool");
    s->frames[1] = hear_on_link(&s->p, "lent_rts");
    for (size_t part = 0; part < PARTS; part++) {
        s->fds[part] = hear_descriptor();
        s->frames[0].data[AT_NUMBERS + 8 * part]++; // The peer's first descriptor was that of the rings.
    }
    s->ledger = mmap(NULL, LEDGER_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, s->fds[LEDGER], 0);
    assert_true(s->ledger != MAP_FAILED);
}

static void keep_lease(const ucomm_result *result, void *arg)
{
    scene *s = arg;
    s->lease = result->lease;
    record_message(result, &s->received);
}

static void lend_it_back(scene *s)
{
    assert_ok(ucomm_recv(s->p.near, NULL, 0, OP(.tag = 7, .flags = UCOMM_RECV_BORROW), keep_lease, s));
    for (size_t part = 0; part < PARTS; part++) {
        say_descriptor(s->fds[part]);
    }
    say_packet(&s->p, s->frames[0]);
    say_packet(&s->p, s->frames[1]);
}

static void scene_close(scene *s)
{
    munmap(s->ledger, LEDGER_SIZE);
    ring_peer_close(&s->p);
    assert_ok(ucomm_allocator_destroy(s->pool));
}

static void a_message_is_lent_taken_and_released(const setup *given)
{
    (void)given;
    scene s;
    lend_hello(&s);
    struct stat blocks;
    assert_int_equal(fstat(s.fds[BLOCKS], &blocks), 0);
    assert_int_equal(blocks.st_mode & 0777, 0600); // So another user cannot open it again for writing.
    assert_int_equal(fcntl(s.fds[BLOCKS], F_GETFL) & O_ACCMODE, O_RDONLY);
    int doorbell[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, doorbell), 0);
    int lenders_doorbell = s.fds[DOORBELL];
    s.fds[DOORBELL] = doorbell[1];
    assert_int_equal(s.ledger[LEDGER_AT_SLOTS], 2);
    lend_it_back(&s);
    hear_on_link(&s.p, "dismiss");
    await(&s.p.loop, &s.received, UCOMM_OK);
    assert_memory_equal(s.received.payload, "hello", 5);
    assert_int_equal(s.ledger[LEDGER_AT_SLOTS], 3);
    say_on_link(&s.p, "dismiss");
    await(&s.p.loop, &s.sent, UCOMM_OK);
    s.ledger[LEDGER_AT_SLEEPS] = 1;
    assert_ok(ucomm_lease_release(s.lease));
    char rings[2];
    assert_int_equal(read(doorbell[0], rings, sizeof rings), 1);
    assert_int_equal(s.ledger[LEDGER_AT_SLOTS], 0);
    assert_int_equal(s.ledger[LEDGER_AT_SLOT_MARKS], 1);
    assert_int_equal(s.ledger[0], 1);
    scene_close(&s);
    assert_int_equal(read(doorbell[0], rings, sizeof rings), 0);
    close(doorbell[0]);
    close(lenders_doorbell);
}

typedef struct change {
    size_t frame;
    size_t at;
    uint8_t bits;
} change;

static void lend_it_back_changed(scene *s, change made)
{
    lend_hello(s);
    s->frames[made.frame].data[made.at] ^= made.bits;
    lend_it_back(s);
}

static void what_cannot_be_borrowed_as_described_is_asked_for(const setup *given)
{
    (void)given;
    static const change changes[] = {{0, AT_PLACE, 1},       {0, AT_SIZE + 3, 1},       {0, AT_SIZE + 7, 0x80},
                                     {0, AT_SIZE + 1, 3},    {0, AT_SIZE + 1, 2},       {0, AT_NUMBERS, 2},
                                     {0, AT_NUMBERS, 1},     {0, AT_NUMBERS + 8, 0x80}, {0, AT_NUMBERS + 16, 0x80},
                                     {1, AT_TICKET, 1},      {1, AT_TICKET, 2},         {1, AT_TICKET, 4},
                                     {1, AT_OFFSET, 0xfc},   {1, AT_OFFSET + 7, 0x80},  {1, AT_SLOT, 1},
                                     {1, AT_SLOT + 1, 0x80}, {1, AT_RTS_PLACE, 15}};
    for (size_t i = 0; i < COUNT(changes); i++) {
        scene s;
        lend_it_back_changed(&s, changes[i]);
        hear_on_link(&s.p, "cts");
        say_on_link(&s.p, "data");
        await(&s.p.loop, &s.received, UCOMM_OK);
        assert_memory_equal(s.received.payload, "hello", 5);
        assert_int_equal(s.ledger[LEDGER_AT_SLOTS], 2);
        assert_ok(ucomm_lease_release(s.lease));
        scene_close(&s);
    }
}

static void a_malformed_frame_ends_the_session(const setup *given)
{
    (void)given;
    static const change changes[] = {{0, AT_PLACE, 16},          {0, 2, 1},         {1, AT_RTS_PLACE, 16},
                                     {1, AT_TRAITS, 1},          {1, AT_TRAITS, 2}, {1, AT_LENGTH, 0x28 ^ 0x27},
                                     {0, AT_LENGTH, 0x20 ^ 0x1f}};
    for (size_t i = 0; i < COUNT(changes); i++) {
        scene s;
        lend_hello(&s);
        bytes *frame = &s.frames[changes[i].frame];
        frame->data[changes[i].at] ^= changes[i].bits;
        frame->length -= changes[i].at == AT_LENGTH;
        lend_it_back(&s);
        await(&s.p.loop, &s.received, UCOMM_E_PROTOCOL);
        assert_contains(s.received.message, "breaks the rules");
        scene_close(&s);
    }
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_message_is_lent_taken_and_released, ONCE),
        TEST(what_cannot_be_borrowed_as_described_is_asked_for, ONCE),
        TEST(a_malformed_frame_ends_the_session, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
