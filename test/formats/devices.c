// The frames of device memory, on the CUDA driver's test double: eager messages, and CUDA IPC with its rules.
#include "ring_peer.h"

#include <cuda.h>
#include <cuda_double.h>
#include <cuda_runtime_api.h>

#define ALL_RIGHTS (UCOMM_ACCESS_READ | UCOMM_ACCESS_WRITE | UCOMM_ACCESS_ATOMIC)

// As in the records.
#define ALLOCATION (128 * KIB)
#define MARGIN 256
#define LENGTH (64 * KIB)

// In the frame of `extents`.
enum {
    AT_LENGTH = 4,
    AT_WORD = 8,
    AT_PAYLOAD = 16,
    AT_SIZE = AT_PAYLOAD + 81,
    AT_INDEX = AT_PAYLOAD + 89,
    AT_OFFSET = AT_INDEX + 2,
    AT_EXTENT_LENGTH = AT_INDEX + 10,
    AT_ADDRESS = AT_INDEX + 18
};

// The library's side. Its message is `text` and then `data`.
typedef struct side {
    pair pair;
    char text[8];
    uint8_t *allocation;
    uint8_t *data;
    outcome result;
    ucomm_op_id id;
} side;

static void put(uint8_t *to, size_t size, uint64_t number)
{
    for (size_t i = 0; i < size; i++) {
        to[i] = (uint8_t)(number >> 8 * i);
    }
}

static uint8_t *allocate_pattern(size_t size, uint64_t seed)
{
    void *allocation;
    assert_int_equal(cudaMalloc(&allocation, size), cudaSuccess);
    assert_int_equal(cudaMemcpy(allocation, scratch_pattern(size, seed), size, cudaMemcpyHostToDevice), cudaSuccess);
    assert_int_equal(cudaDeviceSynchronize(), cudaSuccess); // The copy may return before the device has the bytes.
    return allocation;
}

static void side_open(side *s)
{
    *s = (side){.text = "hello", .allocation = allocate_pattern(ALLOCATION, 1)};
    s->data = s->allocation + MARGIN;
    ring_peer_open(&s->pair, PEER_SEEMS_ANOTHER_PROCESS);
}

static void side_close(side *s)
{
    ring_peer_close(&s->pair);
    assert_int_equal(cudaFree(s->allocation), cudaSuccess);
}

typedef struct exported {
    CUipcMemHandle handle;
    CUdeviceptr start;
    CUdeviceptr address;
} exported;

static exported export_of(const uint8_t *allocation)
{
    exported own = {.start = (uintptr_t)allocation, .address = (uintptr_t)allocation + MARGIN};
    assert_int_equal(cuIpcGetMemHandle(&own.handle, own.start), CUDA_SUCCESS);
    return own;
}

static void assert_export_is_noted(const side *s)
{
    exported own = export_of(s->allocation);
    assert_memory_equal(noted("handle"), &own.handle, sizeof own.handle);
    assert_memory_equal(noted("start"), &own.start, 8);
    assert_memory_equal(noted("address"), &own.address, 8);
}

static void lend_memory(process *parent)
{
    exported own = export_of(allocate_pattern(ALLOCATION, 2));
    process_tell(parent, &own, sizeof own);
    process_meet(parent, NULL);
}

// The records then name an allocation of the lender's.
static void borrow_memory(process *lender)
{
    exported theirs;
    process_start(lender, lend_memory);
    process_hear(lender, &theirs, sizeof theirs);
    note("handle", &theirs.handle, sizeof theirs.handle);
    note("start", &theirs.start, 8);
    note("address", &theirs.address, 8);
}

static void dismiss(process *lender)
{
    process_meet(lender, NULL);
    assert_int_equal(process_wait(lender), 0);
}

static void assert_data(const side *s, const void *expected, size_t length)
{
    void *copy = scratch_allocate(length);
    assert_int_equal(cudaMemcpy(copy, s->data, length, cudaMemcpyDeviceToHost), cudaSuccess);
    assert_memory_equal(copy, expected, length);
}

