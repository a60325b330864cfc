#include "rma/request.h"

#include <stdlib.h>

/* Whether a slice is staged on either side: the target stages the device memory that it serves. */
static bool takes_chunks(const struct access *access, enum direct_path path)
{
    return (access->device != NULL && path != DIRECT_RDMA) || (path == DIRECT_NONE && access->remote->key.is_on_device);
}

static bool needs_chunk(const struct access *access, enum direct_path path)
{
    return access_moves_buffer(access) && access->issued < access->operation.length && takes_chunks(access, path);
}

/* All that is in flight queues in a TCP connection, ahead of any short message. So a short path gets no more than it
 * needs. */
static size_t window_of(const struct rma_lane *lane)
{
    const struct connection *connection = lane_connection(&lane->lane);
    return connection->round_trip_us != 0 ? smaller(WINDOW_BYTES, connection_bytes_to_fill_path(connection))
                                          : WINDOW_BYTES;
}

static bool must_wait_to_attach(const struct access *access)
{
    return access->lane->initiator.attaches >= WINDOW_MAPPING_ATTACHES && access->type == ACCESS_IMPORT &&
           lane_connection(&access->lane->lane)->links.link->capabilities.maps_memory;
}

bool requests_have_room(const struct access *access, enum direct_path path)
{
    const struct initiator *initiator = &access->lane->initiator;
    return initiator->requests < WINDOW_REQUESTS && initiator->bytes <= window_of(access->lane) - SLICE_BYTES_MAX &&
           (initiator->chunks < CHUNKS_IN_FLIGHT || !needs_chunk(access, path)) && !must_wait_to_attach(access);
}

/* Copies between devices are bounded by their chunks, and keep nothing else waiting. */
static size_t window_bytes(const struct request *request)
{
    return request->path != DIRECT_CUDA_IPC ? request->transfer.size : 0;
}

struct request *request_create(uint8_t type, size_t size)
{
    struct request *request = malloc(sizeof *request + size);
    if (request != NULL) {
        *request = (struct request){.type = type, .size = (uint32_t)size};
        list_init(&request->served);
    }
    return request;
}

void request_enlist(struct request *request, struct access *access, enum direct_path path)
{
    struct initiator *initiator = &access->lane->initiator;
    request->lane = access->lane;
    request->access = access;
    request->remote = access->remote;
    request->serial = access->serial;
    request->path = path;
    request->counts_as_chunk = request->transfer.size > 0 && takes_chunks(access, path);
    list_append(&initiator->issued, &request->node);
    access->requests++;
    access->remote->holders++;
    access->remote->direct_requests += path != DIRECT_NONE;
    initiator->requests++;
    initiator->attaches += request->type == WIRE_ATTACH;
    initiator->chunks += request->counts_as_chunk;
    initiator->direct_requests += path != DIRECT_NONE;
    initiator->bytes += window_bytes(request);
    session_begin_send(access->lane->lane.session);
}

static void part_from_access(struct request *request)
{
    struct access *access = request->access;
    if (access != NULL) {
        request->access = NULL;
        access_drop_request(access);
    }
}

static void count_success(const struct request *request)
{
    if (request->access != NULL && access_moves_buffer(request->access)) {
        request->access->moved += request->transfer.size;
    }
    if (request->type == WIRE_ATOMIC) {
        rma_lane_traffic(request->lane)->atomics++;
    } else {
        initiator_count_moved(request->lane, request->type == WIRE_PUT, request->path, request->transfer.size);
    }
}

static void retire(struct request *request)
{
    struct rma_lane *lane = request->lane;
    struct initiator *initiator = &lane->initiator;
    if (request->state == REQUEST_SUCCEEDED) {
        count_success(request);
    }
    list_remove(&request->node);
    initiator->requests--;
    initiator->attaches -= request->type == WIRE_ATTACH;
    initiator->chunks -= request->counts_as_chunk;
    initiator->direct_requests -= request->path != DIRECT_NONE;
    initiator->bytes -= window_bytes(request);
    request->remote->direct_requests -= request->path != DIRECT_NONE;
    part_from_access(request);
    remote_drop(request->remote);
    layout_close(&request->layout);
    link_return_bounce(NULL, &request->bounce);
    free(request);
    session_end_send(lane->lane.session);
    initiator_process_flushes(lane);
    if (initiator_has_more_to_issue(lane)) {
        initiator_wake(lane);
    }
}

void request_finish(struct request *request, enum request_state outcome)
{
    ASSERT(outcome == REQUEST_SUCCEEDED || outcome == REQUEST_FAILED);
    request->state = outcome;
    if (request->lane->initiator.unsent.next == &request->served) {
        lane_want_write(&request->lane->lane); /* those behind it may have been waiting for its copy */
    }
    list_remove(&request->served);
    if (transfer_is_idle(&request->transfer)) {
        retire(request);
    } else if (outcome == REQUEST_FAILED) {
        transfer_abort(&request->transfer);
    }
}

static void leave(struct request *request)
{
    if (!transfer_is_idle(&request->transfer)) {
        transfer_abort(&request->transfer); /* whose `done` comes back here */
    } else if (request->state == REQUEST_UNSENT) {
        request_finish(request, REQUEST_FAILED);
    } else {
        part_from_access(request);
        lane_want_write(&request->lane->lane); /* a put that is under way must be cut */
    }
}

