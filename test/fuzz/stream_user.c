#include "stream_user.h"

#include "fuzz.h"

#include <poll.h>
#include <string.h>
#include <ucomm.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define OP(...) (&(ucomm_op_options){.struct_size = sizeof(ucomm_op_options), .id = next_id(), __VA_ARGS__})

static ucomm_worker *worker;
static ucomm_listener *listener;
static struct {
    ucomm_endpoint *endpoint; // NULL once it is closed.
    ucomm_claim *claim;       // The latest.
} peers[3];
static size_t accepted;
static ucomm_op_id ids[32];
static size_t started;
static size_t pending;

// Each operation has a buffer of its own, which its callback frees, so that the sanitizers see any later touch.
static char *buffer;
static ucomm_buffer halves[2];

static ucomm_op_id *next_id(void)
{
    return &ids[started % COUNT(ids)];
}

static void note_start(int status)
{
    REQUIRE(status == UCOMM_OK);
    started++;
    pending++;
}

static void make_buffer(size_t size)
{
    buffer = calloc(size + 1, 1);
    halves[0] = (ucomm_buffer){.data = buffer, .length = size / 2};
    halves[1] = (ucomm_buffer){.data = buffer + size / 2, .length = size - size / 2};
}

#define START(size, function, ...) (make_buffer(size), note_start(function(__VA_ARGS__, ended, buffer)))

// Reads all that the result shows, and keeps its claim.
static void inspect(const ucomm_result *result)
{
    static char copy[UCOMM_HEADER_MAX];
    size_t length = 0;
    REQUIRE(result->message != NULL && result->header_length <= sizeof copy);
    if (result->header_length > 0) {
        memcpy(copy, result->header, result->header_length);
    }
    for (size_t i = 0; i < result->frame_count; i++) {
        length += result->frames[i].length;
        if (result->frames[i].data != NULL) {
            memcpy(copy, result->frames[i].data, result->frames[i].length);
        }
    }
    REQUIRE(result->status != UCOMM_OK || result->frame_count == 0 || length == result->length);
    for (size_t i = 0; i < accepted && result->claim != NULL; i++) {
        if (peers[i].endpoint == result->endpoint) {
            peers[i].claim = result->claim;
        }
    }
}

static void ended(const ucomm_result *result, void *own_buffer)
{
    REQUIRE(pending > 0);
    pending--;
    inspect(result);
    for (size_t i = 0; i < result->frame_count; i++) {
        free(result->frames[i].data);
    }
    free(own_buffer);
}

static void handle(const ucomm_result *result, void *arg)
{
    (void)arg;
    inspect(result);
    make_buffer(result->length % 8);
    // The peer chooses whether a reply is awaited.
    if (ucomm_reply(ucomm_endpoint_worker(result->endpoint), result->call, halves, 2, NULL, ended, buffer) ==
        UCOMM_OK) {
        pending++;
    } else {
        free(buffer);
    }
}

static void start_receives(ucomm_endpoint *endpoint)
{
    START(4, ucomm_recv, endpoint, buffer, 4, OP(.tag = 0));
    START(200, ucomm_recvv, endpoint, halves, 2, OP(.tag = 1));
    START(0, ucomm_recv, endpoint, NULL, 0, OP(.tag = 2, .flags = UCOMM_RECV_DISCARD));
    START(0, ucomm_recv, endpoint, NULL, 0, OP(.tag = 3, .flags = UCOMM_RECV_ALLOCATE | UCOMM_RECV_STRICT));
    START(0, ucomm_probe, endpoint, OP(.tag = 4, .flags = UCOMM_RECV_CLAIM));
    START(0, ucomm_probe, endpoint, OP(.tag = 5));
    START(60, ucomm_recv, endpoint, buffer, 60, OP(.tag_ignore = 3));
    START(9, ucomm_read, endpoint, buffer, 9, OP(.flags = UCOMM_READ_EXACT));
    START(30, ucomm_read, endpoint, buffer, 30, OP());
}

