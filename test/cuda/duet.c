#include "duet.h"

#include "kernel.h"

#define SEED 11
#define RETURNED 0x3c

// This process's half.
static struct half {
    buffer original;
    buffer used;
    ucomm_op_id id;
    outcome ended;
    ucomm_counters at_start;
    bool is_sending;
    bool is_returned; // `used` has been overwritten since the callback.
    bool has_faulted;
} own;

// What a half tells after its turn. The bytes count from the start of its operation.
typedef struct report {
    size_t calls;
    int status;
    int path;
    uint64_t staged;
    uint64_t direct;
    char waits_for[200];
} report;

typedef struct cue {
    ucomm_op_options options;
    bool is_sending;
} cue;

static void run_on(duet *d, who side, errand *task, void *data, size_t size)
{
    if (side == SELF) {
        task(&d->pair, data);
    } else {
        run_errand(&d->pair, task, data, size);
    }
}

static void open_half(pair *p, void *unused)
{
    (void)p, (void)unused;
    own = (struct half){.original = buffer_filled(DEVICE, DUET_SIZE, SEED), .used = buffer_blank(DEVICE, DUET_SIZE)};
    kernel_prepare();
}

static void take_buffer_back(void)
{
    if (own.ended.calls == 0 || own.is_returned || own.has_faulted) {
        return;
    }
    if (own.ended.status == UCOMM_OK && !own.is_sending) {
        assert_int_equal(own.ended.length, DUET_SIZE);
        assert_true(buffer_matches(&own.used, SEED));
    }
    kernel_fill_now(&own.used, RETURNED);
    own.is_returned = true;
}

static void assert_left_alone(void)
{
    if (own.is_returned && !own.has_faulted) {
        assert_int_equal(count_filled(&own.used, RETURNED), DUET_SIZE);
        assert_true(buffer_margins_are_blank(&own.used));
    }
}

static void start_half(pair *p, void *data)
{
    cue *given = data;
    assert_left_alone();
    own.is_sending = given->is_sending;
    own.is_returned = false;
    own.at_start = counters_of(p->near);
    given->options.id = &own.id;
    if (!own.is_sending) {
        start_recv(p->near, own.used.data, DUET_SIZE, &given->options, &own.ended);
        return;
    }
    if (!own.has_faulted) {
        stream_copy(cudaStreamLegacy, &own.used, &own.original);
    }
    start_send(p->near, own.used.data, DUET_SIZE, &given->options, &own.ended);
}

static void play_turn(pair *p, void *data)
{
    report *told = data;
    ucomm_pending *list = NULL;
    take_turn(p, NULL);
    take_buffer_back();
    told->calls = own.ended.calls;
    told->status = own.ended.status;
    assert_ok(ucomm_worker_pending(p->loop.worker, &list));
    for (const ucomm_pending *each = list; each != NULL; each = each->next) {
        if (each->arg == &own.ended) {
            snprintf(told->waits_for, sizeof told->waits_for, "%s", each->waits_for);
        }
    }
    assert_ok(ucomm_pending_free(list));
}

// Only while the endpoint is open.
static void count_bytes(pair *p, void *data)
{
    report *told = data;
    told->staged = counters_of(p->near).bytes_staged - own.at_start.bytes_staged;
    told->direct = counters_of(p->near).bytes_direct - own.at_start.bytes_direct;
    told->path = ucomm_endpoint_path(p->near, UCOMM_MEMORY_CUDA, NULL);
}

static void close_half(pair *p, void *unused)
{
    (void)p, (void)unused;
    assert_true(own.ended.calls <= 1);
    assert_left_alone();
    if (!own.has_faulted) {
        buffer_free(&own.original);
        buffer_free(&own.used);
    }
}

static report turn_of(duet *d, who side)
{
    report told = {0};
    if (side == SELF ? !d->is_destroyed : d->pair.peer.pid != 0) {
        run_on(d, side, play_turn, &told, sizeof told);
    }
    return told;
}

void duet_open(duet *d, const setup *given)
{
    *d = (duet){0};
    choose_device_path(given);
    pair_open_remote(&d->pair, given, errand_peer);
    run_on(d, SELF, open_half, NULL, 0);
    run_on(d, PEER, open_half, NULL, 0);
    duet_assert_transfer(d, SELF);
    duet_assert_transfer(d, PEER);
}

