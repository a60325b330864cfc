// A length that does not fit 32 bits.
#include "support/support.h"

#include <sys/mman.h>

#define PERIOD (3 * MIB) // It does not divide 4 GiB, so an offset that wraps lands on other bytes.
#define ALIASED (1366 * PERIOD)
#define TAIL (MIB + 5)
#define LENGTH (ALIASED + TAIL)
_Static_assert(ALIASED > UINT32_MAX, "the tail must lie past 4 GiB");

// One period of memory mapped again and again, and then a tail of its own.
static char *map_huge(void)
{
    char *start = mmap(NULL, LENGTH, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(start != MAP_FAILED);
    assert_int_equal(mprotect(start + ALIASED, TAIL, PROT_READ | PROT_WRITE), 0);
    int fd = memfd_create("period", MFD_CLOEXEC);
    assert_int_equal(ftruncate(fd, PERIOD), 0);
    for (char *next = start; next < start + ALIASED; next += PERIOD) {
        assert_ptr_equal(mmap(next, PERIOD, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE, fd, 0),
                         next);
    }
    close(fd);
    return start;
}

static void send_huge(pair *p)
{
    char *source = map_huge();
    pattern_fill(source, PERIOD, 1);
    pattern_fill(source + ALIASED, TAIL, 2);
    outcome sent;
    start_send(p->near, source, LENGTH, NULL, &sent);
    assert_int_equal(ucomm_endpoint_queued_bytes(p->near), LENGTH);
    idle_peer(p);
    assert_ended(&sent, UCOMM_OK);
    assert_int_equal(sent.length, LENGTH);
}

static void a_message_longer_than_4_gib_arrives(const setup *given)
{
    pair p;
    pair_open_remote(&p, given, send_huge);
    char *target = map_huge();
    outcome received;
    start_recv(p.near, target, (uint32_t)LENGTH, NULL, &received);
    await(&p.loop, &received, UCOMM_E_TOO_SMALL);
    assert_int_equal(received.length, LENGTH);
    start_recv(p.near, target, LENGTH, NULL, &received);
    assert_true(loop_run_until(&p.loop, &received.calls, 1, 3 * PATIENCE_MS));
    assert_ended(&received, UCOMM_OK);
    assert_int_equal(received.length, LENGTH);
    assert_pattern(target, PERIOD, 1);
    assert_pattern(target + ALIASED, TAIL, 2);
    start_close(p.near, NULL, &received);
    await(&p.loop, &received, UCOMM_OK);
    pair_close(&p);
    munmap(target, LENGTH);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_message_longer_than_4_gib_arrives, EACH_LINK),
    };
    return RUN_TESTS(tests, argc, argv);
}
