/**
 * @file
 * libucomm moves host and CUDA buffers between processes over UCX. Include this header alone.
 *
 * Three rules hold for every call that takes a ::ucomm_callback:
 *
 * 1. If the call returns ::UCOMM_OK, the callback runs exactly once. If it returns an error, it never runs.
 * 2. The callback runs from the worker's loop, never from inside the call.
 * 3. A buffer is the library's until the callback runs, and yours from then on, whatever the status.
 *
 * These hold for every call that does not say otherwise:
 *
 * - **Threads.** A worker, and all that was made on it, is used by one thread at a time. A call that involves no worker
 *   may be made on any thread. Callbacks may make any call but those that run or destroy their worker. Nothing else may
 *   be using a handle while it is destroyed.
 * - **Owners.** A handle that a call makes is yours until you close or destroy it, or its worker; if the call fails, it
 *   is NULL. Options, texts, keys and lists that you give are copied. A text that is returned belongs to the handle
 *   that was asked.
 * - **Failure.** A status is ::UCOMM_OK or negative, and then ucomm_last_error() has the cause. Any call can give
 *   ::UCOMM_E_INVALID for a bad argument, ::UCOMM_E_NO_RESOURCE without memory, and ::UCOMM_E_STATE on what is being
 *   closed or destroyed. One that needs CUDA can give ::UCOMM_E_UNSUPPORTED without it, and ::UCOMM_E_DEVICE if it
 *   fails. A call that returns a value instead gives 0, "" or NULL for a NULL handle.
 * - **NULL** is allowed for a ::ucomm_callback. Then leave the buffer alone until the endpoint's close has called back,
 *   or you know in another way that the operation has ended. Freeing NULL succeeds, in the calls that take no callback.
 *
 * Every options struct starts with its size, zero is each field's default, and NULL means all defaults. A size of 0 or
 * an unknown flag gives ::UCOMM_E_INVALID, and a field that is set but is newer than the library ::UCOMM_E_UNSUPPORTED.
 * The context's settings can change the defaults of links, limits and timeouts; ::UCOMM_TIMEOUT_NONE lifts any timeout.
 *
 *     ucomm_op_options options = {.struct_size = sizeof options, .timeout_ms = 200};
 */
#ifndef UCOMM_H
#define UCOMM_H

#include "ucomm/collective.h"
#include "ucomm/endpoint.h"
#include "ucomm/group.h"
#include "ucomm/handler.h"
#include "ucomm/inspect.h"
#include "ucomm/library.h"
#include "ucomm/listener.h"
#include "ucomm/memory.h"
#include "ucomm/message.h"
#include "ucomm/operation.h"
#include "ucomm/rma.h"
#include "ucomm/settings.h"
#include "ucomm/status.h"
#include "ucomm/topology.h"
#include "ucomm/window.h"
#include "ucomm/worker.h"

#endif
