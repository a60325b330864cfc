/* Frames over a nonblocking TCP socket. An idle one holds no buffer. */
#ifndef UCOMM_LINK_FRAME_SOCKET_H
#define UCOMM_LINK_FRAME_SOCKET_H

#include "base/byte_queue.h"
#include "core/engine.h"
#include "link/frame.h"

struct frame_socket {
    struct engine *engine;
    struct watch watch;
    struct byte_queue input;
    struct byte_queue output;
    void (*on_frame)(struct frame_socket *socket, const struct frame *frame);
    struct task *on_change; /* queued when it ends, and when waiting output has left */
    struct poller *poller;  /* optional: touched whenever the socket is ready */
    uint64_t reads;
    bool is_silenced; /* what is written is dropped */
    bool has_ended;
    int error; /* why it ended: 0 for the end of the stream, EPROTO for a malformed frame, or another errno value */
};

void frame_socket_init(struct frame_socket *socket, struct engine *engine,
                       void (*on_frame)(struct frame_socket *socket, const struct frame *frame),
                       struct task *on_change);

/* Takes over a private socket. */
void frame_socket_open(struct frame_socket *socket, int fd);
void frame_socket_close(struct frame_socket *socket);

/* These copy what the kernel does not take at once. Trouble shows as the socket's end. */
void frame_socket_write(struct frame_socket *socket, const void *head, size_t head_size, const void *body,
                        size_t body_size);
void frame_socket_send(struct frame_socket *socket, const struct frame *frame);
void frame_socket_signal(struct frame_socket *socket, enum frame_type type, uint64_t word);

/* For a socket that has ended. */
void frame_socket_explain_end(const struct frame_socket *socket, struct failure *failure);

/* Writes and reads once. Returns whether any bytes moved. */
bool frame_socket_exchange(struct frame_socket *socket);

#endif