static void assert_data_is_the_lenders(const side *s, size_t length)
{
    assert_data(s, (uint8_t *)scratch_pattern(ALLOCATION, 2) + MARGIN, length);
}

static void small_messages_from_a_device(const setup *given)
{
    (void)given;
    side s;
    side_open(&s);
    pair *p = &s.pair;
    assert_int_equal(cudaMemcpy(s.data, "hello", 5, cudaMemcpyHostToDevice), cudaSuccess);
    start_send(p->near, s.data, 5, OP(.tag = 7), &s.result);
    hear_on_link(p, "from_device");
    await(&p->loop, &s.result, UCOMM_OK);
    const ucomm_buffer frames[] = {{.data = s.text, .length = 2}, {.data = s.data + 2, .length = 3}};
    assert_ok(ucomm_sendv(p->near, frames, 2, OP(.tag = 7, .flags = UCOMM_SEND_FRAMES), INTO(&s.result)));
    hear_on_link(p, "frame_from_device");
    await(&p->loop, &s.result, UCOMM_OK);

    const char *const records[] = {"from_device", "frame_from_device"};
    for (size_t i = 0; i < COUNT(records); i++) {
        say_on_link(p, records[i]);
        assert_ok(ucomm_probe(p->near, OP(.tag = 7), INTO(&s.result)));
        await(&p->loop, &s.result, UCOMM_OK);
        assert_int_equal(s.result.frame_count, i + 1);
        assert_int_equal(s.result.frames[0].memory, i == 0 ? UCOMM_MEMORY_CUDA : UCOMM_MEMORY_HOST);
        assert_int_equal(s.result.frames[i].memory, UCOMM_MEMORY_CUDA);
        start_recv(p->near, s.data, 8, OP(.tag = 7), &s.result);
        await(&p->loop, &s.result, UCOMM_OK);
        assert_data(&s, "hello", 5);
    }
    side_close(&s);
}

static void start_sending(side *s)
{
    const ucomm_buffer buffers[] = {{.data = s->text, .length = 5}, {.data = s->data, .length = LENGTH}};
    assert_ok(ucomm_sendv(s->pair.near, buffers, 2, OP(.tag = 7, .id = &s->id), INTO(&s->result)));
    hear_on_link(&s->pair, "ipc_rts");
}

static void start_receiving(side *s)
{
    memset(s->text, 0, sizeof s->text);
    const ucomm_buffer buffers[] = {{.data = s->text, .length = 5}, {.data = s->data, .length = LENGTH}};
    assert_ok(ucomm_recvv(s->pair.near, buffers, 2, OP(.tag = 7, .id = &s->id), INTO(&s->result)));
    say_on_link(&s->pair, "ipc_rts");
    hear_on_link(&s->pair, "cts_ipc");
}

static void exchange(side *s, const char *said, const char *heard)
{
    say_on_link(&s->pair, said);
    hear_on_link(&s->pair, heard);
}

// The answer to a REWIND shows that the library has taken all the frames before it, and has no more to say. It must be
// the first REWIND of its connection.
static void assert_in_good_standing(side *s)
{
    bytes sign_of_life = record_bytes("rewind");
    put(sign_of_life.data + AT_WORD, 8, 0);
    say_packet(&s->pair, sign_of_life);
    hear_on_link(&s->pair, "rewound");
}

static void the_library_sends_by_cuda_ipc(const setup *given)
{
    (void)given;
    side s;
    side_open(&s);
    start_sending(&s);
    exchange(&s, "cts_ipc", "extents");
    assert_export_is_noted(&s);
    exchange(&s, "copied", "seal");
    exchange(&s, "resume", "data");
    assert_pending(&s.result);
    say_on_link(&s.pair, "received");
    await(&s.pair.loop, &s.result, UCOMM_OK);

    start_sending(&s);
    exchange(&s, "cts_ipc", "extents");
    exchange(&s, "rewind", "rewound");
    exchange(&s, "cts_ipc", "extents");
    exchange(&s, "could_not_map", "seal");
    assert_path(s.pair.near, UCOMM_MEMORY_CUDA, UCOMM_PATH_STAGED, "could not open");
    say_on_link(&s.pair, "dismiss");
    await(&s.pair.loop, &s.result, UCOMM_OK);
    side_close(&s);
}

