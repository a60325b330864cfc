// Remote access to another process's device memory, served and direct. Built for the test double, and for a real GPU.
#include "initiator.h"
#include "kernel.h"
#include "rma/site.h"

#define BLOCK (4 * KIB)

// A direct access gets no help from the target.
static void await_access(initiator *self, const outcome *ended)
{
    if (self->is_direct) {
        await(&self->pair.loop, ended, UCOMM_OK);
    } else {
        await_in_turns(&self->pair, ended, UCOMM_OK);
    }
}

static void assert_moved(initiator *self, size_t bytes)
{
    assert_int_equal(staged_by_target(self), self->is_direct ? 0 : bytes);
    assert_int_equal(counters_of(self->pair.near).bytes_staged, self->is_direct ? 0 : bytes);
    assert_int_equal(counters_of(self->pair.near).bytes_direct, self->is_direct ? bytes : 0);
}

static void assert_region_has_pattern(pair *p, void *unused)
{
    (void)p, (void)unused;
    assert_true(buffer_matches(&exposed.memory, LOCAL_SEED));
}

static void puts_and_gets_move_every_byte(const setup *given)
{
    initiator self;
    outcome ended;
    const size_t cuts[] = {0, 1, 4099, CHUNK + 3, REGION_SIZE};
    initiator_open(&self, given);
    for (size_t i = 1; i < COUNT(cuts); i++) {
        start_put(self.remote, cuts[i - 1], self.local.data + cuts[i - 1], cuts[i] - cuts[i - 1], NULL, &ended);
        await_access(&self, &ended);
    }
    run_errand(&self.pair, assert_region_has_pattern, NULL, 0);
    kernel_fill(cudaStreamLegacy, &self.local, IN_BUFFER);
    start_get(self.remote, 0, self.local.data, REGION_SIZE, NULL, &ended);
    await_access(&self, &ended);
    assert_true(buffer_matches(&self.local, LOCAL_SEED));

    kernel_fill(cudaStreamLegacy, &self.local, IN_BUFFER);
    start_put(self.remote, 0, self.local.data, REGION_SIZE, NULL, &ended);
    await_access(&self, &ended);
    assert_int_equal(count_remotely(&self, IN_BUFFER), REGION_SIZE);
    assert_moved(&self, 3 * REGION_SIZE);
    initiator_close(&self);
}

static void move_every_other_block(initiator *self, bool is_put, size_t start)
{
    outcome ended;
    ucomm_batch *batch;
    char *data = self->local.data + start;
    assert_ok(ucomm_batch_create_strided(REGION_SIZE / BLOCK / 2, BLOCK, 2 * BLOCK, 2 * BLOCK, &batch));
    assert_ok(
        is_put ? ucomm_put_batch(self->remote, start, data, REGION_SIZE - start, batch, NULL, record, fresh(&ended))
               : ucomm_get_batch(self->remote, start, data, REGION_SIZE - start, batch, NULL, record, fresh(&ended)));
    assert_ok(ucomm_batch_destroy(batch));
    await_access(self, &ended);
}

static void a_batch_moves_its_blocks_and_no_others(const setup *given)
{
    initiator self;
    initiator_open(&self, given);
    move_every_other_block(&self, true, 0);
    move_every_other_block(&self, true, BLOCK);
    run_errand(&self.pair, assert_region_has_pattern, NULL, 0);
    kernel_fill(cudaStreamLegacy, &self.local, IN_BUFFER);
    move_every_other_block(&self, false, BLOCK);
    move_every_other_block(&self, false, 0);
    assert_true(buffer_matches(&self.local, LOCAL_SEED));

    kernel_fill(cudaStreamLegacy, &self.local, IN_REGION);
    move_every_other_block(&self, true, 0);
    move_every_other_block(&self, true, BLOCK);
    kernel_fill(cudaStreamLegacy, &self.local, IN_BUFFER);
    move_every_other_block(&self, true, BLOCK);
    assert_int_equal(count_remotely(&self, IN_BUFFER), REGION_SIZE / 2);
    move_every_other_block(&self, false, 0);
    assert_int_equal(count_filled(&self.local, IN_REGION), REGION_SIZE / 2);
    assert_moved(&self, 4 * REGION_SIZE);
    initiator_close(&self);
}

// The target serves them even where puts and gets are direct.
static void atomics_change_their_word_alone(const setup *given)
{
    const struct {
        uint32_t operation;
        uint64_t operand, expected, previous;
    } steps[] = {{UCOMM_ATOMIC_SWAP, 0x1ffffffff, 0, 0x1111111111111111},
                 {UCOMM_ATOMIC_ADD | UCOMM_ATOMIC_32, 2, 0, 0xffffffff},
                 {UCOMM_ATOMIC_ADD, 0xffffffff, 0, 0x100000001},
                 {UCOMM_ATOMIC_COMPARE_SWAP, 7, 1, 0x200000000},
                 {UCOMM_ATOMIC_COMPARE_SWAP, 0xf0, 0x200000000, 0x200000000},
                 {UCOMM_ATOMIC_OR, 0x0f, 0, 0xf0},
                 {UCOMM_ATOMIC_AND, 0x3c, 0, 0xff},
                 {UCOMM_ATOMIC_XOR, 0xff, 0, 0x3c},
                 {UCOMM_ATOMIC_SWAP, 0, 0, 0xc3}};
    initiator self;
    initiator_open(&self, given);
    for (size_t i = 0; i < COUNT(steps); i++) {
        outcome ended;
        uint64_t previous = 0;
        assert_ok(ucomm_atomic(self.remote, BLOCK, steps[i].operation, steps[i].operand, steps[i].expected, &previous,
                               NULL, record, fresh(&ended)));
        await_in_turns(&self.pair, &ended, UCOMM_OK);
        assert_int_equal(previous, steps[i].previous);
    }
    assert_int_equal(count_remotely(&self, 0), sizeof(uint64_t));
    assert_int_equal(count_remotely(&self, IN_REGION), REGION_SIZE - sizeof(uint64_t));
    assert_int_equal(counters_of(self.pair.near).atomics, COUNT(steps));
    assert_int_equal(counters_of(self.pair.near).bytes_direct, 0);
    initiator_close(&self);
}

static void assert_notified(pair *p, void *unused)
{
    (void)p, (void)unused;
    assert_ended(&exposed.notice, UCOMM_OK);
    assert_int_equal(exposed.notice.tag, LOCAL_SEED);
    assert_int_equal(exposed.notice.length, REGION_SIZE);
    assert_true(exposed.had_pattern_at_notice);
}

static void every_byte_is_on_the_device_at_the_notification(const setup *given)
{
    initiator self;
    outcome ended;
    initiator_open(&self, given);
    start_put(self.remote, 0, self.local.data, REGION_SIZE, OP(.flags = UCOMM_RMA_NOTIFY, .tag = LOCAL_SEED), &ended);
    await_in_turns(&self.pair, &ended, UCOMM_OK);
    run_errand(&self.pair, take_turn, NULL, 0);
    run_errand(&self.pair, assert_notified, NULL, 0);
    assert_moved(&self, REGION_SIZE);
    initiator_close(&self);
}

int main(int argc, char **argv)
{
    skip_without_gpus(1);
    const test_case tests[] = {
        STAGED_AND_BY_IPC(puts_and_gets_move_every_byte),
        STAGED_AND_BY_IPC(a_batch_moves_its_blocks_and_no_others),
        STAGED_AND_BY_IPC(atomics_change_their_word_alone),
        STAGED_AND_BY_IPC(every_byte_is_on_the_device_at_the_notification),
    };
    return RUN_TESTS(tests, argc, argv);
}
