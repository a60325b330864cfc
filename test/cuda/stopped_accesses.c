// Accesses to device memory that a revoke or a fault stops. Built for the test double, and for a real GPU.
#include "initiator.h"
#include "kernel.h"

// Accesses that follow each other until one fails, so that one is always under way.
typedef struct chain {
    initiator *self;
    bool is_put;
    size_t successes;
    outcome last;
} chain;

static int extend(chain *accesses);

static void go_on(const ucomm_result *result, void *arg)
{
    chain *accesses = arg;
    accesses->successes += result->status == UCOMM_OK;
    if (result->status != UCOMM_OK || extend(accesses) != UCOMM_OK) {
        record(result, &accesses->last);
    }
}

static int extend(chain *accesses)
{
    const initiator *self = accesses->self;
    const ucomm_op_options *options = OP(.flags = UCOMM_BUFFER_READY);
    return accesses->is_put ? ucomm_put(self->remote, 0, self->local.data, REGION_SIZE, options, go_on, accesses)
                            : ucomm_get(self->remote, 0, self->local.data, REGION_SIZE, options, go_on, accesses);
}

// Returns when an access has succeeded, and the target has begun to serve the next, or the initiator to copy it.
static void start_chain(chain *accesses, initiator *self, bool is_put)
{
    uint64_t staged = 0;
    *accesses = (chain){.self = self, .is_put = is_put};
    kernel_fill_now(&self->local, IN_BUFFER);
    assert_ok(extend(accesses));
    for (double deadline = now_ms() + PATIENCE_MS;
         self->is_direct ? accesses->successes == 0 : staged <= REGION_SIZE;) {
        assert_true(now_ms() < deadline && accesses->last.calls == 0);
        take_turn(&self->pair, NULL);
        run_errand(&self->pair, take_turn, NULL, 0);
        staged = staged_by_target(self);
    }
    take_turn(&self->pair, NULL);
    assert_int_equal(counters_of(self->pair.near).bytes_direct > 0, self->is_direct);
}

// A served access is stopped without its initiator's help, and a direct one only with it.
static void revoke_during_copies(const setup *given, bool is_put)
{
    initiator self;
    chain accesses;
    initiator_open(&self, given);
    start_chain(&accesses, &self, is_put);
    target_starts_revoke(&self);
    for (size_t turn = 0; self.is_direct && turn < 100; turn++) {
        assert_int_equal(target_goes_on_revoking(&self).calls, 0);
    }
    for (double deadline = now_ms() + PATIENCE_MS; !self.is_direct && target_goes_on_revoking(&self).calls == 0;) {
        assert_true(now_ms() < deadline);
    }
    await_revoke(&self);
    await_in_turns(&self.pair, &accesses.last, UCOMM_E_REVOKED);
    assert_int_equal(ucomm_remote_direct(self.remote), 0);
    assert_int_equal(count_filled(&self.local, is_put ? IN_BUFFER : IN_REGION), REGION_SIZE);
    assert_int_equal(count_remotely(&self, AFTER_REVOKE), REGION_SIZE);
    initiator_close(&self);
}

static void no_put_writes_after_a_revoke(const setup *given)
{
    revoke_during_copies(given, true);
}

static void no_get_reads_after_a_revoke(const setup *given)
{
    revoke_during_copies(given, false);
}

static void fault(pair *p, void *unused)
{
    (void)p, (void)unused;
    kernel_fault(cudaStreamLegacy);
    assert_int_not_equal(cudaStreamSynchronize(cudaStreamLegacy), cudaSuccess);
}

static void a_targets_fault_ends_a_served_access(const setup *given)
{
    initiator self;
    chain accesses;
    initiator_open(&self, given);
    start_chain(&accesses, &self, true);
    run_errand(&self.pair, fault, NULL, 0);
    await_in_turns(&self.pair, &accesses.last, UCOMM_E_PEER_LOST);
    initiator_close(&self);
}

OWN_PROCESS_TEST(an_initiators_fault_ends_its_access_and_spares_the_target)
{
    initiator self;
    chain accesses;
    initiator_open(&self, given);
    start_chain(&accesses, &self, false);
    fault(NULL, NULL);
    await_in_turns(&self.pair, &accesses.last, UCOMM_E_DEVICE);
    loop_close(&self.pair.loop);
    assert_int_equal(count_remotely(&self, IN_REGION), REGION_SIZE);
    dismiss_peer(&self.pair);
}

int main(int argc, char **argv)
{
    skip_without_gpus(1);
    const test_case tests[] = {
        STAGED_AND_BY_IPC(no_put_writes_after_a_revoke),
        STAGED_AND_BY_IPC(no_get_reads_after_a_revoke),
        TEST(a_targets_fault_ends_a_served_access, EACH_LINK),
        STAGED_AND_BY_IPC(an_initiators_fault_ends_its_access_and_spares_the_target),
    };
    return RUN_TESTS(tests, argc, argv);
}
