// Whatever a peer may write to a real listener, which takes it through every parser and state machine of the socket
// link. The endpoint has sends and receives pending. Each must end once, and the sanitizers watch their buffers.
#include "connection/address.h"
#include "connection/hello.h"
#include "fuzz.h"

#include <netinet/tcp.h>
#include <poll.h>
#include <ucomm.h>
#include <unistd.h>

#define SENDS 3

static ucomm_worker *worker;
static ucomm_listener *listener;
static ucomm_endpoint *accepted;
static ucomm_op_id send_ids[SENDS];
static size_t pending;

static void ended(const ucomm_result *result, void *buffer)
{
    REQUIRE(pending > 0 && result->message != NULL);
    pending--;
    free(buffer);
}

static void start(bool is_send, size_t size, ucomm_op_options options)
{
    void *buffer = calloc(size + 1, 1);
    options.struct_size = sizeof options;
    REQUIRE((is_send ? ucomm_send(accepted, buffer, size, &options, ended, buffer)
                     : ucomm_recv(accepted, buffer, size, &options, ended, buffer)) == UCOMM_OK);
    pending++;
}

static void post_receives(void)
{
    start(false, 4, (ucomm_op_options){.tag = 0});
    start(false, 200, (ucomm_op_options){.tag = 1});
    start(false, 0, (ucomm_op_options){.tag = 2, .flags = UCOMM_RECV_DISCARD});
    start(false, 60, (ucomm_op_options){.tag_ignore = 3});
}

static void on_accept(ucomm_endpoint *endpoint, void *arg)
{
    (void)arg;
    accepted = endpoint;
    post_receives();
    for (size_t i = 0; i < SENDS; i++) {
        start(true, 100 * i, (ucomm_op_options){.id = &send_ids[i]});
    }
}

static void run_until_quiet(void)
{
    struct pollfd work = {.fd = ucomm_worker_fd(worker), .events = POLLIN};
    for (int turns = 0; poll(&work, 1, 0) != 0; turns++) {
        REQUIRE(turns < 10000 && ucomm_worker_progress(worker) == UCOMM_OK);
    }
}

static int dial(void)
{
    if (worker == NULL) {
        ucomm_worker_options quick = {.struct_size = sizeof quick, .spin_us = UCOMM_SPIN_NONE};
        ucomm_endpoint_options settings = {
            .struct_size = sizeof settings, .links = UCOMM_LINK_SOCKET, .unclaimed_limit = 1000};
        ucomm_listen_options options = {.struct_size = sizeof options, .endpoint = &settings};
        REQUIRE(ucomm_worker_create(NULL, &quick, &worker) == UCOMM_OK);
        REQUIRE(ucomm_listen(worker, "127.0.0.1:0", &options, on_accept, NULL, &listener) == UCOMM_OK);
    }
    struct address address;
    struct failure failure;
    REQUIRE(address_parse(ucomm_listener_address(listener), &address, &failure) == UCOMM_OK);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    // A reset leaves no port in TIME_WAIT.
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    REQUIRE(connect(fd, &address.known.items[0].any, sizeof address.known.items[0].v4) == 0);
    return fd;
}

static void write_frame(int fd, struct frame frame)
{
    uint8_t header[FRAME_HEADER_SIZE];
    frame_write_header(header, &frame);
    send(fd, header, sizeof header, MSG_NOSIGNAL | MSG_MORE);
    send(fd, frame.payload, frame.length, MSG_NOSIGNAL);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)); // pushes a header that has no payload
    run_until_quiet();
}

// Random bytes would rarely be a frame or name a send, so three bytes stand for a header: type, length and word.
static void write_plausible_frames(int fd, const uint8_t *data, size_t size)
{
    uint8_t bytes[HELLO_SIZE];
    struct hello hello = {.links = UCOMM_LINK_SOCKET, .unclaimed_limit = 130, .partition_timeout_ms = 30000};
    write_frame(fd, hello_encode(&hello, bytes));
    write_frame(fd, (struct frame){.type = FRAME_LINK_READY, .word = UCOMM_LINK_SOCKET});
    REQUIRE(accepted != NULL);
    while (size >= 3) {
        uint32_t length = (uint32_t)smaller(data[1], size - 3);
        uint64_t word = data[2] < 128 ? data[2] : send_ids[data[2] % SENDS];
        if (data[0] == UINT8_MAX) {
            post_receives();
            ucomm_cancel(worker, word);
        } else {
            write_frame(fd, (struct frame){data[0], 0, length, word, data + 3});
        }
        data += 3 + length;
        size -= 3 + length;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = dial();
    if (size > 0 && data[0] % 8 != 0) {
        write_plausible_frames(fd, data + 1, size - 1);
    } else if (size > 0) {
        send(fd, data + 1, size - 1, MSG_NOSIGNAL);
    }
    run_until_quiet();
    close(fd);
    run_until_quiet();
    if (accepted != NULL) {
        post_receives();
        REQUIRE(ucomm_endpoint_close(accepted, NULL, ended, NULL) == UCOMM_OK);
        pending++;
        accepted = NULL;
        run_until_quiet();
    }
    REQUIRE(pending == 0);
    return 0;
}
