#include "net/wire_socket.h"

#include "base/assertion.h"
#include "base/process.h"
#include "net/wire_status.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#define READ_SIZE (32 * KIB)
#define READ_SIZE_AFTER_PIECES KIB /* another long frame is likely, and what is read with its header must be copied */
#define READ_AHEAD_MAX MIB         /* more than the kernel holds for a Unix socket */

static void end(struct wire_socket *socket, int error)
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
        end(socket, error);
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

/* TLS needs a long buffer for a moment. One for each socket would be too much, and malloc may map and unmap each. */
static void borrow_buffer(struct engine *engine, struct byte_queue *queue)
{
    if (queue->memory == NULL) {
        *queue = engine->spare;
        engine->spare = (struct byte_queue){0};
    }
}

/* A buffer that still has bytes is kept, and made to fit them. */
static void return_buffer(struct engine *engine, struct byte_queue *queue)
{
    if (queue->size == 0 && queue->capacity > engine->spare.capacity) {
        byte_queue_clear(&engine->spare);
        engine->spare = *queue;
        *queue = (struct byte_queue){0};
    }
    byte_queue_shrink(queue);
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
    borrow_buffer(socket->engine, &socket->output);
    if (byte_queue_reserve(&socket->output, size + (size / TLS_RECORD_MAX + 1) * TLS_RECORD_OVERHEAD) == NULL ||
        !tls_write(socket->tls, done > 0 ? first : head, head_size + done) ||
        (done < body_size && !tls_write(socket->tls, body + done, body_size - done))) {
        return false;
    }
    if (may_send) {
        send_output(socket);
    }
    return_buffer(socket->engine, &socket->output);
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
        end(socket, ENOMEM);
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

static void deliver(struct wire_socket *socket, const struct wire_frame *frame)
{
    socket->is_delivering = true;
    socket->on_frame(socket, frame);
    socket->is_delivering = false;
}

static void deliver_piece(struct wire_socket *socket, const uint8_t *bytes, size_t size)
{
    struct wire_frame piece = socket->long_data.unread;
    piece.payload = bytes;
    piece.length = (uint32_t)size;
    socket->long_data.unread.length -= piece.length;
    socket->long_data.has_just_ended = !wire_socket_is_in_mid_frame(socket);
    if (socket->poller != NULL) {
        socket->poller->bytes += size;
    }
    deliver(socket, &piece);
}

static bool comes_in_pieces(const struct wire_socket *socket, const struct wire_frame *frame)
{
    return frame->type == WIRE_DATA && frame->length > READ_SIZE && frame->length <= WIRE_LONG_DATA_MAX &&
           socket->find_room != NULL;
}

static void deliver_frames(struct wire_socket *socket)
{
    while (socket->input.size > 0 && !socket->has_ended) {
        const uint8_t *front = byte_queue_front(&socket->input);
        struct wire_frame frame = {0};
        size_t size = smaller(socket->input.size, socket->long_data.unread.length);
        if (size > 0) {
            deliver_piece(socket, front, size);
            byte_queue_pop(&socket->input, size);
            continue;
        }
        size = wire_parse(front, socket->input.size, &frame);
        if (comes_in_pieces(socket, &frame)) {
            socket->long_data.unread = frame;
            byte_queue_pop(&socket->input, WIRE_HEADER_SIZE);
        } else if (size == 0) {
            end(socket, EPROTO);
        } else if (size > socket->input.size) {
            return;
        } else {
            deliver(socket, &frame);
            byte_queue_pop(&socket->input, size);
        }
    }
}

/* A long frame is read up to the next header, so that a stream of them is never moved within the buffer. */
static size_t next_read_size(const struct wire_socket *socket)
{
    const struct byte_queue *input = &socket->input;
    if (wire_socket_is_in_mid_frame(socket)) {
        return smaller(socket->long_data.unread.length, WIRE_PAYLOAD_MAX);
    }
    if (socket->long_data.has_just_ended) {
        return READ_SIZE_AFTER_PIECES;
    }
    struct wire_frame frame;
    size_t size = input->size > 0 ? wire_parse(byte_queue_front(input), input->size, &frame) : 0;
    return size > READ_SIZE ? size - input->size + WIRE_HEADER_SIZE : READ_SIZE;
}

/* Asked anew for each read, since its operation may have given up meanwhile. Empty if the bytes are better copied. */
static struct iovec room_for_piece(struct wire_socket *socket)
{
    const struct wire_frame *unread = &socket->long_data.unread;
    struct iovec room = unread->length > 0 ? socket->find_room(socket, unread) : (struct iovec){0};
    room.iov_len = smaller(room.iov_len, unread->length);
    return room.iov_len >= smaller(unread->length, READ_SIZE) ? room : (struct iovec){0};
}

static ssize_t receive_from_kernel(struct wire_socket *socket, void *bytes, size_t size)
{
    return socket->passes_descriptors ? passing_receive(&socket->passing, socket->watch.fd, bytes, size)
                                      : recv(socket->watch.fd, bytes, size, 0);
}

/* As recv. With TLS it reads from the records that read_records has fetched. */
static ssize_t receive(struct wire_socket *socket, void *bytes, size_t size)
{
    if (socket->tls == NULL) {
        return receive_from_kernel(socket, bytes, size);
    }
    ssize_t count = tls_read(socket->tls, bytes, size);
    if (count > 0) {
        return count;
    }
    errno = count == 0 ? EAGAIN : tls_error(socket->tls);
    return errno != 0 ? -1 : 0;
}

/* Our own first frame has a zero where TLS has its version. */
static void deny_if_tls(struct wire_socket *socket)
{
    const uint8_t *first = byte_queue_front(&socket->input);
    if (socket->input.size >= 2 && first[0] == TLS_HANDSHAKE_RECORD && first[1] == TLS_MAJOR_VERSION) {
        uint8_t bytes[WIRE_STATUS_SIZE_MAX];
        const struct wire_frame refusal =
            refusal_encode(UCOMM_E_DENIED, "it has no secret or certificate, and the caller has", bytes);
        wire_socket_send(socket, &refusal);
        end(socket, EPROTONOSUPPORT);
    }
}

/* Takes what recv has returned, and ends the socket if that is the end. */
static bool has_read(struct wire_socket *socket, ssize_t count)
{
    if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR)) {
        end(socket, count == 0 ? 0 : errno);
    }
    return count > 0;
}

