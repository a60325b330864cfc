// Two workers of one thread on the RDMA link, so that the verbs spy sees both ends.
#ifndef TEST_RDMA_SPIED_H
#define TEST_RDMA_SPIED_H

#include "rma/site.h"
#include "verbs_spy.h"

#define EAGER_LIMIT (64 * KIB)
#define READ_MAX (512 * KIB)        // The most that one RDMA read moves.
#define LONG_LENGTH (160 * KIB + 3) // Small enough that several such buffers fit under a limit on locked memory.
#define CONTROL_BYTES (4 * KIB)     // More than the control packets of one transfer take, and less than a fragment.

// RDMA only, with deadlines that suit an emulated device.
const setup *spied_setup(void);

// One context for all the tests of a process, since opening the adapters is slow. It is never destroyed.
ucomm_context *spied_context(void);

// As pair_prepare() and stepped_listen(), on that context.
void spied_prepare(pair *p, const setup *given);
void spied_listen(stepped *s, const setup *given);

// Lets the connection finish its set-up and any traffic, and then resets the spy.
void spied_settle(stepped *s);

// A new connection, settled.
void spied_open(stepped *s);

// The limit on locked memory, or 0 if there is none.
size_t memlock_limit(void);

// Skips the test under such a limit.
void require_unlimited_memlock(void);

bool ucx_is_at_least(unsigned minor);

// Zeroed pages between two inaccessible ones, so that no registration of other memory overlaps them.
span span_map(size_t length);
span span_filled(size_t length, uint64_t seed);
span span_read_only(const void *bytes, size_t length); // A copy, in a file that is mapped with PROT_READ.
void span_unmap(span memory);

span span_part(span whole, size_t offset, size_t length);
span region_of(const site *at);

// Resets the spy, sends the source from the client to the server, and asserts only that both operations succeed.
void move_message(stepped *s, span source, span target);

// As move_message() with a new pattern, which must arrive by RDMA reads from the one buffer into the other.
void check_zero_copy(place at, stepped *s, span source, span target);
#define assert_zero_copy(s, source, target) check_zero_copy(HERE, s, source, target)

// Asserts that `length` bytes went in long RDMA reads, and not as packets. Under a limit on locked memory there may be
// no room for the bounce buffers, so either way is accepted.
void check_moved_in_bulk(place at, size_t length);
#define assert_moved_in_bulk(length) check_moved_in_bulk(HERE, length)

// Runs the two workers strictly in turn. Each change of turn is one trip of the packets that the last turn sent.
typedef struct turns {
    pair *sides[2];
    size_t taken;
    size_t in_flight[2]; // Packets to each side.
    spy_totals seen;
} turns;

// The connection must be settled. The client has the first turn.
turns turns_begin(stepped *s);

// Runs the next side until it has every packet that was sent to it, its adapter is done, and it has no work. Between
// turns, start operations only on the side that is next.
void take_turn(turns *t);

// Takes turns until the operation has ended. Returns the number of trips since turns_begin().
size_t trips_until(turns *t, const outcome *result);

#endif
