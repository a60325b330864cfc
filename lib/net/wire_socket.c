/* A wire socket's life, and its writing. */
#include "base/assertion.h"
#include "base/process.h"
#include "net/wire_socket_internal.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

void wire_socket_end(struct wire_socket *socket, int error)
{
    if (!socket->has_ended) {
        socket->has_ended = true;
        socket->is_silenced = true;
        socket->error = error;
        watch_stop(socket->engine, &socket->watch);
        task_queue(socket->engine, socket->on_change);
    }
}

void wire_socket_explain_end(const struct wire_socket *socket, struct failure *failure)
{
    if (socket->error == EPROTO) {
        failure_record(failure, UCOMM_E_PROTOCOL, "the peer sent a malformed frame");
    } else if (socket->error == EPROTONOSUPPORT) {
        failure_record(failure, UCOMM_E_DENIED, "the peer uses TLS, and this side has no secret or certificate");
    } else if (socket->error == EBADMSG) {
        failure_record(failure, UCOMM_E_PEER_LOST, "a TLS record was damaged or forged on its way");
    } else if (socket->error == 0 || socket->error == ECONNRESET) {
        failure_record(failure, UCOMM_E_PEER_LOST, "the peer died or dropped the connection");
    } else {
        failure_record_errno(failure, socket->error, UCOMM_E_PEER_LOST, "the control socket failed");
    }
}

static void update_watch(struct wire_socket *socket)
{
    uint32_t events = socket->output.size > 0 ? EPOLLIN | EPOLLOUT : EPOLLIN;
    int error = socket->has_ended ? 0 : watch_set(socket->engine, &socket->watch, events);
    if (error != 0) {
        wire_socket_end(socket, error);
    }
}

/* Returns how many bytes were written or dropped. An error drops them all, but what has arrived is still read. */
static size_t write_some(struct wire_socket *socket, struct iovec *parts, size_t count, size_t size)
{
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = count};
    ssize_t written = sendmsg(socket->watch.fd, &message, MSG_NOSIGNAL);
    if (written >= 0) {
        return (size_t)written;
    }
    if (errno == EAGAIN || errno == EINTR) {
        return 0;
    }
    socket->is_silenced = true;
    shutdown(socket->watch.fd, SHUT_RDWR);
    return size;
}

static void send_output(struct wire_socket *socket)
{
    struct iovec all = {byte_queue_front(&socket->output), socket->output.size};
    byte_queue_pop(&socket->output, write_some(socket, &all, 1, all.iov_len));
}

/* A record costs as much as several KiB of its bytes do, so the head shares one with the body. */
static bool write_encrypted(struct wire_socket *socket, const void *head, size_t head_size, const uint8_t *body,
                            size_t body_size)
{
    uint8_t first[TLS_RECORD_MAX];
    size_t done = smaller(body_size, excess_over(sizeof first, head_size));
    if (done > 0) {
        memcpy(first, head, head_size);
        memcpy(first + head_size, body, done);
    }
    bool may_send = socket->output.size == 0;
    size_t size = head_size + body_size;
    engine_borrow_buffer(socket->engine, &socket->output);
    if (byte_queue_reserve(&socket->output, size + (size / TLS_RECORD_MAX + 1) * TLS_RECORD_OVERHEAD) == NULL ||
        !tls_write(socket->tls, done > 0 ? first : head, head_size + done) ||
        (done < body_size && !tls_write(socket->tls, body + done, body_size - done))) {
        return false;
    }
    if (may_send) {
        send_output(socket);
    }
    engine_return_buffer(socket->engine, &socket->output);
    return true;
}

static bool write_clear(struct wire_socket *socket, const void *head, size_t head_size, const void *body,
                        size_t body_size)
{
    struct iovec parts[] = {{(void *)head, head_size}, {(void *)body, body_size}};
    size_t written = socket->output.size == 0 ? write_some(socket, parts, 2, head_size + body_size) : 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        size_t skipped = smaller(written, parts[i].iov_len);
        written -= skipped;
        if (skipped < parts[i].iov_len &&
            !byte_queue_push(&socket->output, (uint8_t *)parts[i].iov_base + skipped, parts[i].iov_len - skipped)) {
            return false;
        }
    }
    return true;
}

void wire_socket_write(struct wire_socket *socket, const void *head, size_t head_size, const void *body,
                       size_t body_size)
{
    if (socket->is_silenced) {
        return;
    }
    if (socket->tls != NULL ? !write_encrypted(socket, head, head_size, body, body_size)
                            : !write_clear(socket, head, head_size, body, body_size)) {
        wire_socket_end(socket, ENOMEM);
        return;
    }
    if (socket->output.size > 0) {
        long_data_note_rest(&socket->long_data, socket->output.size);
    }
    update_watch(socket);
}

void wire_socket_send(struct wire_socket *socket, const struct wire_frame *frame)
{
    uint8_t header[WIRE_HEADER_SIZE];
    wire_write_header(header, frame);
    wire_socket_write(socket, header, sizeof header, frame->payload, frame->length);
}

void wire_socket_signal(struct wire_socket *socket, enum wire_type type, uint64_t word)
{
    wire_socket_send(socket, &(struct wire_frame){.type = (uint8_t)type, .word = word});
}

static bool write_waiting(struct wire_socket *socket)
{
    size_t waiting = socket->output.size;
    send_output(socket);
    if (socket->output.size == 0) {
        byte_queue_clear(&socket->output);
        long_data_note_rest(&socket->long_data, 0);
        update_watch(socket);
        task_queue(socket->engine, socket->on_change);
    }
    return socket->output.size < waiting;
}

