/*
 * The cost of a small message while many tags wait to be matched. The listener sends, and the client receives.
 *
 * One side, the filler, adds entries under ever new tags. The other, the picker, matches them in random order. In the
 * first lap the entries are posted receives, so the client fills; in the second they are queued messages, so the
 * listener does. A control message follows each batch in both directions, which keeps the entries between the depth
 * and two batches more, and means that every entry is in place before it is picked.
 */
#include "tests.h"

#include <stdlib.h>
#include <string.h>

enum {
    POSTED,
    QUEUED
};

enum {
    BATCH = 32,
    BATCHES_AHEAD = 2,
    LONGEST = 4096,       /* Within the eager limit of every link. */
    MESSAGE_CHARGE = 128, /* What a queued message counts for, beside its length. */
    OFFSETS = 251         /* Messages are cut from one buffer, at this many places, so that they differ. */
};

typedef struct match_run {
    session *run;
    size_t lap;
    bool receives;
    uint64_t filled;
    uint64_t picked;
    uint64_t *waiting; /* The picker's: the numbers of the entries that it may pick. */
    uint64_t random_state;
} match_run;

/* With --verify, each receive has one of these. */
typedef struct receive_buffer {
    session *run;
    uint64_t number;
    char bytes[];
} receive_buffer;

static const char *message_bytes(const session *run, uint64_t number)
{
    return (const char *)run->buffers[0].data + number % OFFSETS;
}

static void on_received(const ucomm_result *result, void *run)
{
    session_length_ok(run, result);
}

static void on_landed(const ucomm_result *result, void *arg)
{
    receive_buffer *self = arg;
    session *run = self->run;
    if (session_length_ok(run, result) && memcmp(self->bytes, message_bytes(run, self->number), run->size) != 0) {
        session_fail(run, "wrong data: a receive did not get the message of its tag");
    }
    free(self);
}

static void receive_to_verify(session *run, uint64_t number, const ucomm_op_options *options)
{
    receive_buffer *place = calloc(1, sizeof *place + run->size);
    if (!place) {
        session_fail(run, "out of memory for a message");
        return;
    }
    *place = (receive_buffer){run, number};
    int status = ucomm_recv(run->peer, place->bytes, run->size, options, on_landed, place);
    if (status != UCOMM_OK) {
        free(place);
    }
    session_call_ok(run, status);
}

/* Sends or receives an entry. Its tag is scattered, as a hash would be, and the top bit keeps it from the session's. */
static void start_entry(const match_run *self, uint64_t number)
{
    session *run = self->run;
    ucomm_op_options options = run->data_options;
    options.tag = (2 * number + self->lap) * 0xD1342543DE82EF95 | UINT64_C(1) << 63;
    if (!self->receives) {
        session_call_ok(run,
                        ucomm_send(run->peer, message_bytes(run, number), run->size, &options, session_on_result, run));
    } else if (run->verify) {
        receive_to_verify(run, number, &options);
    } else {
        session_call_ok(run, ucomm_recv(run->peer, run->buffers[1].data, run->size, &options, on_received, run));
    }
}

static void await_turn(match_run *self, ucomm_callback on_turn)
{
    ucomm_op_options control = {.struct_size = sizeof control, .tag = TAG_CONTROL};
    session_call_ok(self->run, ucomm_recv(self->run->peer, NULL, 0, &control, on_turn, self));
}

static uint64_t next_batch(const match_run *self, uint64_t done)
{
    return self->run->iterations - done < BATCH ? self->run->iterations - done : BATCH;
}

static void fill_batch(match_run *self)
{
    session *run = self->run;
    if (self->filled < run->iterations) {
        for (uint64_t left = next_batch(self, self->filled); left > 0; left--) {
            start_entry(self, run->parameter + self->filled++);
        }
        session_tell(run, run->peer, NULL, 0);
    }
}

static void on_batch_picked(const ucomm_result *result, void *arg)
{
    match_run *self = arg;
    session *run = self->run;
    if (!session_result_ok(run, result)) {
        return;
    }
    self->picked += next_batch(self, self->picked);
    if (self->picked < run->iterations) {
        await_turn(self, on_batch_picked);
        fill_batch(self);
    } else {
        session_stop_clock(run, self->lap);
        session_tell(run, run->peer, NULL, 0);
    }
}

