// Frames, claims, handlers, calls and the stream are used again and again, with each of the library's allocations
// failing in turn. Every operation ends once, what arrives is right, and nothing stalls unless a failure was reported.
#include "failing_allocator.h"
#include "support/messages.h"

#define ALLOCATIONS_MAX 2000
#define ECHO 1
#define CLAIMER 2
#define HEADER_LENGTH 40
#define SEED 1

// Callbacks start operations too, so they all count here. Every payload and header is the same pattern.
static struct {
    size_t started;
    size_t ended;
    size_t failed;
    size_t wrong;
    buffer_list shapes[3];
    const void *header;
} talk;

static bool was_refused(int status)
{
    talk.wrong += status != UCOMM_OK && (status != UCOMM_E_NO_RESOURCE || !strstr(ucomm_last_error(), "memory"));
    return status != UCOMM_OK;
}

// Only one allocation fails, so a call that was refused can be made again.
#define INSIST(call) (talk.wrong += was_refused(call) && (call) != UCOMM_OK)
#define START(call) (talk.started++, INSIST(call))

static void on_end(const ucomm_result *result, void *arg)
{
    (void)arg;
    talk.ended++;
    talk.failed += result->status != UCOMM_OK;
}

static void check_message(const ucomm_result *result)
{
    talk.wrong +=
        result->header_length != HEADER_LENGTH || !pattern_matches(result->header, HEADER_LENGTH, SEED) ||
        !pattern_matches(buffers_joined(result->frames, result->frame_count, result->length), result->length, SEED);
}

static void on_allocated(const ucomm_result *result, void *arg)
{
    on_end(result, arg);
    if (result->status == UCOMM_OK) {
        check_message(result);
        for (size_t i = 0; i < result->frame_count; i++) {
            free(result->frames[i].data);
        }
    }
}

static void on_filled(const ucomm_result *result, void *target)
{
    on_end(result, NULL);
    talk.wrong += result->status == UCOMM_OK && !pattern_matches(target, result->length, SEED);
}

static void receive_claim(const ucomm_result *result, void *arg)
{
    (void)arg;
    char *target = scratch_allocate(result->length);
    const ucomm_buffer list[] = {{.data = target, .length = 1}, {.data = target + 1, .length = result->length - 1}};
    START(ucomm_claim_recv(result->claim, list, COUNT(list), NULL, on_filled, target));
}

static void on_probed(const ucomm_result *result, void *arg)
{
    on_end(result, arg);
    if (result->status == UCOMM_OK) {
        receive_claim(result, arg);
    }
}

static const ucomm_op_options *sending(size_t shape)
{
    static ucomm_op_options options;
    options = *OP(.header = talk.header, .header_length = HEADER_LENGTH, .flags = shape == 2 ? UCOMM_SEND_FRAMES : 0);
    return &options;
}

static void reply_in_kind(const ucomm_result *result, void *arg)
{
    (void)arg;
    check_message(result);
    size_t shape = result->frame_count > 1 ? 2 : result->length > SMALL_SIZE;
    START(ucomm_reply(ucomm_endpoint_worker(result->endpoint), result->call, ALL_OF(talk.shapes[shape]), sending(shape),
                      on_end, NULL));
}

static void use_everything(pair *p, size_t shape)
{
    buffer_list source = talk.shapes[shape];
    ucomm_op_options calling = *sending(shape);
    calling.flags |= UCOMM_RECV_ALLOCATE;
    for (size_t i = 0; i < 2; i++) {
        START(ucomm_sendv(p->near, ALL_OF(source), sending(shape), on_end, NULL));
    }
    START(ucomm_send_to_handler(p->near, CLAIMER, ALL_OF(source), sending(shape), on_end, NULL));
    START(ucomm_call(p->near, ECHO, ALL_OF(source), NULL, 0, &calling, on_allocated, NULL));
    void *bytes = scratch_pattern(source.length, SEED);
    START(ucomm_write(p->near, bytes, source.length, NULL, on_end, NULL));
    loop_run_until_quiet(&p->loop); // Messages that arrive before their receives need the most memory.

    void *target = scratch_allocate(source.length);
    START(ucomm_recv(ucomm_worker_any_endpoint(p->loop.worker), NULL, 0, OP(.flags = UCOMM_RECV_ALLOCATE), on_allocated,
                     NULL));
    START(ucomm_probe(p->far, OP(.flags = UCOMM_RECV_CLAIM), on_probed, NULL));
    START(ucomm_read(p->far, target, source.length, OP(.flags = UCOMM_READ_EXACT), on_filled, target));
    loop_run_until_quiet(&p->loop);
}

// Returns whether an allocation failed.
static bool converse(long successes)
{
    memset(&talk, 0, sizeof talk);
    talk.header = scratch_pattern(HEADER_LENGTH, SEED);
    talk.shapes[0] = list_filled(LIST(1, SMALL_SIZE - 1), SEED);
    talk.shapes[1] = list_filled(LIST(70 * KIB, 1), SEED);
    talk.shapes[2] = list_filled(LIST(1, 0, 70 * KIB), SEED);
    pair p;
    // These allocations are the same on every link, and this one is the quickest to bring up.
    pair_open(&p, &(setup){.spin_us = UCOMM_SPIN_NONE, .endpoint.links = UCOMM_LINK_SOCKET});
    allocator_fail_after(successes);
    INSIST(ucomm_worker_set_handler(p.loop.worker, ECHO, NULL, reply_in_kind, NULL));
    INSIST(ucomm_worker_set_handler(p.loop.worker, CLAIMER, OP(.flags = UCOMM_RECV_CLAIM), receive_claim, NULL));
    for (size_t shape = 0; shape < COUNT(talk.shapes) && talk.failed == 0; shape++) {
        use_everything(&p, shape);
        for (double deadline = now_ms() + PATIENCE_MS; talk.failed == 0 && talk.ended < talk.started;) {
            assert_true(now_ms() < deadline);
            loop_run_for(&p.loop, 1);
        }
    }
    bool has_failed = allocator_has_failed();
    assert_true(has_failed || talk.failed == 0);
    pair_close(&p);
    assert_int_equal(talk.ended, talk.started);
    assert_int_equal(talk.wrong, 0);
    scratch_release();
    return has_failed;
}

static void each_allocation_of_every_kind_of_message_fails_once(const setup *given)
{
    (void)given;
    long successes = 0;
    while (converse(successes)) {
        assert_true(++successes < ALLOCATIONS_MAX);
    }
    assert_true(successes > 30);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {TEST(each_allocation_of_every_kind_of_message_fails_once, ONCE)};
    return RUN_TESTS(tests, argc, argv);
}
