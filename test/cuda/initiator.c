#include "initiator.h"

#include "kernel.h"

struct exposure exposed;
static outcome revoked;

static void note(const ucomm_result *result, void *unused)
{
    (void)unused;
    exposed.had_pattern_at_notice = buffer_matches(&exposed.memory, LOCAL_SEED);
    record(result, &exposed.notice);
}

static void expose(pair *p, void *key)
{
    exposed.memory = buffer_blank(DEVICE, REGION_SIZE);
    kernel_fill_now(&exposed.memory, IN_REGION);
    const uint32_t rights = UCOMM_ACCESS_READ | UCOMM_ACCESS_WRITE | UCOMM_ACCESS_ATOMIC;
    const ucomm_region_options *options =
        OPTIONS(region, .flags = wants_ipc(&p->setup) ? UCOMM_REGION_DIRECT : 0, .on_notify = note);
    assert_ok(
        ucomm_region_register(p->loop.worker, exposed.memory.data, REGION_SIZE, rights, options, &exposed.region));
    assert_ok(ucomm_region_export(exposed.region, key));
}

void initiator_prepare(initiator *self, const setup *given, uint8_t *key)
{
    self->is_direct = wants_ipc(given);
    pair_open_remote(&self->pair, given, errand_peer);
    self->local = buffer_filled(DEVICE, REGION_SIZE, LOCAL_SEED);
    kernel_prepare();
    run_errand(&self->pair, expose, memset(key, 0, UCOMM_KEY_SIZE), UCOMM_KEY_SIZE);
}

void initiator_open(initiator *self, const setup *given)
{
    uint8_t key[UCOMM_KEY_SIZE];
    outcome imported;
    initiator_prepare(self, given, key);
    assert_ok(ucomm_remote_import(self->pair.near, key, sizeof key, NULL, record, fresh(&imported), &self->remote));
    await_in_turns(&self->pair, &imported, UCOMM_OK);
    assert_int_equal(ucomm_remote_direct(self->remote), self->is_direct ? UCOMM_DIRECT_CUDA : 0);
}

void initiator_close(initiator *self)
{
    loop_close(&self->pair.loop);
    if (self->pair.peer.pid != 0) {
        dismiss_peer(&self->pair);
    }
    buffer_free(&self->local);
}

static void count_staged(pair *p, void *staged)
{
    *(uint64_t *)staged = counters_of(p->near).bytes_staged;
}

uint64_t staged_by_target(initiator *self)
{
    uint64_t staged = 0;
    run_errand(&self->pair, count_staged, &staged, sizeof staged);
    return staged;
}

static void count_in_region(pair *p, void *byte_then_count)
{
    (void)p;
    size_t *value = byte_then_count;
    *value = count_filled(&exposed.memory, (unsigned char)*value);
}

size_t count_remotely(initiator *self, unsigned char byte)
{
    size_t value = byte;
    run_errand(&self->pair, count_in_region, &value, sizeof value);
    return value;
}

static void overwrite_region(const ucomm_result *result, void *unused)
{
    (void)unused;
    kernel_fill_now(&exposed.memory, AFTER_REVOKE);
    record(result, &revoked);
}

static void start_revoking(pair *p, void *unused)
{
    (void)p, (void)unused;
    assert_ok(ucomm_region_revoke(exposed.region, NULL, OP(.timeout_ms = PATIENCE_MS), overwrite_region, NULL));
}

void target_starts_revoke(initiator *self)
{
    run_errand(&self->pair, start_revoking, NULL, 0);
}

static void tell_of_revoke(pair *p, void *told)
{
    take_turn(p, NULL);
    *(outcome *)told = revoked;
}

outcome target_goes_on_revoking(initiator *self)
{
    outcome told = {0};
    run_errand(&self->pair, tell_of_revoke, &told, sizeof told);
    return told;
}

void await_revoke(initiator *self)
{
    outcome told = {0};
    for (double deadline = now_ms() + PATIENCE_MS; told.calls == 0 && now_ms() < deadline;) {
        take_turn(&self->pair, NULL);
        told = target_goes_on_revoking(self);
    }
    assert_ended(&told, UCOMM_OK);
}
