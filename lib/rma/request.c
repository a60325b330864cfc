#include "rma/request.h"

#include <stdlib.h>

/* On either side: the target stages what it serves. */
static bool takes_chunks(const struct access *access, enum direct_path path)
{
    return access->device != NULL || (path == DIRECT_NONE && access->remote->key.is_on_device);
}

static bool needs_chunk(const struct access *access, enum direct_path path)
{
    return access_is_transfer(access) && access->issued < access->operation.length && takes_chunks(access, path);
}

bool requests_have_room(const struct access *access, enum direct_path path)
{
    const struct initiator *initiator = &access->lane->initiator;
    return initiator->requests < WINDOW_REQUESTS && initiator->bytes <= WINDOW_BYTES - SLICE_BYTES_MAX &&
           (initiator->chunks < CHUNKS_IN_FLIGHT || !needs_chunk(access, path));
}

/* Copies between devices are bounded by their chunks, and keep nothing else waiting. */
static size_t window_bytes(const struct request *request)
{
    return request->path != DIRECT_CUDA_IPC ? request->slice.length : 0;
}

struct request *request_create(size_t size, size_t pieces)
{
    struct request *request = malloc(sizeof *request + size);
    if (request == NULL) {
        return NULL;
    }
    *request = (struct request){.size = (uint32_t)size};
    list_init(&request->served);
    if (!slice_open(&request->slice, pieces)) {
        free(request);
        return NULL;
    }
    return request;
}

void request_enlist(struct request *request, struct access *access, enum direct_path path)
{
    struct initiator *initiator = &access->lane->initiator;
    request->lane = access->lane;
    request->access = access;
    request->remote = access->remote;
    request->serial = initiator->next_serial++;
    request->path = path;
    request->counts_as_chunk = request->slice.length > 0 && takes_chunks(access, path);
    list_append(&initiator->issued, &request->node);
    access->requests++;
    access->remote->holders++;
    access->remote->direct_requests += path != DIRECT_NONE;
    initiator->requests++;
    initiator->chunks += request->counts_as_chunk;
    initiator->direct_requests += path != DIRECT_NONE;
    initiator->bytes += window_bytes(request);
    session_begin_send(access->lane->lane.session);
}

struct request *request_for_blocks(struct access *access, enum direct_path path, const ucomm_block *blocks,
                                   size_t count, size_t size)
{
    struct request *request = request_create(size, count);
    if (request == NULL) {
        access_stop(access, UCOMM_E_NO_RESOURCE, "out of memory");
        return NULL;
    }
    request->type = access->type == ACCESS_PUT ? WIRE_PUT : WIRE_GET;
    for (size_t i = 0; i < count; i++) {
        slice_add(&request->slice, access->buffer + blocks[i].local_offset, blocks[i].length, access->device);
    }
    request_enlist(request, access, path);
    return request;
}

static void part_from_access(struct request *request)
{
    struct access *access = request->access;
    if (access != NULL) {
        request->access = NULL;
        slice_close(&request->slice);
        access_drop_request(access);
    }
}

void request_retire(struct request *request)
{
    struct rma_lane *lane = request->lane;
    struct initiator *initiator = &lane->initiator;
    request->is_over = true;
    if (initiator->unsent.next == &request->served) {
        lane_want_write(&lane->lane); /* those behind it may have been waiting for its copy */
    }
    list_remove(&request->served);
    if (slice_is_in_use(&request->slice)) {
        return;
    }
    list_remove(&request->node);
    initiator->requests--;
    initiator->chunks -= request->counts_as_chunk;
    initiator->direct_requests -= request->path != DIRECT_NONE;
    initiator->bytes -= window_bytes(request);
    request->remote->direct_requests -= request->path != DIRECT_NONE;
    part_from_access(request);
    remote_drop(request->remote);
    free(request);
    session_end_send(lane->lane.session);
    initiator_process_flushes(lane);
    if (!list_is_empty(&initiator->waiting)) {
        initiator_nudge(lane);
    }
}

void request_succeed(struct request *request)
{
    if (request->access != NULL && access_is_transfer(request->access)) {
        request->access->moved += request->slice.length;
    }
    if (request->type == WIRE_ATOMIC) {
        rma_lane_traffic(request->lane)->atomics++;
    } else {
        initiator_count_moved(request->lane, request->type == WIRE_PUT, request->path, request->slice.length);
    }
    request_retire(request);
}

void request_free_source(struct request *request)
{
    if (request->access != NULL && request->access->frees_source_early) {
        request->access->moved += request->slice.length;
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
        initiator_keep_unheard(request->lane, status, cause);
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

static bool lends_buffer(const struct request *request)
{
    return request->slice.is_lent || (request->path == DIRECT_RDMA && !request->is_flushing && !request->is_over &&
                                      !one_sided_has_succeeded(&request->one_sided));
}

void request_leave(struct request *request)
{
    if (slice_is_copying(&request->slice) || lends_buffer(request)) {
        return;
    }
    if (request->is_over || !request->has_begun) {
        request_retire(request);
    } else {
        part_from_access(request);
        lane_want_write(&request->lane->lane); /* a put that is under way must be cut */
    }
}

void requests_leave(struct access *access)
{
    LIST_FOR_EACH (node, &access->lane->initiator.issued) {
        if (request_at(node)->access == access) {
            request_leave(request_at(node));
        }
    }
}

static void copied(struct chunk *chunk, const struct failure *failure)
{
    struct request *request = CONTAINER_OF(chunk->taker, struct request, slice);
    if (failure != NULL) {
        access_break(request->access, failure->status, failure->cause);
    } else if (rma_lane_has_ended(request->lane)) {
        request_retire(request);
    } else if (request->is_over) {
        request_succeed(request);
    } else if (access_is_stopped(request->access)) {
        request_leave(request);
    } else {
        lane_want_write(&request->lane->lane);
    }
}

bool request_stage(struct request *request)
{
    struct failure failure;
    if (slice_stage(&request->slice, copied, &failure) != UCOMM_OK) {
        access_break(request->access, failure.status, failure.cause);
        return false;
    }
    return true;
}

bool requests_are_lent(const struct rma_lane *lane)
{
    LIST_FOR_EACH (node, &lane->initiator.issued) {
        if (lends_buffer(request_at(node)) || request_at(node)->path == DIRECT_RDMA) {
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
        if (request_at(node)->access == access && lends_buffer(request_at(node))) {
            return true;
        }
    }
    return false;
}

const char *requests_awaited_by(const struct access *access)
{
    LIST_FOR_EACH (node, &access->lane->initiator.issued) {
        const struct request *request = request_at(node);
        if (request->access == access && slice_is_copying(&request->slice)) {
            return "a CUDA copy";
        }
        if (request->access == access) {
            return request->path == DIRECT_RDMA ? "a transfer over RDMA" : "the target's worker to serve it";
        }
    }
    return "this worker's loop to run";
}

void requests_end(struct rma_lane *lane)
{
    const struct failure *end = &lane->lane.session->end;
    lane->initiator.lender = NULL;
    LIST_FOR_EACH (node, &lane->initiator.issued) {
        struct request *request = request_at(node);
        if (request->freed_put != 0 && pending_freed_put(request) == NULL) {
            initiator_keep_unheard(lane, end->status, end->cause);
        }
        /* A copy from a peer that has gone may have read memory that it had already reused. */
        if (request->access != NULL && !access_is_stopped(request->access)) {
            request->access->operation.status = end->status;
            request->access->operation.cause = end->cause;
        }
        request->slice.is_lent = false;
        request_retire(request);
    }
}