static bool read_frames(struct wire_socket *socket)
{
    struct iovec place = room_for_piece(socket);
    bool is_in_place = place.iov_len > 0;
    ASSERT(!is_in_place || socket->input.size == 0);
    size_t wanted = is_in_place ? place.iov_len : next_read_size(socket);
    uint8_t *room = is_in_place ? place.iov_base : byte_queue_reserve(&socket->input, wanted);
    socket->long_data.has_just_ended = false;
    ssize_t count = room != NULL ? receive(socket, room, wanted) : -1;
    if (count > 0 && is_in_place) {
        socket->reads++;
        deliver_piece(socket, room, (size_t)count);
    } else if (count > 0) {
        socket->input.size += (size_t)count;
        if (socket->reads++ == 0) {
            deny_if_tls(socket);
        }
        deliver_frames(socket);
    } else if (room == NULL) {
        errno = ENOMEM;
    }
    return has_read(socket, count);
}

/* Fetches records from the kernel, and calls `read` until it has taken all their bytes, since no event would tell of
 * what was left. OpenSSL keeps the start of a last record that is not whole. Returns as recv does. */
static ssize_t read_records(struct wire_socket *socket, bool (*read)(struct wire_socket *socket))
{
    size_t size = socket->find_room != NULL ? WIRE_LONG_DATA_MAX : READ_SIZE;
    struct byte_queue buffer = {0};
    borrow_buffer(socket->engine, &buffer);
    uint8_t *records = byte_queue_reserve(&buffer, size);
    ssize_t count = records != NULL ? receive_from_kernel(socket, records, size) : -1;
    if (count > 0) {
        socket->reads++;
        tls_feed(socket->tls, records, (size_t)count);
        while (socket->tls != NULL && !socket->has_ended && read(socket)) {
        }
        if (socket->tls != NULL && tls_feed(socket->tls, NULL, 0) > 0) {
            end(socket, tls_error(socket->tls) != 0 ? tls_error(socket->tls) : ENOMEM); /* unless it has ended */
        }
    }
    int error = records != NULL ? errno : ENOMEM;
    return_buffer(socket->engine, &buffer);
    errno = error;
    return count;
}

static bool read_some(struct wire_socket *socket)
{
    if (socket->has_read_ahead) {
        socket->has_read_ahead = false;
        deliver_frames(socket);
        return true;
    }
    return socket->tls != NULL ? has_read(socket, read_records(socket, read_frames)) : read_frames(socket);
}

static bool exchange(struct wire_socket *socket, bool may_read)
{
    bool has_written = !socket->has_ended && socket->output.size > 0 && write_waiting(socket);
    return (!socket->has_ended && may_read && read_some(socket)) || has_written;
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
        end(socket, ENOMEM);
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

/* Returns false if there is no more to read, or no room for it. The socket's end is left for the next read to find. */
static bool read_ahead(struct wire_socket *socket)
{
    uint8_t *room = byte_queue_reserve(&socket->input, READ_SIZE);
    ssize_t count = room != NULL ? receive(socket, room, READ_SIZE) : -1;
    if (count > 0) {
        socket->reads++;
        socket->input.size += (size_t)count;
        socket->has_read_ahead = true;
    }
    if (room != NULL) {
        task_queue(socket->engine, &socket->resume);
    }
    return count > 0;
}

/* The peer has passed it before it named it, so it is in the socket by now. */
int wire_socket_claim(struct wire_socket *socket, uint64_t number)
{
    if (socket->distrusts_descriptors) {
        return -1;
    }
    while (socket->passes_descriptors && socket->passing.received < number && !socket->has_ended &&
           !socket->is_delivering && socket->input.size < READ_AHEAD_MAX &&
           (socket->tls != NULL ? read_records(socket, read_ahead) > 0 : read_ahead(socket))) {
    }
    return passing_claim(&socket->passing, number);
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

int wire_socket_detach(struct wire_socket *socket, struct tls **tls)
{
    int fd = socket->watch.fd;
    if (socket->has_ended || socket->output.size > 0) {
        shutdown(fd, SHUT_RDWR); /* or both sides would wait for ever for what was not written */
    }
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

void wire_socket_replace(struct wire_socket *socket, int fd)
{
    if (socket->watch.fd >= 0) {
        struct tls *tls;
        private_close(wire_socket_detach(socket, &tls));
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
