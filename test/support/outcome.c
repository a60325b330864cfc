#include "outcome.h"

#include "resources.h"

#include <stdatomic.h>
#include <stdio.h>

static atomic_size_t recorded;
static atomic_size_t repeated;

void record(const ucomm_result *result, void *arg)
{
    outcome *seen = arg;
    if (seen->calls++ > 0) {
        repeated++;
    }
    seen->status = result->status;
    seen->endpoint = result->endpoint;
    seen->length = result->length;
    seen->tag = result->tag;
    seen->claim = result->claim;
    seen->call = result->call;
    seen->code = result->code;
    seen->undelivered = result->undelivered != 0;
    seen->rank = result->rank;
    seen->order = ++recorded;
    seen->at_ms = now_ms();
    snprintf(seen->message, sizeof seen->message, "%s", result->message);
    loop_notice();
}

void count_result(const ucomm_result *result, void *arg)
{
    tally *seen = arg;
    seen->calls++;
    if (result->status != UCOMM_OK) {
        seen->failures++;
        seen->last_failure = result->status;
    }
    loop_notice();
}

void record_arrival(ucomm_endpoint *endpoint, void *arg)
{
    arrivals *seen = arg;
    seen->count++;
    seen->last = endpoint;
    loop_notice();
}

outcome *fresh(outcome *result)
{
    *result = (outcome){0};
    return result;
}

size_t take_repeated_callbacks(void)
{
    return atomic_exchange(&repeated, 0);
}

void check_ended(place at, const outcome *result, int expected)
{
    if (result->calls != 1) {
        fail_at(at, "expected one callback with \"%s\" but got %zu", ucomm_strerror(expected), result->calls);
    }
    if (result->status != expected) {
        fail_at(at, "expected a callback with \"%s\" but got \"%s\" (%s)", ucomm_strerror(expected),
                ucomm_strerror(result->status), result->message);
    }
}

void check_await(place at, test_loop *loop, const outcome *result, int expected)
{
    check_count(at, loop, &result->calls, 1);
    check_ended(at, result, expected);
}