// An allocation of one fragment is not worth mapping, so there is no extent.
static void a_send_that_has_given_up_does_not_seal(const setup *given)
{
    (void)given;
    side s;
    side_open(&s);
    uint8_t *small = allocate_pattern(LENGTH / 2, 1);
    const ucomm_buffer halves[] = {
        {.data = s.text, .length = 5}, {.data = small, .length = LENGTH / 2}, {.data = small, .length = LENGTH / 2}};
    assert_ok(ucomm_sendv(s.pair.near, halves, 3, OP(.tag = 7, .id = &s.id), INTO(&s.result)));
    hear_on_link(&s.pair, "ipc_rts");
    exchange(&s, "cts_ipc", "no_extents");
    assert_ok(ucomm_cancel(s.pair.loop.worker, s.id));
    hear_on_link(&s.pair, "withdraw");
    await(&s.pair.loop, &s.result, UCOMM_E_CANCELED);
    assert_int_equal(cudaFree(small), cudaSuccess);

    say_on_link(&s.pair, "copied_nothing"); // It has crossed the WITHDRAW.
    assert_in_good_standing(&s);
    side_close(&s);
}

static void the_library_receives_by_cuda_ipc(const setup *given)
{
    (void)given;
    side s;
    process lender;
    side_open(&s);
    borrow_memory(&lender);
    start_receiving(&s);
    exchange(&s, "extents", "copied");
    exchange(&s, "seal", "resume");
    exchange(&s, "data", "received");
    await(&s.pair.loop, &s.result, UCOMM_OK);
    assert_string_equal(s.text, "hello");
    assert_data_is_the_lenders(&s, LENGTH);
    side_close(&s);
    dismiss(&lender);
}

static void what_was_copied_counts_for_nothing_without_a_seal(const setup *given)
{
    (void)given;
    side s;
    process lender;
    side_open(&s);
    borrow_memory(&lender);
    start_receiving(&s);
    exchange(&s, "extents", "copied");
    say_on_link(&s.pair, "withdraw");
    await(&s.pair.loop, &s.result, UCOMM_E_CANCELED);
    side_close(&s);
    dismiss(&lender);
}

// The record's own handle is not one that CUDA can open.
static void the_library_asks_for_what_it_has_not_copied(const setup *given)
{
    (void)given;
    for (int has_extents = 0; has_extents <= 1; has_extents++) {
        side s;
        side_open(&s);
        start_receiving(&s);
        exchange(&s, has_extents ? "extents" : "no_extents", has_extents ? "could_not_map" : "copied_nothing");
        exchange(&s, "seal", "resume_staged");
        side_close(&s);
    }
}

static void a_device_region_is_attached(const setup *given)
{
    (void)given;
    side s;
    side_open(&s);
    ucomm_region *region;
    uint8_t key[UCOMM_KEY_SIZE];
    assert_ok(ucomm_region_register(s.pair.loop.worker, s.data, 64, ALL_RIGHTS,
                                    OPTIONS(region, .flags = UCOMM_REGION_DIRECT), &region));
    assert_ok(ucomm_region_export(region, key));
    note("key", key + 8, 8);
    exchange(&s, "attach_any", "exported");
    assert_export_is_noted(&s);
    say_on_link(&s.pair, "detach");

    process lender;
    borrow_memory(&lender);
    for (int is_within = 0; is_within <= 1; is_within++) {
        ucomm_remote *remote;
        assert_ok(ucomm_remote_import(s.pair.near, key, sizeof key, NULL, INTO(&s.result), &remote));
        hear_on_link(&s.pair, "attach_any");
        bytes answer = record_bytes("exported");
        put(answer.data + answer.length - 8, 8, MARGIN + 63U + (unsigned)is_within);
        say_packet(&s.pair, answer);
        await(&s.pair.loop, &s.result, UCOMM_OK);
        assert_int_equal(ucomm_remote_direct(remote), is_within ? UCOMM_DIRECT_CUDA : 0);
        if (is_within) {
            assert_ok(ucomm_get(remote, 0, s.data, 64, NULL, INTO(&s.result)));
            await(&s.pair.loop, &s.result, UCOMM_OK);
            assert_data_is_the_lenders(&s, 64);
        }
        assert_ok(ucomm_remote_destroy(remote));
        hear_on_link(&s.pair, "detach");
    }
    side_close(&s);
    dismiss(&lender);
}

