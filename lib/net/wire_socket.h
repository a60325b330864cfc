/* Wire frames over a nonblocking TCP socket. Writing never fails, blocks or delivers: trouble shows as the socket's
 * end. An idle socket holds no buffer. */
#ifndef UCOMM_NET_WIRE_SOCKET_H
#define UCOMM_NET_WIRE_SOCKET_H

#include "base/byte_queue.h"
#include "core/engine.h"
#include "net/wire_frame.h"

struct wire_socket {
    struct engine *engine;
    struct watch watch;
    struct byte_queue input;
    struct byte_queue output;
    void (*on_frame)(struct wire_socket *socket, const struct wire_frame *frame);
    struct task *on_change; /* queued when it ends, and when waiting output has left */
    struct poller *poller;  /* optional: touched whenever the socket is ready */
    uint64_t reads;
    bool is_silenced; /* what is written is dropped */
    bool has_ended;
    int error; /* why it ended: 0 for the end of the stream, EPROTO for a malformed frame, or another errno value */
};

void wire_socket_init(struct wire_socket *socket, struct engine *engine,
                      void (*on_frame)(struct wire_socket *socket, const struct wire_frame *frame),
                      struct task *on_change);

/* Takes over a private socket. */
void wire_socket_open(struct wire_socket *socket, int fd);
void wire_socket_close(struct wire_socket *socket);

/* These copy what the kernel does not take at once. */
void wire_socket_write(struct wire_socket *socket, const void *head, size_t head_size, const void *body,
                       size_t body_size);
void wire_socket_send(struct wire_socket *socket, const struct wire_frame *frame);
void wire_socket_signal(struct wire_socket *socket, enum wire_type type, uint64_t word);

/* For a socket that has ended. */
void wire_socket_explain_end(const struct wire_socket *socket, struct failure *failure);

/* Writes and reads once. Returns whether any bytes moved. */
bool wire_socket_exchange(struct wire_socket *socket);

#endif