static bool exchange(struct wire_socket *socket, bool may_read)
{
    bool has_written = !socket->has_ended && socket->output.size > 0 && write_waiting(socket);
    return (!socket->has_ended && may_read && wire_socket_read_some(socket)) || has_written;
}

/* With TLS, decrypting spaces the reads out, and the kernel may no longer have all that is left of a frame. */
bool wire_socket_poll(struct wire_socket *socket)
{
    return exchange(socket, !wire_socket_is_in_mid_frame(socket) || socket->tls != NULL ||
                                long_data_has_batch(&socket->long_data, socket->watch.fd));
}

void wire_socket_rest(struct wire_socket *socket)
{
    long_data_stop_batching(&socket->long_data, socket->watch.fd);
    byte_queue_trim(&socket->input);
}

/* A record that has been made must be sent, whether or not the kernel takes the descriptor. So that rides on a frame
 * which means nothing, and its own frame follows. */
static int pass_with_record(struct wire_socket *socket, int fd, uint64_t mark)
{
    uint8_t header[WIRE_HEADER_SIZE];
    wire_write_header(header, &(struct wire_frame){.type = WIRE_DOORBELL});
    if (!tls_write(socket->tls, header, sizeof header)) {
        wire_socket_end(socket, ENOMEM);
        return ENOMEM;
    }
    int error =
        passing_send(&socket->passing, socket->watch.fd, byte_queue_front(&socket->output), socket->output.size, fd);
    if (error == 0) {
        byte_queue_clear(&socket->output);
        wire_socket_signal(socket, WIRE_DESCRIPTOR, mark);
    } else {
        write_waiting(socket);
        update_watch(socket);
    }
    return error;
}

int wire_socket_pass(struct wire_socket *socket, int fd, uint64_t mark, uint64_t *number)
{
    ASSERT(socket->passes_descriptors);
    if (socket->distrusts_descriptors) {
        return EPERM;
    }
    if (socket->is_silenced || socket->output.size > 0) {
        return socket->is_silenced ? EPIPE : EAGAIN;
    }
    uint8_t header[WIRE_HEADER_SIZE];
    wire_write_header(header, &(struct wire_frame){.type = WIRE_DESCRIPTOR, .word = mark});
    int error = socket->tls != NULL ? pass_with_record(socket, fd, mark)
                                    : passing_send(&socket->passing, socket->watch.fd, header, sizeof header, fd);
    *number = socket->passing.sent;
    return error;
}

static void serve(struct wire_socket *socket)
{
    if (socket->reads_as_chore && !engine_begin_chore(socket->engine, &socket->resume)) {
        watch_stop(socket->engine, &socket->watch);
        return;
    }
    update_watch(socket);
    if (exchange(socket, true)) {
        engine_expect_more(socket->engine);
    }
    if (socket->poller != NULL) {
        poller_touch(socket->poller);
    } else {
        byte_queue_trim(&socket->input);
    }
}

static void ready(struct watch *watch)
{
    serve(CONTAINER_OF(watch, struct wire_socket, watch));
}

static void resume(struct task *task)
{
    serve(CONTAINER_OF(task, struct wire_socket, resume));
}

void wire_socket_init(struct wire_socket *socket, struct engine *engine,
                      void (*on_frame)(struct wire_socket *socket, const struct wire_frame *frame),
                      struct task *on_change)
{
    *socket = (struct wire_socket){.engine = engine,
                                   .watch = {.fd = -1, .ready = ready},
                                   .on_frame = on_frame,
                                   .on_change = on_change,
                                   .is_silenced = true};
    task_init(&socket->resume, resume);
}

void wire_socket_open(struct wire_socket *socket, int fd, struct tls *tls)
{
    ASSERT(socket->watch.fd < 0);
    socket->tls = tls;
    if (tls != NULL) {
        tls_set_output(tls, &socket->output);
    }
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    socket->watch.fd = fd;
    socket->is_silenced = false;
    update_watch(socket);
}

static int let_go(struct wire_socket *socket, struct tls **tls)
{
    int fd = socket->watch.fd;
    watch_stop(socket->engine, &socket->watch);
    socket->watch.fd = -1;
    socket->is_silenced = true;
    *tls = socket->tls;
    socket->tls = NULL;
    if (*tls != NULL) {
        tls_feed(*tls, NULL, 0);
    }
    return fd;
}

int wire_socket_detach(struct wire_socket *socket, struct tls **tls)
{
    if (socket->has_ended || socket->output.size > 0) {
        shutdown(socket->watch.fd, SHUT_RDWR); /* or both sides would wait for ever for what was not written */
    }
    return let_go(socket, tls);
}

void wire_socket_replace(struct wire_socket *socket, int fd)
{
    if (socket->watch.fd >= 0) {
        struct tls *tls;
        private_close(let_go(socket, &tls));
        tls_destroy(tls);
    }
    if (fd >= 0) {
        wire_socket_open(socket, fd, NULL);
    }
}

void wire_socket_close(struct wire_socket *socket)
{
    wire_socket_replace(socket, -1);
    task_cancel(&socket->resume);
    passing_clear(&socket->passing);
    byte_queue_clear(&socket->input);
    byte_queue_clear(&socket->output);
    long_data_note_rest(&socket->long_data, 0);
    wire_socket_init(socket, socket->engine, socket->on_frame, socket->on_change);
}