// All frames before it are accepted, so only `wrong` can be at fault.
static void assert_cut_off_by(side *s, bytes wrong)
{
    assert_in_good_standing(s);
    outcome over;
    watch_close(s->pair.near, &over);
    say_packet(&s->pair, wrong);
    await(&s->pair.loop, &over, UCOMM_E_PROTOCOL);
    char facts[32];
    snprintf(facts, sizeof facts, "type %d & rules", wrong.data[0]);
    assert_contains(over.message, facts);
    cuda_double_behave();
    await(&s->pair.loop, &s->result, UCOMM_E_PROTOCOL);
    side_close(s);
    assert_int_equal(cuda_double_count().ipc_mappings, 0);
}

static bytes cut_to(bytes frame, size_t length)
{
    put(frame.data + AT_LENGTH, 4, length);
    return (bytes){frame.data, AT_PAYLOAD + length};
}

static void the_receivers_frames_must_come_in_turn(const setup *given)
{
    (void)given;
    static const char *const steps[][2] = {{"cts_ipc", "extents"}, {"copied", "seal"}, {"resume", "data"}};
    static const struct {
        size_t steps;
        const char *record_name;
    } wrong[] = {{0, "copied"}, {0, "resume"}, {1, "cts_ipc"}, {1, "cts"},    {1, "resume"}, {2, "cts_ipc"},
                 {2, "cts"},    {2, "copied"}, {3, "cts_ipc"}, {3, "copied"}, {3, "resume"}};
    for (size_t i = 0; i < COUNT(wrong); i++) {
        side s;
        side_open(&s);
        start_sending(&s);
        for (size_t step = 0; step < wrong[i].steps; step++) {
            exchange(&s, steps[step][0], steps[step][1]);
        }
        assert_cut_off_by(&s, record_bytes(wrong[i].record_name));
    }
}

static void a_copied_must_not_be_empty(const setup *given)
{
    (void)given;
    side s;
    side_open(&s);
    start_sending(&s);
    exchange(&s, "cts_ipc", "extents");
    assert_cut_off_by(&s, cut_to(record_bytes("copied"), 0));
}

static void the_senders_frames_must_come_in_turn(const setup *given)
{
    (void)given;
    static const char *const steps[][2] = {{"extents", "copied"}, {"seal", "resume"}};
    static const struct {
        size_t steps;
        const char *record_name;
    } wrong[] = {{0, "seal"}, {0, "data"}, {1, "no_extents"}, {1, "data"}, {2, "no_extents"}, {2, "seal"}};
    for (size_t i = 0; i < COUNT(wrong); i++) {
        side s;
        process lender;
        side_open(&s);
        borrow_memory(&lender);
        start_receiving(&s);
        for (size_t step = 0; step < wrong[i].steps; step++) {
            exchange(&s, steps[step][0], steps[step][1]);
        }
        assert_cut_off_by(&s, record_bytes(wrong[i].record_name));
        dismiss(&lender);
    }
}

static void the_sender_must_wait_for_the_copy(const setup *given)
{
    (void)given;
    const char *const wrong[] = {"seal", "no_extents"};
    for (size_t i = 0; i < COUNT(wrong); i++) {
        side s;
        process lender;
        side_open(&s);
        borrow_memory(&lender);
        start_receiving(&s);
        cuda_double_hold_copies(0);
        say_on_link(&s.pair, "extents");
        for (double deadline = now_ms() + PATIENCE_MS; cuda_double_copies_touching(s.data, LENGTH) == 0;) {
            assert_true(now_ms() < deadline);
            loop_run_for(&s.pair.loop, 1);
        }
        assert_cut_off_by(&s, record_bytes(wrong[i]));
        dismiss(&lender);
    }
}

