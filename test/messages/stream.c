// Each endpoint's byte stream.
#include "support/messages.h"

#define EXACT(...) OP(.flags = UCOMM_READ_EXACT, __VA_ARGS__)

static void write_text(pair *p, const char *text)
{
    outcome written;
    assert_ok(ucomm_write(p->near, text, strlen(text), NULL, INTO(&written)));
    await(&p->loop, &written, UCOMM_OK);
    assert_int_equal(written.length, strlen(text));
    loop_run_until_quiet(&p->loop);
}

// Starts a read into a zeroed text with room for a terminator.
static const char *start_read(pair *p, size_t capacity, const ucomm_op_options *options, outcome *result)
{
    char *text = scratch_allocate(capacity + 1);
    assert_ok(ucomm_read(p->far, text, capacity, options, INTO(result)));
    assert_pending(result);
    return text;
}

#define await_text(p, result, status, text, expected)                                                                  \
    (await(&(p)->loop, result, status), assert_string_equal(text, expected),                                           \
     assert_int_equal((result)->length, strlen(expected)))

static void a_read_takes_what_there_is_across_writes(const setup *given)
{
    pair p;
    pair_open(&p, given);
    outcome step;
    const char *text = start_read(&p, 100, NULL, &step);
    write_text(&p, "");
    assert_pending(&step);
    write_text(&p, "one");
    await_text(&p, &step, UCOMM_OK, text, "one");

    write_text(&p, "two");
    write_text(&p, "three");
    text = start_read(&p, 5, NULL, &step);
    await_text(&p, &step, UCOMM_OK, text, "twoth");
    text = start_read(&p, 100, NULL, &step);
    await_text(&p, &step, UCOMM_OK, text, "ree");
    assert_no_message(&p.loop, p.far);
    pair_close(&p);
}

static void reads_are_served_in_the_order_posted(const setup *given)
{
    pair p;
    pair_open(&p, given);
    outcome steps[3];
    const char *first = start_read(&p, 6, EXACT(), &steps[0]);
    const char *second = start_read(&p, 2, NULL, &steps[1]);
    const char *third = start_read(&p, 3, EXACT(), &steps[2]);
    write_text(&p, "abcde");
    assert_int_equal(steps[0].calls + steps[1].calls + steps[2].calls, 0);
    write_text(&p, "fghijkl");
    await_text(&p, &steps[0], UCOMM_OK, first, "abcdef");
    await_text(&p, &steps[1], UCOMM_OK, second, "gh");
    await_text(&p, &steps[2], UCOMM_OK, third, "ijk");
    pair_close(&p);
}

static void a_timeout_or_a_cancel_reports_the_part_that_was_read(const setup *given)
{
    pair p;
    pair_open(&p, given);
    outcome step;
    write_text(&p, "early");
    const char *text = start_read(&p, 100, EXACT(.timeout_ms = 10), &step);
    await_text(&p, &step, UCOMM_E_TIMEOUT, text, "early");

    ucomm_op_id id;
    outcome next;
    text = start_read(&p, 100, EXACT(.id = &id), &step);
    const char *next_text = start_read(&p, 100, NULL, &next);
    write_text(&p, "later");
    assert_ok(ucomm_cancel(p.loop.worker, id));
    await_text(&p, &step, UCOMM_E_CANCELED, text, "later");
    write_text(&p, "last");
    await_text(&p, &next, UCOMM_OK, next_text, "last");
    pair_close(&p);
}

static void a_close_on_either_side_reports_the_part_that_was_read(const setup *given)
{
    for (size_t side = 0; side < 2; side++) {
        pair p;
        pair_open(&p, given);
        outcome step;
        outcome closed;
        const char *text = start_read(&p, 100, EXACT(), &step);
        write_text(&p, "part");
        start_close(side == 0 ? p.near : p.far, NULL, &closed);
        await_text(&p, &step, side == 0 ? UCOMM_E_CLOSED : UCOMM_E_CANCELED, text, "part");
        await(&p.loop, &closed, UCOMM_OK);
        pair_close(&p);
    }
}

static void bytes_written_before_a_close_can_be_read_after_it(const setup *given)
{
    pair p;
    pair_open(&p, given);
    outcome step;
    assert_ok(ucomm_write(p.near, scratch_pattern(given->size, 1), given->size, NULL, NULL, NULL));
    assert_ok(ucomm_write(p.near, "end", 3, NULL, NULL, NULL));
    start_close(p.near, NULL, &step);
    await(&p.loop, &step, UCOMM_OK);
    const char *text = start_read(&p, given->size, EXACT(), &step);
    await(&p.loop, &step, UCOMM_OK);
    assert_pattern(text, given->size, 1);
    text = start_read(&p, 100, NULL, &step);
    await_text(&p, &step, UCOMM_OK, text, "end");
    text = start_read(&p, 100, NULL, &step);
    await_text(&p, &step, UCOMM_E_CLOSED, text, "");
    pair_close(&p);
}

