/* Reads a wire socket, and delivers its frames. */
#include "net/wire_socket_internal.h"
#include "net/wire_status.h"

#include <errno.h>
#include <sys/socket.h>

#define READ_SIZE (32 * KIB)
#define READ_SIZE_AFTER_PIECES KIB /* another long frame is likely, and what is read with its header must be copied */
#define READ_AHEAD_MAX MIB         /* more than the kernel holds for a Unix socket */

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
            wire_socket_end(socket, EPROTO);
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
        wire_socket_end(socket, EPROTONOSUPPORT);
    }
}

/* Takes what recv has returned, and ends the socket if that is the end. */
static bool has_read(struct wire_socket *socket, ssize_t count)
{
    if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR)) {
        wire_socket_end(socket, count == 0 ? 0 : errno);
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
    engine_borrow_buffer(socket->engine, &buffer);
    uint8_t *records = byte_queue_reserve(&buffer, size);
    ssize_t count = records != NULL ? receive_from_kernel(socket, records, size) : -1;
    if (count > 0) {
        socket->reads++;
        tls_feed(socket->tls, records, (size_t)count);
        while (socket->tls != NULL && !socket->has_ended && read(socket)) {
        }
        if (socket->tls != NULL && (tls_feed(socket->tls, NULL, 0) > 0 || tls_error(socket->tls) != 0)) {
            wire_socket_end(socket,
                            tls_error(socket->tls) != 0 ? tls_error(socket->tls) : ENOMEM); /* unless it has ended */
        }
    }
    int error = records != NULL ? errno : ENOMEM;
    engine_return_buffer(socket->engine, &buffer);
    errno = error;
    return count;
}

bool wire_socket_read_some(struct wire_socket *socket)
{
    if (socket->has_read_ahead) {
        socket->has_read_ahead = false;
        deliver_frames(socket);
        return true;
    }
    return socket->tls != NULL ? has_read(socket, read_records(socket, read_frames)) : read_frames(socket);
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
