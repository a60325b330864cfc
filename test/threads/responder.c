// A call that is refused here means that the connection or the worker is ending; a client notices anything else.
#include "responder.h"

#define STREAM_PIECE (256 * KIB)

static void free_payload(const ucomm_result *result, void *payload)
{
    (void)result;
    free(payload);
}

static void send_back(const ucomm_result *result, void *arg);

static void receive_next(ucomm_endpoint *endpoint)
{
    ucomm_recv(endpoint, NULL, 0, OP(.tag_ignore = UINT64_MAX, .flags = UCOMM_RECV_ALLOCATE), send_back, NULL);
}

static void send_back(const ucomm_result *result, void *arg)
{
    (void)arg;
    if (result->status != UCOMM_OK) {
        return;
    }
    void *payload = result->frames[0].data;
    if (ucomm_send(result->endpoint, payload, result->length, OP(.tag = result->tag), free_payload, payload) !=
        UCOMM_OK) {
        free(payload);
    }
    receive_next(result->endpoint);
}

static void reply(const ucomm_result *result, void *arg)
{
    (void)arg;
    void *payload = result->frames[0].data;
    if (ucomm_reply(ucomm_endpoint_worker(result->endpoint), result->call, result->frames, 1, NULL, free_payload,
                    payload) != UCOMM_OK) {
        free(payload);
    }
}

static void write_back(const ucomm_result *result, void *piece);

static void read_next(const ucomm_result *result, void *piece)
{
    if (result->status != UCOMM_OK ||
        ucomm_read(result->endpoint, piece, STREAM_PIECE, NULL, write_back, piece) != UCOMM_OK) {
        free(piece);
    }
}

static void write_back(const ucomm_result *result, void *piece)
{
    if (result->status != UCOMM_OK ||
        ucomm_write(result->endpoint, piece, result->length, NULL, read_next, piece) != UCOMM_OK) {
        free(piece);
    }
}

static void serve(ucomm_endpoint *endpoint, void *arg)
{
    responder *r = arg;
    r->accepted++;
    receive_next(endpoint);
    read_next(&(ucomm_result){.endpoint = endpoint}, allocate(STREAM_PIECE));
}

void responder_open(responder *r, ucomm_context *context, const char *address, const ucomm_listen_options *options)
{
    *r = (responder){0};
    assert_ok(ucomm_worker_create(context, NULL, &r->worker));
    assert_ok(ucomm_worker_set_handler(r->worker, ECHO_HANDLER, OP(.flags = UCOMM_RECV_ALLOCATE), reply, NULL));
    assert_ok(ucomm_listen(r->worker, address, options, serve, r, &r->listener));
    snprintf(r->address, sizeof r->address, "%s", ucomm_listener_address(r->listener));
    assert_ok(ucomm_worker_start_thread(r->worker));
}

void responder_close(responder *r)
{
    assert_ok(ucomm_worker_destroy(r->worker));
}
