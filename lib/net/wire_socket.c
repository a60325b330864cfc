#include "net/wire_socket.h"

#include "base/assertion.h"
#include "base/process.h"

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

void wire_socket_write(struct wire_socket *socket, const void *head, size_t head_size, const void *body,
                       size_t body_size)
{
    if (socket->is_silenced) {
        return;
    }
    struct iovec parts[] = {{(void *)head, head_size}, {(void *)body, body_size}};
    size_t written = socket->output.size == 0 ? write_some(socket, parts, 2, head_size + body_size) : 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        size_t skipped = smaller(written, parts[i].iov_len);
        written -= skipped;
        if (skipped < parts[i].iov_len &&
            !byte_queue_push(&socket->output, (uint8_t *)parts[i].iov_base + skipped, parts[i].iov_len - skipped)) {
            end(socket, ENOMEM);
            return;
        }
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
    struct iovec waiting = {byte_queue_front(&socket->output), socket->output.size};
    size_t written = write_some(socket, &waiting, 1, waiting.iov_len);
    byte_queue_pop(&socket->output, written);
    if (socket->output.size == 0) {
        byte_queue_clear(&socket->output);
        long_data_note_rest(&socket->long_data, 0);
        update_watch(socket);
        task_queue(socket->engine, socket->on_change);
    }
    return written > 0;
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

static ssize_t receive(struct wire_socket *socket, void *bytes, size_t size)
{
    return socket->passes_descriptors ? passing_receive(&socket->passing, socket->watch.fd, bytes, size)
                                      : recv(socket->watch.fd, bytes, size, 0);
}

static bool read_some(struct wire_socket *socket)
{
    if (socket->has_read_ahead) {
        socket->has_read_ahead = false;
        deliver_frames(socket);
        return true;
    }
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
        socket->reads++;
        socket->input.size += (size_t)count;
        deliver_frames(socket);
    } else if (count == 0) {
        end(socket, 0);
    } else if (room == NULL || (errno != EAGAIN && errno != EINTR)) {
        end(socket, room == NULL ? ENOMEM : errno);
    }
    return count > 0;
}

static bool exchange(struct wire_socket *socket, bool may_read)
{
    bool has_written = !socket->has_ended && socket->output.size > 0 && write_waiting(socket);
    return (!socket->has_ended && may_read && read_some(socket)) || has_written;
}

bool wire_socket_poll(struct wire_socket *socket)
{
    return exchange(socket,
                    !wire_socket_is_in_mid_frame(socket) || long_data_has_batch(&socket->long_data, socket->watch.fd));
}

void wire_socket_rest(struct wire_socket *socket)
{
    long_data_stop_batching(&socket->long_data, socket->watch.fd);
    byte_queue_trim(&socket->input);
}

int wire_socket_pass(struct wire_socket *socket, int fd, uint64_t mark, uint64_t *number)
{
    ASSERT(socket->passes_descriptors);
    if (socket->is_silenced || socket->output.size > 0) {
        return socket->is_silenced ? EPIPE : EAGAIN;
    }
    uint8_t header[WIRE_HEADER_SIZE];
    wire_write_header(header, &(struct wire_frame){.type = WIRE_DESCRIPTOR, .word = mark});
    int error = passing_send(&socket->passing, socket->watch.fd, header, sizeof header, fd);
    *number = socket->passing.sent;
    return error;
}

/* Returns false if there is no more to read, or no room for it. The socket's end is left for the next read to find. */
static bool read_ahead(struct wire_socket *socket)
{
    bool may_read = !socket->has_ended && !socket->is_delivering && socket->input.size < READ_AHEAD_MAX;
    uint8_t *room = may_read ? byte_queue_reserve(&socket->input, READ_SIZE) : NULL;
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
    while (socket->passes_descriptors && socket->passing.received < number && read_ahead(socket)) {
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

void wire_socket_open(struct wire_socket *socket, int fd)
{
    ASSERT(socket->watch.fd < 0);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    socket->watch.fd = fd;
    socket->is_silenced = false;
    update_watch(socket);
}

void wire_socket_replace(struct wire_socket *socket, int fd)
{
    if (socket->watch.fd >= 0) {
        watch_stop(socket->engine, &socket->watch);
        private_close(socket->watch.fd);
    }
    socket->watch.fd = -1;
    socket->is_silenced = true;
    if (fd >= 0) {
        wire_socket_open(socket, fd);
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
