// Device memory on the RDMA link, with the CUDA test double. The emulated adapter cannot register that memory, so the
// verbs spy plays the part of nvidia-peermem: it pins the double's pages under their device address.
#include "cuda/buffer.h"
#include "standing.h"

#include <cuda_double.h>
#include <fcntl.h>

#define NO_PEERMEM_VARIABLE "UCOMM_TEST_NO_PEERMEM"

// UCX offers device memory to an adapter only if it finds this file, and looks once.
int access(const char *name, int type)
{
    if (strcmp(name, "/sys/kernel/mm/memory_peers/nv_mem/version") == 0 && getenv(NO_PEERMEM_VARIABLE) == NULL) {
        return 0;
    }
    return faccessat(AT_FDCWD, name, type, 0);
}

static void require_gpudirect(void)
{
    if (!ucx_is_at_least(16)) {
        skip_because("device memory is always staged before UCX 1.16");
    }
    spy_redirect(cuda_double_backing);
    assert_cuda(cudaSetDevice(0));
}

static span span_of(const buffer *b)
{
    return (span){(uint8_t *)b->data, b->size};
}

// Either may be in device memory.
static bool is_copy_of(span copy, const buffer *original)
{
    return memcmp(cuda_double_backing(copy.data), cuda_double_backing(original->data), original->size) == 0;
}

// Moves a pattern between new buffers, and returns how much of it was read from the one into the other.
static size_t move_between(stepped *s, placement from, placement to, size_t length)
{
    static uint64_t seed;
    buffer source = buffer_filled(from, length, ++seed);
    buffer target = buffer_blank(to, length);
    move_message(s, span_of(&source), span_of(&target));
    size_t direct = spy_reads(span_of(&source), span_of(&target)).bytes;
    assert_true(buffer_matches(&target, seed));
    buffer_free(&source);
    buffer_free(&target);
    return direct;
}

static void assert_staged_in_chunks(stepped *s, const char *reason)
{
    buffer source = buffer_filled(DEVICE, SEVERAL_CHUNKS, 1);
    buffer target = buffer_blank(DEVICE, SEVERAL_CHUNKS);
    size_t waits = cuda_double_waits_here();
    move_message(s, span_of(&source), span_of(&target));
    assert_int_equal(cuda_double_waits_here(), waits); // UCX's own copies would block the loop.
    assert_moved_in_bulk(SEVERAL_CHUNKS);
    assert_int_equal(spy_pinned_bytes(span_of(&source)) + spy_pinned_bytes(span_of(&target)), 0);
    assert_true(buffer_matches(&target, 1));
    buffer_free(&source);
    buffer_free(&target);

    const ucomm_counters ends[] = {standing_counters(s->client.near), standing_counters(s->server.near)};
    for (size_t i = 0; i < COUNT(ends); i++) {
        assert_int_equal(ends[i].bytes_direct, 0);
        assert_int_equal(ends[i].bytes_staged, SEVERAL_CHUNKS);
    }
    assert_int_equal(ends[0].bytes_fallback, SEVERAL_CHUNKS);
    assert_path(s->client.near, UCOMM_MEMORY_CUDA, UCOMM_PATH_STAGED, reason);
    assert_int_equal(move_between(s, HOST, HOST, LONG_LENGTH), LONG_LENGTH);
}

// It has its own process, in which UCX finds no driver for device memory and CUDA has no context yet.
OWN_PROCESS_TEST(host_memory_leaves_cuda_alone_and_device_memory_is_staged_without_peermem)
{
    outcome put;
    span local = span_filled(LONG_LENGTH, 1);
    setenv(NO_PEERMEM_VARIABLE, "1", 1);
    site *at = standing_site(DIRECT_ON_HOST, LONG_LENGTH);
    start_put(at->remote, 0, local.data, local.length, NULL, &put);
    site_await(at, &put, UCOMM_OK);
    assert_int_equal(spy_registrations(local), 1);
    assert_int_equal(move_between(&at->s, HOST, HOST, LONG_LENGTH), LONG_LENGTH);
    assert_int_equal(cuda_double_count().contexts, 0);
    assert_int_equal(cuda_double_calls("cuDevicePrimaryCtxRetain"), 0);

    assert_cuda(cudaSetDevice(0));
    assert_zero_copy(&at->s, span_map(LONG_LENGTH), span_map(LONG_LENGTH));
    assert_int_equal(cuda_double_calls("cuMemHostRegister") + cuda_double_calls("cuMemAlloc"), 0);
    standing_finish();

    bool knows_cuda = ucomm_context_cuda_support(spied_context(), NULL) & UCOMM_CUDA_SUPPORT_RDMA;
    assert_staged_in_chunks(standing_connection(), knows_cuda ? "adapter cannot register" : "cuda_copy");
    standing_finish();
    standing_close();
}