static void start_sends(ucomm_endpoint *endpoint)
{
    START(0, ucomm_send, endpoint, buffer, 0, OP());
    START(100, ucomm_send, endpoint, buffer, 100, OP(.header = "head", .header_length = 4));
    START(20, ucomm_sendv, endpoint, halves, 2, OP(.flags = UCOMM_SEND_FRAMES));
    START(200, ucomm_write, endpoint, buffer, 200, OP());
    START(0, ucomm_call, endpoint, 0, NULL, 0, NULL, 0, OP(.flags = UCOMM_RECV_ALLOCATE));
    START(50, ucomm_call, endpoint, 0, halves, 2, buffer, 50, OP());
    START(10, ucomm_send_to_handler, endpoint, 0, halves, 2, OP());
}

static void on_accept(ucomm_endpoint *endpoint, void *arg)
{
    (void)arg;
    if (accepted == COUNT(peers)) {
        START(0, ucomm_endpoint_close, endpoint, NULL);
        return;
    }
    peers[accepted].claim = NULL;
    peers[accepted++].endpoint = endpoint;
    start_receives(endpoint);
    start_sends(endpoint);
}

uint16_t user_listen(void)
{
    if (worker == NULL) {
        ucomm_worker_options quick = {.struct_size = sizeof quick, .spin_us = UCOMM_SPIN_NONE};
        ucomm_endpoint_options settings = {.struct_size = sizeof settings,
                                           .links = UCOMM_LINK_SOCKET,
                                           .unclaimed_limit = 1000,
                                           .max_frames = 100,
                                           .max_length = UCOMM_HEADER_MAX};
        ucomm_listen_options options = {.struct_size = sizeof options, .endpoint = &settings};
        REQUIRE(ucomm_worker_create(NULL, &quick, &worker) == UCOMM_OK);
        REQUIRE(ucomm_listen(worker, "127.0.0.1:0", &options, on_accept, NULL, &listener) == UCOMM_OK);
        REQUIRE(ucomm_worker_set_handler(worker, 0, NULL, handle, NULL) == UCOMM_OK);
        REQUIRE(ucomm_worker_set_handler(worker, 1, OP(.flags = UCOMM_RECV_CLAIM), handle, NULL) == UCOMM_OK);
    }
    return ucomm_listener_port(listener);
}

void user_run_until_quiet(void)
{
    struct pollfd work = {.fd = ucomm_worker_fd(worker), .events = POLLIN};
    for (int turns = 0; poll(&work, 1, 0) != 0; turns++) {
        REQUIRE(turns < 10000 && ucomm_worker_progress(worker) == UCOMM_OK);
    }
}

static void close_peer(size_t peer, uint64_t flags)
{
    ucomm_close_options options = {.struct_size = sizeof options, .flags = flags};
    START(0, ucomm_endpoint_close, peers[peer].endpoint, &options);
    peers[peer].endpoint = NULL;
}

void user_act(uint8_t choice)
{
    size_t action = choice % 8;
    size_t number = choice / 8;
    size_t peer = accepted > 0 ? number % accepted : 0;
    ucomm_claim *claim = peers[peer].claim;
    if (peers[peer].endpoint == NULL || action == 0) {
        ucomm_cancel(worker, ids[number]);
    } else if (action <= 2) {
        (action == 1 ? start_receives : start_sends)(peers[peer].endpoint);
    } else if (action <= 4) {
        close_peer(peer, action == 4 ? UCOMM_CLOSE_FORCE : 0);
    } else if (claim != NULL) {
        peers[peer].claim = NULL;
        if (action == 5) {
            REQUIRE(ucomm_claim_refuse(claim, "no") == UCOMM_OK);
        } else {
            START(8 * number, ucomm_claim_recv, claim, halves, 2, OP());
        }
    }
}

void user_finish(void)
{
    for (size_t peer = 0; peer < accepted; peer++) {
        if (peers[peer].endpoint != NULL) {
            start_receives(peers[peer].endpoint);
            close_peer(peer, 0);
        }
    }
    user_run_until_quiet();
    REQUIRE(pending == 0);
    accepted = 0;
    started = 0;
}
