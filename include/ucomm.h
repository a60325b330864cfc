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
 * A worker, and all that was made on it, is used by one thread at a time unless a call says otherwise.
 *
 * Every options struct starts with its size, zero is each field's default, and NULL means all defaults. The library
 * keeps no pointer to one. The context's settings can change the defaults of links, limits and timeouts.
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