static void messages_are_zero_copy(const setup *given)
{
    (void)given;
    require_gpudirect();
    stepped *s = standing_connection();
    size_t staged = cuda_double_count().staged_bytes;
    assert_int_equal(move_between(s, DEVICE, DEVICE, CHUNK + 1), CHUNK + 1);
    assert_int_equal(move_between(s, DEVICE, HOST, LONG_LENGTH), LONG_LENGTH);
    assert_int_equal(move_between(s, HOST, DEVICE, LONG_LENGTH), LONG_LENGTH);
    assert_int_equal(cuda_double_count().staged_bytes, staged);
    const ucomm_counters ends[] = {standing_counters(s->client.near), standing_counters(s->server.near)};
    for (size_t i = 0; i < COUNT(ends); i++) {
        assert_int_equal(ends[i].bytes_direct, CHUNK + 1 + 2 * LONG_LENGTH);
        assert_int_equal(ends[i].bytes_staged + ends[i].bytes_fallback, 0);
    }
    assert_path(s->client.near, UCOMM_MEMORY_CUDA, UCOMM_PATH_RDMA, "");
    standing_finish();
}

// The double gives out the address that was freed last, with new pages behind it.
static void a_registration_lasts_until_its_memory_is_freed(const setup *given)
{
    (void)given;
    const char *first_address = NULL;
    require_gpudirect();
    stepped *s = standing_connection();
    span target = span_map(LONG_LENGTH);
    for (uint64_t seed = 1; seed <= 3; seed++) {
        buffer source = buffer_filled(DEVICE, LONG_LENGTH, seed);
        first_address = seed == 1 ? source.data : first_address;
        assert_ptr_equal(source.data, first_address);
        for (size_t repeat = 0; repeat < 2; repeat++) {
            memset(target.data, 0, target.length);
            move_message(s, span_of(&source), target);
            assert_true(is_copy_of(target, &source));
            assert_int_equal(spy_reads(span_of(&source), target).bytes, LONG_LENGTH);
            assert_int_equal(spy_registrations(span_of(&source)), repeat == 0);
        }
        buffer_free(&source);
    }
    standing_finish();
    span_unmap(target);
}

// Freeing device memory undoes its registration, so a late read would break the connection.
static void a_canceled_send_can_be_freed_before_a_late_receive(const setup *given)
{
    (void)given;
    outcome sent;
    outcome received;
    ucomm_op_id id;
    require_gpudirect();
    stepped *s = standing_connection();
    buffer source = buffer_filled(DEVICE, LONG_LENGTH, 1);
    span target = span_map(LONG_LENGTH);
    start_send(s->client.near, source.data, source.size, OP(.id = &id), &sent);
    spied_settle(s);
    assert_int_equal(counters_of(s->server.near).unclaimed_messages, 1);
    assert_ok(ucomm_cancel(s->client.loop.worker, id));
    await(&s->client.loop, &sent, UCOMM_E_CANCELED);
    buffer_free(&source);

    start_recv(s->server.near, target.data, target.length, NULL, &received);
    stepped_await(s, &received, UCOMM_E_CANCELED);
    assert_int_equal(spy_reads(ANYWHERE, ANYWHERE).requests, 0);
    assert_int_equal(move_between(s, DEVICE, HOST, LONG_LENGTH), LONG_LENGTH);
    standing_finish();
    span_unmap(target);
}

// Puts a pattern from a new buffer, and gets it back into another. Returns how many bytes moved without a copy.
static size_t put_and_get(site *at, placement where, bool runs_target)
{
    static uint64_t seed;
    outcome ends[2];
    buffer source = buffer_filled(where, at->target.size, ++seed);
    buffer target = buffer_blank(where, at->target.size);
    spy_reset();
    start_put(at->remote, 0, source.data, source.size, NULL, &ends[0]);
    assert_ok(ucomm_endpoint_fence(at->s.client.near));
    start_get(at->remote, 0, target.data, target.size, NULL, &ends[1]);
    if (runs_target) {
        stepped_run_until(&at->s, &ends[1].calls);
    }
    await(&at->s.client.loop, &ends[0], UCOMM_OK);
    await(&at->s.client.loop, &ends[1], UCOMM_OK);
    size_t direct =
        spy_writes(span_of(&source), region_of(at)).bytes + spy_reads(region_of(at), span_of(&target)).bytes;
    assert_true(is_copy_of(region_of(at), &source));
    assert_true(buffer_matches(&target, seed));
    buffer_free(&source);
    buffer_free(&target);
    return direct;
}

static void a_device_region_is_direct(const setup *given)
{
    (void)given;
    require_gpudirect();
    site *at = standing_site(ON_DEVICE, LONG_LENGTH);
    assert_int_equal(put_and_get(at, HOST, false), 2 * LONG_LENGTH);
    assert_int_equal(put_and_get(at, DEVICE, false), 2 * LONG_LENGTH);
    assert_int_equal(ucomm_remote_direct(at->remote), UCOMM_DIRECT_HOST | UCOMM_DIRECT_CUDA);
    ucomm_counters counters = standing_counters(at->s.client.near);
    assert_int_equal(counters.bytes_direct, 4 * LONG_LENGTH);
    assert_int_equal(counters.bytes_staged + counters.bytes_fallback, 0);
    standing_finish();
}

