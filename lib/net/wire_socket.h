/* Wire frames over a nonblocking stream socket. Writing never fails, blocks or delivers: trouble shows as the socket's
 * end. An idle socket holds no buffer. On a secured socket the frames are in TLS records. */
#ifndef UCOMM_NET_WIRE_SOCKET_H
#define UCOMM_NET_WIRE_SOCKET_H

#include "base/byte_queue.h"
#include "core/engine.h"
#include "net/long_data.h"
#include "net/passing.h"
#include "net/wire_frame.h"
#include "tls/tls.h"

struct wire_socket {
    struct engine *engine;
    struct watch watch;
    struct byte_queue input;
    struct byte_queue output; /* as it goes to the kernel, and so encrypted if there is `tls` */
    struct tls *tls;
    void (*on_frame)(struct wire_socket *socket, const struct wire_frame *frame);
    struct task *on_change; /* queued when it ends, and when waiting output has left */
    struct poller *poller;  /* optional: touched whenever the socket is ready */
    uint64_t reads;

    /* Set by the owner once DATA may come, which may then be long and be delivered in pieces: see long_data.h. It says
     * where the next piece should be read to, or gives an empty place. */
    struct iovec (*find_room)(struct wire_socket *socket, const struct wire_frame *frame);
    struct long_data long_data;

    struct passing passing;
    struct task resume;         /* for a read that has waited as a chore, and for frames that a claim has read ahead */
    bool reads_as_chore;        /* set by the owner; see engine.h */
    bool passes_descriptors;    /* set by the owner of a Unix socket, unless the peer is a client yet to be admitted */
    bool distrusts_descriptors; /* set by the owner if they may be relayed; none is then passed or claimed */
    bool has_read_ahead;
    bool is_delivering;
    bool is_silenced; /* what is written is dropped */
    bool has_ended;

    /* Why it ended: 0 for the end of the stream, EPROTO for a malformed frame, EPROTONOSUPPORT if the peer wanted TLS,
     * EBADMSG for a bad record, or another errno value. */
    int error;
};

void wire_socket_init(struct wire_socket *socket, struct engine *engine,
                      void (*on_frame)(struct wire_socket *socket, const struct wire_frame *frame),
                      struct task *on_change);

/* Takes over a private socket, and its TLS session if that is not NULL. */
void wire_socket_open(struct wire_socket *socket, int fd, struct tls *tls);
void wire_socket_close(struct wire_socket *socket);

/* Closes the socket, and goes on with another private one, or with none if that is -1. TLS ends with the old
 * socket. Safe from `on_frame`. */
void wire_socket_replace(struct wire_socket *socket, int fd);

/* Gives up the socket, still open, and its TLS session. Safe from `on_frame`. */
int wire_socket_detach(struct wire_socket *socket, struct tls **tls);

/* Passes a descriptor, which the caller keeps, and gives its number: see passing.h. Returns 0 or an errno value, which
 * is EAGAIN if the socket is full. The mark is its frame's word. */
int wire_socket_pass(struct wire_socket *socket, int fd, uint64_t mark, uint64_t *number);

/* Returns the private descriptor that the peer has passed under that number, or -1. It delivers no frame, and so is
 * safe in a poller. */
int wire_socket_claim(struct wire_socket *socket, uint64_t number);

/* These copy what the kernel does not take at once. */
void wire_socket_write(struct wire_socket *socket, const void *head, size_t head_size, const void *body,
                       size_t body_size);
void wire_socket_send(struct wire_socket *socket, const struct wire_frame *frame);
void wire_socket_signal(struct wire_socket *socket, enum wire_type type, uint64_t word);

/* For a socket that has ended. */
void wire_socket_explain_end(const struct wire_socket *socket, struct failure *failure);

/* For its poller. The first writes and reads at most once, and returns whether any bytes moved. The second must be
 * called before the polling stops. */
bool wire_socket_poll(struct wire_socket *socket);
void wire_socket_rest(struct wire_socket *socket);

/* For `on_frame`: whether what it was given is a piece of a DATA, and not the last. */
static inline bool wire_socket_is_in_mid_frame(const struct wire_socket *socket)
{
    return socket->long_data.unread.length > 0;
}

#endif
