/**
 * @file
 * Messages that need no receive: handlers, and calls that await a reply.
 *
 * These are apart from tagged messages. The lists of buffers here are as in ucomm_sendv(), with headers, frames and
 * streams, but may be empty. The calls fail as that one does, and refuse a `tag`.
 */
#ifndef UCOMM_HANDLER_H
#define UCOMM_HANDLER_H

#include "message.h"

#ifdef __cplusplus
extern "C" {
#endif

/** The highest id that a handler can have. */
#define UCOMM_HANDLER_ID_MAX 65535

/** The most calls from one endpoint that can await your answer. More end ::UCOMM_E_NO_RESOURCE at their caller. */
#define UCOMM_UNANSWERED_MAX 65536

/**
 * Has @p handler run for each message to @p handler_id from any endpoint of the worker, its groups' included, with the
 * id as ucomm_result::tag. It replaces the one before, which does not run again, and NULL removes it. A payload that is
 * already moving then fails at its sender, unless the options are the same. Handlers do not keep a worker active.
 *
 * An endpoint's messages are handled in the order sent, and only those that arrive whole. The payload is in
 * ucomm_result::frames, placed as ::UCOMM_RECV_ALLOCATE would place it under @p options, and is freed when the handler
 * returns. With that flag it is yours instead. With ::UCOMM_RECV_CLAIM the handler runs before the payload moves, and
 * holding the claim does not hold back the next. A message for which there is no memory fails at its sender. Of the
 * options it uses those flags, ::UCOMM_RECV_STRICT, `memory` and the allocators.
 */
int ucomm_worker_set_handler(ucomm_worker *worker, uint32_t handler_id, const ucomm_op_options *options,
                             ucomm_callback handler, void *arg);

/**
 * Sends a message to the peer's handler. It succeeds once the handler has it, or has received its claim, and ends
 * ::UCOMM_E_NOT_FOUND if there is none. After a timeout or a cancel the handler may still run.
 */
int ucomm_send_to_handler(ucomm_endpoint *endpoint, uint32_t handler_id, const ucomm_buffer *buffers, size_t count,
                          const ucomm_op_options *options, ucomm_callback callback, void *arg);

/**
 * As ucomm_send_to_handler(), and then receives the handler's reply as ucomm_recv() does, under one deadline. A reply
 * is dropped if it comes late or cannot be placed, so after ::UCOMM_E_TOO_SMALL it is gone. Closing the endpoint
 * cancels the call.
 *
 * Of the options, `header`, `stream` and ::UCOMM_SEND_FRAMES are for the request; `memory`, the allocators and the
 * `UCOMM_RECV_*` flags are for the reply.
 */
int ucomm_call(ucomm_endpoint *endpoint, uint32_t handler_id, const ucomm_buffer *request, size_t count, void *reply,
               size_t capacity, const ucomm_op_options *options, ucomm_callback callback, void *arg);

/**
 * Sends the reply to @p call, which is a handler's ucomm_result::call, from the handler or at any later time. It
 * succeeds even if the caller has given up; if the connection is over, the callback says how that ended. A reply that
 * fails still ends the call: ::UCOMM_E_CANCELED after your cancel or timeout, ::UCOMM_E_NO_RESOURCE past a limit.
 *
 * Answer each call once, with this or ucomm_call_refuse(). It needs no answer once you have refused its claim or closed
 * its endpoint, or once the receive of its claim has failed with no `call` in the result.
 *
 * @return ::UCOMM_E_NOT_FOUND if no such call awaits an answer on @p worker. After any other error it still does.
 */
int ucomm_reply(ucomm_worker *worker, ucomm_call_id call, const ucomm_buffer *buffers, size_t count,
                const ucomm_op_options *options, ucomm_callback callback, void *arg);

/**
 * Answers a call by ending it ::UCOMM_E_REFUSED, with the first 200 bytes of @p reason (which may be NULL) in its
 * message. A claim on its request is still yours to receive or refuse.
 *
 * @return As ucomm_reply().
 */
int ucomm_call_refuse(ucomm_worker *worker, ucomm_call_id call, const char *reason);

#ifdef __cplusplus
}
#endif

#endif