static void start_side(duet *d, who side, const ucomm_op_options *options)
{
    cue given = {options != NULL ? *options : *OP(.tag = 0), side == d->sender};
    run_on(d, side, start_half, &given, sizeof given);
}

void duet_start(duet *d, who sender, const ucomm_op_options *options)
{
    d->sender = sender;
    d->receiver = sender == SELF ? PEER : SELF;
    start_side(d, PEER, NULL);
    start_side(d, SELF, options);
}

void duet_receive_again(duet *d)
{
    start_side(d, d->receiver, NULL);
}

static bool has_reached(const report *told, bool is_senders, stage wanted)
{
    if (is_senders) {
        return wanted == HANDLES_SENT && contains(told->waits_for, "copy & CUDA IPC");
    }
    return (wanted == PARTLY_STAGED && told->staged > 0) || (wanted == COPY_ENDED && told->direct > 0) ||
           (wanted == COPY_STARTED && contains(told->waits_for, "copy by CUDA IPC"));
}

void duet_run_until(duet *d, stage wanted)
{
    double deadline = now_ms() + PATIENCE_MS;
    for (who side = SELF;; side = side == SELF ? PEER : SELF) {
        report told = turn_of(d, side);
        run_on(d, side, count_bytes, &told, sizeof told);
        assert_int_equal(told.calls, 0);
        assert_int_equal(wanted == PARTLY_STAGED ? told.direct : told.staged, 0);
        if (has_reached(&told, side == d->sender, wanted)) {
            return;
        }
        if (now_ms() > deadline) {
            fail_at(HERE, "stage %d has not come, and an operation waits for %s", wanted, told.waits_for);
        }
    }
}

static int await_side(duet *d, who side, bool is_alone)
{
    double deadline = now_ms() + PATIENCE_MS;
    report told;
    while ((told = turn_of(d, side)).calls == 0) {
        if (now_ms() > deadline) {
            fail_at(HERE, "the operation still waits for %s", told.waits_for);
        }
        if (!is_alone) {
            turn_of(d, side == SELF ? PEER : SELF);
        }
    }
    return told.status;
}

int duet_await(duet *d, who side)
{
    return await_side(d, side, false);
}

int duet_await_alone(duet *d)
{
    return await_side(d, SELF, true);
}

void duet_assert_transfer(duet *d, who sender)
{
    bool by_ipc = wants_ipc(&d->pair.setup);
    duet_start(d, sender, NULL);
    for (who side = SELF; side <= PEER; side++) {
        report told = {0};
        assert_ok(duet_await(d, side));
        run_on(d, side, count_bytes, &told, sizeof told);
        assert_int_equal(told.direct, by_ipc ? DUET_SIZE : 0);
        assert_int_equal(told.staged, by_ipc ? 0 : DUET_SIZE);
        assert_int_equal(told.path, by_ipc ? UCOMM_PATH_CUDA_IPC : UCOMM_PATH_STAGED);
    }
}

const buffer *duet_buffer(void)
{
    return &own.used;
}

ucomm_op_id duet_id(void)
{
    return own.id;
}

const outcome *duet_outcome(void)
{
    return &own.ended;
}

void duet_replace_buffer(void)
{
    assert_true(own.is_returned);
    buffer_free(&own.used);
    own.used = buffer_blank(DEVICE, DUET_SIZE);
    kernel_fill_now(&own.used, RETURNED);
}

void duet_expect_fault(void)
{
    own.has_faulted = true;
}

void duet_fault(void)
{
    duet_expect_fault();
    kernel_fault(cudaStreamLegacy);
    assert_int_not_equal(cudaStreamSynchronize(cudaStreamLegacy), cudaSuccess);
}

void duet_destroy_worker(duet *d)
{
    loop_close(&d->pair.loop);
    d->is_destroyed = true;
    take_buffer_back();
}

void duet_close(duet *d)
{
    if (!d->is_destroyed) {
        duet_destroy_worker(d);
    }
    if (d->pair.peer.pid != 0) {
        run_on(d, PEER, close_half, NULL, 0);
        dismiss_peer(&d->pair);
    }
    run_on(d, SELF, close_half, NULL, 0);
}