static void a_writer_is_held_to_the_unclaimed_limit_however_tiny(const setup *given)
{
    const size_t limits[] = {1, 100, 129, 5000, MIB};
    for (size_t i = 0; i < COUNT(limits); i++) {
        setup limited = *given;
        limited.endpoint.unclaimed_limit = limits[i];
        pair p;
        pair_open(&p, &limited);
        size_t length = 3 * limits[i] + 200;
        outcome written;
        outcome step;
        assert_ok(ucomm_write(p.near, scratch_pattern(length, 1), length, NULL, INTO(&written)));
        loop_run_until_quiet(&p.loop);
        assert_pending(&written);
        assert_int_equal(ucomm_endpoint_queued_bytes(p.near), length);

        uint8_t *target = scratch_allocate(length);
        assert_ok(ucomm_read(p.far, target, length, NULL, INTO(&step)));
        await(&p.loop, &step, UCOMM_OK);
        size_t held = step.length;
        assert_between(held, 1, limits[i]);
        assert_ok(ucomm_read(p.far, target + held, length - held, EXACT(), INTO(&step)));
        await(&p.loop, &step, UCOMM_OK);
        await(&p.loop, &written, UCOMM_OK);
        assert_pattern(target, length, 1);
        pair_close(&p);
    }
}

static void a_write_that_gives_up_says_how_much_is_in_the_stream(const setup *given)
{
    setup limited = *given;
    limited.endpoint.unclaimed_limit = 4 * KIB;
    for (size_t by_timeout = 0; by_timeout < 2; by_timeout++) {
        pair p;
        pair_open(&p, &limited);
        ucomm_op_id ids[2];
        outcome written[3];
        assert_ok(ucomm_write(p.near, scratch_pattern(LARGE_SIZE, 1), LARGE_SIZE,
                              OP(.id = &ids[0], .timeout_ms = by_timeout ? 20 : 0), INTO(&written[0])));
        assert_ok(ucomm_write(p.near, "never", 5, OP(.id = &ids[1]), INTO(&written[1])));
        assert_ok(ucomm_write(p.near, "after", 5, NULL, INTO(&written[2])));
        assert_ok(ucomm_cancel(p.loop.worker, ids[1]));
        if (!by_timeout) {
            loop_run_until_quiet(&p.loop);
            assert_ok(ucomm_cancel(p.loop.worker, ids[0]));
        }
        await(&p.loop, &written[0], by_timeout ? UCOMM_E_TIMEOUT : UCOMM_E_CANCELED);
        assert_true(written[0].length == 4 * KIB && !written[0].undelivered);
        assert_ended(&written[1], UCOMM_E_CANCELED);
        assert_true(written[1].length == 0 && written[1].undelivered);

        outcome step;
        const char *text = start_read(&p, 4 * KIB + 5, EXACT(), &step);
        await(&p.loop, &step, UCOMM_OK);
        assert_pattern(text, 4 * KIB, 1);
        assert_string_equal(text + 4 * KIB, "after");
        start_close(p.near, NULL, &step);
        await(&p.loop, &step, UCOMM_OK);
        pair_close(&p);
    }
}

static void echo_bytes(pair *p)
{
    void *buffer = scratch_allocate(LARGE_SIZE);
    outcome step;
    for (;;) {
        assert_ok(ucomm_read(p->near, buffer, LARGE_SIZE, NULL, INTO(&step)));
        await_count(&p->loop, &step.calls, 1);
        size_t length = step.length;
        if (step.status == UCOMM_E_CLOSED) {
            return;
        }
        assert_ok(ucomm_write(p->near, buffer, length, NULL, INTO(&step)));
        await(&p->loop, &step, UCOMM_OK);
    }
}

static void bytes_come_back_from_another_process(const setup *given)
{
    pair p;
    pair_open_remote(&p, given, echo_bytes);
    outcome step;
    for (size_t size = 1; size <= 16 * MIB; size *= 16) {
        void *target = scratch_allocate(size);
        assert_ok(ucomm_write(p.near, scratch_pattern(size, size), size, NULL, NULL, NULL));
        assert_ok(ucomm_read(p.near, target, size, EXACT(), INTO(&step)));
        await(&p.loop, &step, UCOMM_OK);
        assert_pattern(target, size, size);
    }
    start_close(p.near, NULL, &step);
    await(&p.loop, &step, UCOMM_OK);
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_read_takes_what_there_is_across_writes, EACH_LINK),
        TEST(reads_are_served_in_the_order_posted, EACH_LINK),
        TEST(a_timeout_or_a_cancel_reports_the_part_that_was_read, EACH_LINK),
        TEST(a_close_on_either_side_reports_the_part_that_was_read, EACH_LINK),
        TEST(bytes_written_before_a_close_can_be_read_after_it, EACH_LINK | EACH_SIZE),
        TEST(a_writer_is_held_to_the_unclaimed_limit_however_tiny, EACH_LINK),
        TEST(a_write_that_gives_up_says_how_much_is_in_the_stream, EACH_LINK),
        TEST(bytes_come_back_from_another_process, EACH_LINK),
    };
    return RUN_TESTS(tests, argc, argv);
}
