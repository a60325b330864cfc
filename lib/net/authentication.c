#include "net/authentication.h"

#include "base/process.h"
#include "net/wire_status.h"

#include <errno.h>
#include <poll.h>

#define LOOK_SIZE (16 * KIB)
#define MAGIC_OFFSET 8

#define FAIL_HUNG_UP(failure) FAIL((failure), UCOMM_E_PEER_LOST, "the peer hung up before it had proved itself")

static bool has_hung_up(const struct authentication *self)
{
    return poll(&(struct pollfd){.fd = self->watch.fd, .events = POLLRDHUP}, 1, 0) > 0;
}

/* A failure shows at the next read, after what has arrived. */
static void write_output(struct authentication *self)
{
    if (self->output.size > 0) {
        ssize_t count = send(self->watch.fd, byte_queue_front(&self->output), self->output.size, MSG_NOSIGNAL);
        if (count >= 0 || (errno != EAGAIN && errno != EINTR)) {
            byte_queue_pop(&self->output, count >= 0 ? (size_t)count : self->output.size);
        }
    }
    byte_queue_trim(&self->output);
}

/* It may come behind records, which are then of no use. */
static bool find_last_frame(const uint8_t *bytes, size_t size, struct wire_frame *frame)
{
    uint8_t magic[sizeof(uint64_t)];
    store_le(magic, sizeof magic, WIRE_MAGIC);
    const uint8_t *found =
        size > MAGIC_OFFSET ? memmem(bytes + MAGIC_OFFSET, size - MAGIC_OFFSET, magic, sizeof magic) : NULL;
    if (found == NULL) {
        return false;
    }
    size_t left = size - (size_t)(found - MAGIC_OFFSET - bytes);
    size_t needed = wire_parse(found - MAGIC_OFFSET, left, frame);
    return needed != 0 && needed <= left && (frame->type == WIRE_REFUSAL || frame->type == WIRE_NOTE);
}

static void queue_frame(struct authentication *self, const struct wire_frame *frame)
{
    uint8_t *room = byte_queue_reserve(&self->output, WIRE_HEADER_SIZE + frame->length);
    if (room != NULL) {
        self->output.size += wire_write(room, frame);
    }
}

/* For a caller that gets no TLS alert. */
static void queue_denial(struct authentication *self, const char *reason)
{
    uint8_t bytes[WIRE_STATUS_SIZE_MAX];
    const struct wire_frame denial = refusal_encode(UCOMM_E_DENIED, reason, bytes);
    queue_frame(self, &denial);
}

static int read_proven(struct tls *tls, struct failure *failure)
{
    uint8_t header[WIRE_HEADER_SIZE];
    ssize_t count = tls_read(tls, header, sizeof header);
    if (count <= 0) {
        return count == 0 ? UCOMM_E_BUSY : tls_explain_denial(tls, failure);
    }
    return count == sizeof header && header[0] == WIRE_PROVEN
               ? UCOMM_OK
               : FAIL(failure, UCOMM_E_PROTOCOL, "the peer has proved itself, but is not a libucomm");
}

static int advance(struct authentication *self, struct failure *failure)
{
    if (!self->has_shaken_hands) {
        TRY(tls_shake_hands(self->tls, failure));
        self->has_shaken_hands = true;
    }
    if (self->dialled_host != NULL) {
        return read_proven(self->tls, failure);
    }
    uint8_t header[WIRE_HEADER_SIZE];
    wire_write_header(header, &(struct wire_frame){.type = WIRE_PROVEN});
    return tls_write(self->tls, header, sizeof header) ? UCOMM_OK : FAIL_NO_MEMORY(failure);
}

/* Sets `used` to how many of the bytes are to leave the socket. After a failure that is all of them, because closing a
 * socket with bytes unread resets it. */
static int take_input(struct authentication *self, const uint8_t *bytes, size_t *used, struct failure *failure)
{
    struct wire_frame frame;
    if (find_last_frame(bytes, *used, &frame)) {
        return self->take_last_frame(self, &frame, failure);
    }
    if (self->tls == NULL && self->dialled_host == NULL && *used > 0 && bytes[0] != TLS_HANDSHAKE_RECORD) {
        queue_denial(self, "it is secured, and the caller has no secret or certificate");
        return FAIL(failure, UCOMM_E_DENIED, "the peer has no secret or certificate, and does not use TLS");
    }
    if (self->tls == NULL && self->dialled_host == NULL && has_hung_up(self)) { /* which spares us the key exchange */
        return FAIL_HUNG_UP(failure);
    }
    if (self->tls == NULL && (self->tls = tls_create(self->context, self->dialled_host, &self->output)) == NULL) {
        return FAIL_NO_MEMORY(failure);
    }
    tls_feed(self->tls, bytes, *used);
    int status = advance(self, failure);
    size_t left = tls_feed(self->tls, NULL, 0);
    if (status == UCOMM_E_DENIED && self->dialled_host == NULL && self->output.size == 0) {
        queue_denial(self, failure->cause);
    }
    *used -= status == UCOMM_OK ? left : 0;
    return status;
}

static int read_input(struct authentication *self, struct failure *failure)
{
    uint8_t bytes[LOOK_SIZE];
    ssize_t count = recv(self->watch.fd, bytes, sizeof bytes, MSG_PEEK);
    if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR)) {
        return FAIL_HUNG_UP(failure);
    }
    if (count < 0 && (self->tls != NULL || self->dialled_host == NULL)) {
        return UCOMM_E_BUSY;
    }
    size_t used = count > 0 ? (size_t)count : 0;
    int status = take_input(self, bytes, &used, failure);
    if (used > 0) {
        recv(self->watch.fd, bytes, used, 0);
    }
    return status;
}

/* When a step succeeds, the other side has read all that was sent before, so the kernel has room for PROVEN. */
int authentication_step(struct authentication *self, struct failure *failure)
{
    int status = read_input(self, failure);
    write_output(self);
    if (status == UCOMM_OK && self->output.size > 0) {
        return FAIL(failure, UCOMM_E_NO_RESOURCE, "the kernel has no memory for the socket");
    }
    int error = 0;
    if (status == UCOMM_E_BUSY) {
        error = watch_set(self->engine, &self->watch, self->output.size > 0 ? EPOLLIN | EPOLLOUT : EPOLLIN);
    }
    return error == 0 ? status : FAIL_ERRNO(failure, error, UCOMM_E_NO_RESOURCE, "cannot watch the socket");
}

int authentication_finish(struct authentication *self, struct tls **tls)
{
    int fd = self->watch.fd;
    watch_stop(self->engine, &self->watch);
    byte_queue_clear(&self->output);
    *tls = self->tls;
    self->tls = NULL;
    self->watch.fd = -1;
    return fd;
}

void authentication_stop(struct authentication *self, const struct wire_frame *last)
{
    if (last != NULL) {
        queue_frame(self, last);
        write_output(self);
    }
    struct tls *tls;
    private_close(authentication_finish(self, &tls));
    tls_destroy(tls);
}