static void transfer_done(struct transfer *transfer, bool is_complete)
{
    (void)is_complete;
    struct request *request = CONTAINER_OF(transfer, struct request, transfer);
    if (request->state == REQUEST_SUCCEEDED || request->state == REQUEST_FAILED) {
        retire(request);
    } else if (access_is_stopped(request->access) && !rma_lane_has_ended(request->lane)) {
        leave(request);
    }
}

static void transfer_failed(struct transfer *transfer, const struct failure *failure)
{
    struct request *request = CONTAINER_OF(transfer, struct request, transfer);
    struct access *access = request->access;
    request_finish(request, REQUEST_FAILED);
    access_break(access, failure->status, failure->cause);
}

struct request *request_for_slice(struct access *access, enum direct_path path, const ucomm_block *blocks, size_t count,
                                  size_t size)
{
    static const struct transfer_kind put = {
        .done = transfer_done, .failed = transfer_failed, .label = rma_label_fragment};
    static const struct transfer_kind get = {.is_incoming = true, .done = transfer_done, .failed = transfer_failed};
    struct initiator *initiator = &access->lane->initiator;
    bool is_put = access->type == ACCESS_PUT;
    struct request *request = request_create(is_put ? WIRE_PUT : WIRE_GET, size);
    if (request == NULL || !layout_open(&request->layout, count)) {
        free(request);
        access_stop(access, UCOMM_E_NO_RESOURCE, "out of memory");
        return NULL;
    }
    for (size_t i = 0; i < count; i++) {
        layout_extend(&request->layout, access->buffer + blocks[i].local_offset, blocks[i].length,
                      (struct place){.device = access->device});
    }
    transfer_init(&request->transfer, is_put ? &put : &get, is_put ? &initiator->puts : &initiator->gets,
                  &request->layout, layout_size(&request->layout));
    request->transfer.id = FLOW_TO_TARGET;
    request_enlist(request, access, path);
    return request;
}

void request_free_source(struct request *request)
{
    if (request->access != NULL && request->access->frees_source_early) {
        request->access->moved += request->transfer.size;
        request->freed_put = request->access->operation.id;
        part_from_access(request);
    }
}

static struct access *pending_freed_put(const struct request *request)
{
    struct operation *put = operation_find(request->lane->registry->owner.pool, request->freed_put);
    return put != NULL ? CONTAINER_OF(put, struct access, operation) : NULL;
}

void request_fail_freed_put(const struct request *request, int status, const char *cause)
{
    struct access *put = pending_freed_put(request);
    if (put != NULL) {
        access_stop(put, status, cause);
    } else {
        initiator_keep_unreported(request->lane, status, cause);
    }
}

void requests_forget_put(const struct access *access)
{
    LIST_FOR_EACH (node, &access->lane->initiator.issued) {
        if (request_at(node)->freed_put == access->operation.id) {
            request_at(node)->freed_put = 0;
        }
    }
}

void requests_leave(struct access *access)
{
    LIST_FOR_EACH (node, &access->lane->initiator.issued) {
        if (request_at(node)->access == access) {
            leave(request_at(node));
        }
    }
}

bool requests_are_one_sided(const struct rma_lane *lane)
{
    LIST_FOR_EACH (node, &lane->initiator.issued) {
        if (request_at(node)->path == DIRECT_RDMA) {
            return true;
        }
    }
    return false;
}

bool requests_are_direct_for(const struct access *access)
{
    LIST_FOR_EACH (node, &access->lane->initiator.issued) {
        if (request_at(node)->serial == access->serial && request_at(node)->path != DIRECT_NONE) {
            return true;
        }
    }
    return false;
}

bool requests_lend_buffer_of(const struct access *access)
{
    if (access->requests == 0) {
        return false;
    }
    LIST_FOR_EACH (node, &access->lane->initiator.issued) {
        if (request_at(node)->access == access && transfer_is_lent(&request_at(node)->transfer)) {
            return true;
        }
    }
    return false;
}

const char *requests_awaited_by(const struct access *access)
{
    LIST_FOR_EACH (node, &access->lane->initiator.issued) {
        const struct request *request = request_at(node);
        if (request->access == access && transfer_is_copying(&request->transfer)) {
            return "a CUDA copy";
        }
        if (request->access == access) {
            if (request->remote->attach == request) {
                return "CUDA to open an IPC handle";
            }
            return request->path == DIRECT_RDMA ? "a transfer over RDMA" : "the target's worker to serve it";
        }
    }
    return "this worker's loop to run";
}

void requests_end(struct rma_lane *lane)
{
    const struct failure *end = &lane->lane.session->end;
    transfer_queue_end(&lane->initiator.puts);
    transfer_queue_end(&lane->initiator.gets);
    LIST_FOR_EACH (node, &lane->initiator.issued) {
        struct request *request = request_at(node);
        if (request->freed_put != 0 && pending_freed_put(request) == NULL) {
            initiator_keep_unreported(lane, end->status, end->cause);
        }
        /* A copy from a peer that has gone may have read memory that it had already reused. */
        if (request->access != NULL && !access_is_stopped(request->access)) {
            request->access->operation.status = end->status;
            request->access->operation.cause = end->cause;
        }
        request_finish(request, REQUEST_FAILED);
    }
}