static void be_filler(match_run *self)
{
    for (uint64_t number = 0; number < self->run->parameter; number++) {
        start_entry(self, number);
    }
    session_start_clock(self->run);
    await_turn(self, on_batch_picked);
    for (int i = 0; i < BATCHES_AHEAD; i++) {
        fill_batch(self);
    }
    session_wait(self->run);
}

/* All are drawn first, so that the cache misses in this program's own list overlap. */
static void pick_batch(match_run *self)
{
    uint64_t numbers[BATCH];
    uint64_t count = next_batch(self, self->picked);
    for (uint64_t i = 0; i < count; i++) {
        self->random_state = self->random_state * 6364136223846793005 + 1;
        uint64_t *entry = &self->waiting[(self->random_state >> 32) * self->run->parameter >> 32];
        numbers[i] = *entry;
        *entry = self->run->parameter + self->picked++;
    }
    for (uint64_t i = 0; i < count; i++) {
        start_entry(self, numbers[i]);
    }
}

static void on_batch_filled(const ucomm_result *result, void *arg)
{
    match_run *self = arg;
    session *run = self->run;
    if (!session_result_ok(run, result)) {
        return;
    }
    if (self->picked == 0) {
        session_start_clock(run);
    }
    if (self->picked < run->iterations) {
        await_turn(self, on_batch_filled);
        pick_batch(self);
        session_tell(run, run->peer, NULL, 0);
        return;
    }
    session_stop_clock(run, self->lap);
    for (uint64_t i = 0; i < run->parameter; i++) {
        start_entry(self, self->waiting[i]);
    }
}

static void be_picker(match_run *self)
{
    self->waiting = calloc(self->run->parameter, sizeof *self->waiting);
    if (!self->waiting) {
        session_fail(self->run, "out of memory for the list of tags");
        return;
    }
    for (uint64_t number = 0; number < self->run->parameter; number++) {
        self->waiting[number] = number;
    }
    await_turn(self, on_batch_filled);
    session_wait(self->run);
    free(self->waiting);
}

static void run_client(session *run)
{
    be_filler(&(match_run){.run = run, .lap = POSTED, .receives = true});
    be_picker(&(match_run){.run = run, .lap = QUEUED, .receives = true});
}

static void run_listener(session *run)
{
    be_picker(&(match_run){.run = run, .lap = POSTED});
    be_filler(&(match_run){.run = run, .lap = QUEUED});
}

static size_t buffer_size(const session *run)
{
    return run->size + OFFSETS;
}

static const char *why_unsupported(size_t size, uint32_t memory)
{
    return size > LONGEST || memory != UCOMM_MEMORY_HOST ? "match is for small messages: at most 4 KiB, in host memory"
                                                         : NULL;
}

/* Twice the room for all entries: only three quarters of it are assured, and a sender learns of freed room late. */
static uint64_t unclaimed_limit(const perf_options *options)
{
    return 2 * (options->parameter + 2 * BATCHES_AHEAD * BATCH) * (options->size + MESSAGE_CHARGE) + (4 << 20);
}

static double posted_ns(const measurement *measured)
{
    return measured->laps[POSTED] * 1e9 / (double)measured->iterations;
}

static double queued_ns(const measurement *measured)
{
    return measured->laps[QUEUED] * 1e9 / (double)measured->iterations;
}

static const metric metrics[] = {{"posted_ns", "receives posted (ns)", 1, 1, posted_ns},
                                 {"queued_ns", "messages queued (ns)", 1, 1, queued_ns},
                                 {0}};

const perf_test match_test = {
    .name = "match",
    .summary = "the time per small message (default 8 B), matched in random order among distinct tags",
    .metrics = metrics,
    .run_client = run_client,
    .run_listener = run_listener,
    .parameter = {"depth", "how many receives stay posted, and then how many messages stay queued", 100, 1000000},
    .default_size = 8,
    .buffer_size = buffer_size,
    .why_unsupported = why_unsupported,
    .unclaimed_limit = unclaimed_limit,
};