static void extents_must_be_whole(const setup *given)
{
    (void)given;
    const size_t wrong_lengths[] = {0, 2, 88, 89, 90, 114, 116};
    for (size_t i = 0; i < COUNT(wrong_lengths); i++) {
        side s;
        side_open(&s);
        start_receiving(&s);
        assert_cut_off_by(&s, cut_to(record_bytes("extents"), wrong_lengths[i]));
    }
}

static void say_first_byte_as_an_extent(side *s)
{
    bytes first = record_bytes("extents");
    first.data[AT_PAYLOAD] = 0;
    put(first.data + AT_INDEX, 2, 0);
    put(first.data + AT_EXTENT_LENGTH, 8, 1);
    say_packet(&s->pair, first);
}

// An extent that would follow that one, in an allocation that starts at 4,096, with one field set to this value.
static bytes next_extent(size_t at, uint64_t value)
{
    bytes next = record_bytes("extents");
    put(next.data + AT_SIZE - 8, 8, 4096);
    put(next.data + AT_OFFSET, 8, 6);
    put(next.data + AT_EXTENT_LENGTH, 8, 100);
    put(next.data + AT_ADDRESS, 8, 4096);
    put(next.data + at, at == AT_INDEX ? 2 : 8, value);
    return next;
}

static void extents_must_rise_within_the_message_and_their_allocation(const setup *given)
{
    (void)given;
    static const struct {
        size_t at;
        uint64_t right, wrong;
    } limits[] = {{AT_INDEX, 1, 0},
                  {AT_INDEX, 64999, 65000},
                  {AT_OFFSET, 6, 5},
                  {AT_OFFSET, 5 + LENGTH - 100, 5 + LENGTH - 99},
                  {AT_OFFSET, 6, UINT64_MAX},
                  {AT_EXTENT_LENGTH, 1, 0},
                  {AT_EXTENT_LENGTH, LENGTH - 1, LENGTH},
                  {AT_EXTENT_LENGTH, 1, UINT64_MAX},
                  {AT_ADDRESS, 4096, 4095},
                  {AT_ADDRESS, 4096 + ALLOCATION - 100, 4096 + ALLOCATION - 99},
                  {AT_ADDRESS, 4096, UINT64_MAX},
                  {AT_SIZE, 100, 99}};
    for (size_t i = 0; i < 2 * COUNT(limits); i++) {
        side s;
        side_open(&s);
        start_receiving(&s);
        say_first_byte_as_an_extent(&s);
        bytes next = next_extent(limits[i / 2].at, i % 2 == 0 ? limits[i / 2].right : limits[i / 2].wrong);
        next.data[AT_PAYLOAD] = 0;
        if (i % 2 == 0) {
            say_packet(&s.pair, next);
        }
        assert_cut_off_by(&s, i % 2 == 0 ? record_bytes("seal") : next);
    }
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(small_messages_from_a_device, ONCE),
        TEST(the_library_sends_by_cuda_ipc, ONCE),
        TEST(a_send_that_has_given_up_does_not_seal, ONCE),
        TEST(the_library_receives_by_cuda_ipc, ONCE),
        TEST(what_was_copied_counts_for_nothing_without_a_seal, ONCE),
        TEST(the_library_asks_for_what_it_has_not_copied, ONCE),
        TEST(a_device_region_is_attached, ONCE),
        TEST(the_receivers_frames_must_come_in_turn, ONCE),
        TEST(a_copied_must_not_be_empty, ONCE),
        TEST(the_senders_frames_must_come_in_turn, ONCE),
        TEST(the_sender_must_wait_for_the_copy, ONCE),
        TEST(extents_must_be_whole, ONCE),
        TEST(extents_must_rise_within_the_message_and_their_allocation, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
