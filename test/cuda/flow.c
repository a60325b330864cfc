#include "flow.h"

enum {
    HANDLER_ID = 3,
    OLD_SEED = 1,
    SENT_SEED
};

static ucomm_buffer whole(const party *of)
{
    return (ucomm_buffer){.data = of->buffer.data, .length = of->buffer.size};
}

static void halve(const party *of, ucomm_buffer halves[2])
{
    halves[0] = (ucomm_buffer){.data = of->buffer.data, .length = of->buffer.size / 2};
    halves[1] = (ucomm_buffer){.data = of->buffer.data + halves[0].length, .length = (of->buffer.size + 1) / 2};
}

static void note_start(party *of, int status)
{
    of->start_status = status;
    of->starts++;
    loop_notice();
}

static void claim_received(const ucomm_result *result, void *arg)
{
    flow *f = arg;
    record(result, &f->parties[RECEIVER].ended);
    if (f->call != 0 && result->status == UCOMM_OK) {
        ucomm_reply(f->pair.loop.worker, f->call, NULL, 0, NULL, NULL, NULL);
    }
}

static void receive_claim(const ucomm_result *result, void *arg)
{
    flow *f = arg;
    party *self = &f->parties[RECEIVER];
    if (result->status == UCOMM_OK) {
        ucomm_buffer target = whole(self);
        f->call = result->call;
        note_start(self, ucomm_claim_recv(result->claim, &target, 1, &self->options, claim_received, f));
    }
}

static void send_reply(const ucomm_result *result, void *arg)
{
    party *self = arg;
    ucomm_buffer source = whole(self);
    note_start(self, ucomm_reply(ucomm_endpoint_worker(result->endpoint), result->call, &source, 1, &self->options,
                                 record, &self->ended));
}

static void start_sender(flow *f)
{
    party *self = &f->parties[SENDER];
    ucomm_endpoint *from = f->pair.near;
    ucomm_op_options *options = &self->options;
    ucomm_buffer list[2] = {whole(self)};
    switch (f->way) {
    case BY_FRAMES:
        halve(self, list);
        options->flags |= UCOMM_SEND_FRAMES;
        note_start(self, ucomm_sendv(from, list, 2, options, record, &self->ended));
        break;
    case BY_BYTES:
        note_start(self, ucomm_write(from, list->data, list->length, options, record, &self->ended));
        break;
    case BY_HANDLER:
        note_start(self, ucomm_send_to_handler(from, HANDLER_ID, list, 1, options, record, &self->ended));
        break;
    case BY_REQUEST:
        note_start(self, ucomm_call(from, HANDLER_ID, list, 1, NULL, 0, options, record, &self->ended));
        break;
    case BY_REPLY:
        assert_ok(ucomm_worker_set_handler(f->pair.loop.worker, HANDLER_ID, NULL, send_reply, self));
        break;
    default:
        note_start(self, ucomm_send(from, list->data, list->length, options, record, &self->ended));
    }
}

static void start_receiver(flow *f)
{
    party *self = &f->parties[RECEIVER];
    ucomm_endpoint *from = f->way == BY_ANY ? ucomm_worker_any_endpoint(f->pair.loop.worker) : f->pair.far;
    ucomm_op_options *options = &self->options;
    const ucomm_op_options *claiming = OP(.flags = UCOMM_RECV_CLAIM);
    ucomm_buffer list[2] = {whole(self)};
    switch (f->way) {
    case BY_FRAMES:
        halve(self, list);
        note_start(self, ucomm_recvv(from, list, 2, options, record, &self->ended));
        break;
    case BY_CLAIM:
        assert_ok(ucomm_probe(from, claiming, receive_claim, f));
        break;
    case BY_BYTES:
        options->flags |= UCOMM_READ_EXACT;
        note_start(self, ucomm_read(from, list->data, list->length, options, record, &self->ended));
        break;
    case BY_HANDLER:
    case BY_REQUEST:
        assert_ok(ucomm_worker_set_handler(f->pair.loop.worker, HANDLER_ID, claiming, receive_claim, f));
        break;
    case BY_REPLY:
        note_start(self,
                   ucomm_call(from, HANDLER_ID, NULL, 0, list->data, list->length, options, record, &self->ended));
        break;
    default:
        note_start(self, ucomm_recv(from, list->data, list->length, options, record, &self->ended));
    }
}

static bool is_sending(const flow *f)
{
    return f->own == &f->parties[SENDER];
}

ucomm_endpoint *flow_own_endpoint(const flow *f)
{
    return is_sending(f) ? f->pair.near : f->pair.far;
}

void flow_open(flow *f, const setup *given, way by, role own, placement at)
{
    *f = (flow){.way = by, .own = &f->parties[own], .other = &f->parties[!own]};
    pair_open(&f->pair, given);
    f->own->buffer = buffer_filled(at, given->size, OLD_SEED);
    f->other->buffer = own == SENDER ? buffer_blank(HOST, given->size) : buffer_filled(HOST, given->size, SENT_SEED);
    f->aside = own == SENDER ? buffer_filled(DEVICE, given->size, SENT_SEED) : buffer_blank(DEVICE, given->size);
    f->stream = stream_on(0);
    f->own->options = *OP(.id = &f->own->id, .stream = f->stream);
    f->other->options = *OP(.id = &f->other->id);
}

void flow_start_parties(flow *f)
{
    start_sender(f);
    start_receiver(f);
}

void flow_start(flow *f)
{
    cudaStream_t named = f->own->options.stream != NULL ? f->own->options.stream : cudaStreamLegacy;
    f->kernel = kernel_start(named);
    if (is_sending(f)) {
        stream_copy(named, &f->own->buffer, &f->aside);
    } else {
        stream_copy(named, &f->aside, &f->own->buffer);
    }
    flow_start_parties(f);
    await_count(&f->pair.loop, &f->own->starts, 1);
    assert_ok(f->own->start_status);
    loop_run_for(&f->pair.loop, 1);
}

void flow_finish(flow *f)
{
    assert_pending(&f->own->ended);
    kernel_finish(f->kernel);
    f->kernel = NULL;
    await(&f->pair.loop, &f->own->ended, UCOMM_OK);
    await(&f->pair.loop, &f->other->ended, UCOMM_OK);
    assert_true(buffer_matches(&f->parties[RECEIVER].buffer, SENT_SEED));
    assert_true(buffer_matches(&f->aside, is_sending(f) ? SENT_SEED : OLD_SEED));
}

void flow_destroy_worker(flow *f)
{
    pair_close(&f->pair);
    f->pair.loop.worker = NULL;
}

void flow_close(flow *f)
{
    if (f->kernel != NULL) {
        kernel_finish(f->kernel);
    }
    if (f->pair.loop.worker != NULL) {
        flow_destroy_worker(f);
    }
    for (role each = SENDER; each < ROLES; each++) {
        assert_int_equal(f->parties[each].ended.calls, f->parties[each].starts);
        buffer_free(&f->parties[each].buffer);
    }
    buffer_free(&f->aside);
    assert_cuda(cudaStreamDestroy(f->stream));
}

void for_every_flow(const setup *given, void (*play)(flow *f))
{
    for (way by = BY_MESSAGE; by < WAYS; by++) {
        for (role own = SENDER; own < ROLES; own++) {
            flow f;
            print_message("way %d, role %d\n", by, own); // CMocka's report of a failure does not tell.
            flow_open(&f, given, by, own, DEVICE);
            play(&f);
            flow_close(&f);
        }
    }
}