static void a_batch_from_the_device_is_direct_unless_a_block_is_short(const setup *given)
{
    (void)given;
    enum {
        BLOCKS = 32,
        STRIDE = 2 * KIB
    };
    outcome put;
    require_gpudirect();
    site *at = standing_site(DIRECT_ON_HOST, (size_t)BLOCKS * STRIDE);
    buffer source = buffer_filled(DEVICE, at->target.size, 1);
    const uint8_t *bytes = cuda_double_backing(source.data);
    for (size_t block = KIB - 1; block <= KIB; block++) {
        ucomm_batch *batch;
        assert_ok(ucomm_batch_create_strided(BLOCKS, block, STRIDE, STRIDE, &batch));
        spy_reset();
        assert_ok(ucomm_put_batch(at->remote, 0, source.data, source.size, batch, NULL, record, fresh(&put)));
        site_await(at, &put, UCOMM_OK);
        assert_int_equal(spy_writes(span_of(&source), region_of(at)).bytes, block == KIB ? BLOCKS * KIB : 0);
        for (size_t start = 0; start < source.size; start += STRIDE) {
            assert_memory_equal(at->target.data + start, bytes + start, block);
            assert_true(is_all(at->target.data + start + block, STRIDE - block, 0));
        }
        assert_ok(ucomm_batch_destroy(batch));
    }
    assert_int_equal(standing_counters(at->s.client.near).bytes_staged, BLOCKS * (KIB - 1));
    standing_finish();
    buffer_free(&source);
}

static void memory_that_the_adapter_refuses_is_staged(const setup *given)
{
    (void)given;
    require_gpudirect();
    spy_redirect(NULL);
    stepped *s = standing_connection();
    assert_staged_in_chunks(s, "adapter cannot register");
    standing_finish();
}

static void accesses_to_and_from_memory_that_the_adapter_refuses_are_served(const setup *given)
{
    (void)given;
    require_gpudirect();
    spy_redirect(NULL);
    site *at = standing_site(ON_DEVICE, LONG_LENGTH);
    assert_int_equal(ucomm_remote_direct(at->remote), 0);
    assert_int_equal(put_and_get(at, HOST, true), 0);
    assert_int_equal(standing_counters(at->s.server.near).bytes_served_in, LONG_LENGTH);
    assert_int_equal(standing_counters(at->s.server.near).bytes_fallback, 2 * LONG_LENGTH);
    standing_finish();

    at = standing_site(DIRECT_ON_HOST, LONG_LENGTH);
    assert_true(ucomm_remote_direct(at->remote) & UCOMM_DIRECT_HOST);
    assert_int_equal(put_and_get(at, DEVICE, true), 0);
    assert_int_equal(standing_counters(at->s.client.near).bytes_fallback, 2 * LONG_LENGTH);
    standing_finish();
}

static void memory_that_some_adapters_refuse_is_staged(const setup *given)
{
    (void)given;
    require_gpudirect();
    stepped *s = standing_connection();
    span host = span_map(LONG_LENGTH);
    span other = span_map(LONG_LENGTH);
    assert_zero_copy(s, host, other);
    bool uses_one_adapter = spy_pinned_bytes(host) < 2 * LONG_LENGTH;
    span_unmap(host);
    span_unmap(other);
    if (uses_one_adapter) {
        standing_finish();
        skip_because("only one adapter is in use");
    }
    buffer source = buffer_filled(DEVICE, CHUNK, 1);
    buffer target = buffer_blank(DEVICE, CHUNK);
    spy_refuse(span_of(&source), 1);
    move_message(s, span_of(&source), span_of(&target));
    assert_true(spy_refusals(span_of(&source)) > 0);
    assert_true(buffer_matches(&target, 1));
    assert_int_equal(standing_counters(s->client.near).bytes_fallback, CHUNK);
    assert_path(s->client.near, UCOMM_MEMORY_CUDA, UCOMM_PATH_STAGED, "adapter & register");
    standing_finish();
    buffer_free(&source);
    buffer_free(&target);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(host_memory_leaves_cuda_alone_and_device_memory_is_staged_without_peermem, ONCE),
        TEST(messages_are_zero_copy, ONCE),
        TEST(a_registration_lasts_until_its_memory_is_freed, ONCE),
        TEST(a_canceled_send_can_be_freed_before_a_late_receive, ONCE),
        TEST(a_device_region_is_direct, ONCE),
        TEST(a_batch_from_the_device_is_direct_unless_a_block_is_short, ONCE),
        TEST(memory_that_the_adapter_refuses_is_staged, ONCE),
        TEST(accesses_to_and_from_memory_that_the_adapter_refuses_are_served, ONCE),
        TEST(memory_that_some_adapters_refuse_is_staged, ONCE),
    };
    int exit_code = RUN_TESTS(tests, argc, argv);
    standing_close();
    return exit_code;
}
