#include "rma/attachment.h"

#include "base/log.h"
#include "base/shared_file.h"
#include "connection/descriptors.h"
#include "rma/key.h"
#include "rma/protocol.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

struct attachment {
    struct hold hold;
    struct list node;
    struct rma_lane *lane; /* NULL once only the liveness fd is left */
    enum direct_path path;
};

struct liveness_fd {
    struct list node;
    struct engine *engine;
    struct watch watch;
    struct list attachments;
};

static struct attachment *attachment_at(struct list *node)
{
    return CONTAINER_OF(node, struct attachment, node);
}

static void attachment_free(struct attachment *attachment)
{
    hold_release(&attachment->hold);
    list_remove(&attachment->node);
    free(attachment);
}

static void free_all(struct list *attachments)
{
    LIST_FOR_EACH (node, attachments) {
        attachment_free(attachment_at(node));
    }
}

static void liveness_fd_free(struct liveness_fd *liveness_fd)
{
    free_all(&liveness_fd->attachments);
    watch_stop(liveness_fd->engine, &liveness_fd->watch);
    private_close(liveness_fd->watch.fd);
    list_remove(&liveness_fd->node);
    free(liveness_fd);
}

/* Only the end of the stream or a reset proves that the peer has let go. After any other error its attachments stay. */
static void liveness_fd_is_readable(struct watch *watch)
{
    struct liveness_fd *liveness_fd = CONTAINER_OF(watch, struct liveness_fd, watch);
    uint8_t ignored[4 * KIB];
    ssize_t count = recv(watch->fd, ignored, sizeof ignored, 0);
    if (count == 0 || (count < 0 && errno == ECONNRESET)) {
        liveness_fd_free(liveness_fd);
    } else if (count > 0) {
        engine_expect_more(liveness_fd->engine);
    } else if (errno != EAGAIN && errno != EINTR) {
        watch_stop(liveness_fd->engine, watch);
    }
}

static int open_liveness_fd(struct rma_lane *lane, struct failure *failure)
{
    if (lane->target.liveness_fd != NULL) {
        return UCOMM_OK;
    }
    int fd = private_duplicate(lane_connection(&lane->lane)->socket.watch.fd);
    if (fd < 0) {
        return FAIL_ERRNO(failure, errno, UCOMM_E_NO_RESOURCE, "cannot duplicate the control socket");
    }
    bool is_in_reserve = process_is_in_reserve(fd);
    struct liveness_fd *liveness_fd = is_in_reserve ? NULL : malloc(sizeof *liveness_fd);
    if (liveness_fd == NULL) {
        private_close(fd);
        return is_in_reserve ? FAIL(failure, UCOMM_E_NO_RESOURCE, DESCRIPTORS_ARE_SHORT) : FAIL_NO_MEMORY(failure);
    }
    *liveness_fd = (struct liveness_fd){.engine = lane->registry->owner.engine,
                                        .watch = {.fd = fd, .ready = liveness_fd_is_readable}};
    list_init(&liveness_fd->node);
    list_init(&liveness_fd->attachments);
    lane->target.liveness_fd = liveness_fd;
    return UCOMM_OK;
}

static void recall(struct hold *hold)
{
    struct rma_lane *lane = CONTAINER_OF(hold, struct attachment, hold)->lane;
    if (lane != NULL) {
        lane_queue_control(&lane->lane, (struct wire_frame){.type = WIRE_RECALL, .word = hold->exported->id});
    }
}

static bool cut_off(struct hold *hold)
{
    const struct attachment *attachment = CONTAINER_OF(hold, struct attachment, hold);
    if (attachment->path == DIRECT_RDMA) {
        session_abandon(attachment->lane->lane.session, UCOMM_E_TIMEOUT,
                        "the peer did not give up its direct access in time, and was cut off by a revoke");
    }
    return attachment->path == DIRECT_RDMA;
}

static void explain(struct hold *hold, char awaited[AWAITED_MAX])
{
    const struct rma_lane *lane = CONTAINER_OF(hold, struct attachment, hold)->lane;
    snprintf(awaited, AWAITED_MAX, "%s to let go of its direct access",
             lane != NULL ? lane->lane.session->owner->peer : "a peer whose connection has ended");
}

static const struct hold_kind attachment_kind = {recall, cut_off, explain};

struct exposure {
    enum direct_path path;
    const void *key;
    size_t key_size;
    uint8_t number[MAPPED_KEY_SIZE];
};

static struct exposure choose_path(const struct connection *connection, ucomm_region *region)
{
    struct link *link = connection->links.link;
    struct packed_key key = link_memory_find_key(&region->link_memory, link);
    if (key.bytes != NULL) {
        return (struct exposure){.path = DIRECT_RDMA, .key = key.bytes, .key_size = key.size};
    }
    if (link->capabilities.maps_memory && region->host_memory.is_shared) {
        return (struct exposure){.path = DIRECT_MAPPED};
    }
    /* CUDA cannot open a handle in the process that made it. */
    if (link->capabilities.maps_memory && region->has_cuda_export &&
        !identity_is_same_process(&connection->ours.identity, &connection->theirs.identity)) {
        return (struct exposure){.path = DIRECT_CUDA_IPC, .key = region->cuda_export, .key_size = EXPORT_SIZE};
    }
    return (struct exposure){.path = DIRECT_NONE};
}

/* Each path gives the whole region with all its rights, except that a memfd can be passed for reading alone. */
static const char *why_path_exceeds_key(const struct exported_key *exported, enum direct_path path)
{
    if (exported->scope.length != exported->region->length) {
        return "the key is narrowed to a range, and direct access would reach the whole region";
    }
    bool is_read_only_mapping = path == DIRECT_MAPPED && exported->scope.rights == UCOMM_ACCESS_READ;
    if (exported->scope.rights != exported->region->rights && !is_read_only_mapping) {
        return "the key is narrowed to fewer rights, and direct access would give the others too";
    }
    return NULL;
}

static int pass_memfd(struct session *session, const struct exported_key *exported, uint64_t *number,
                      struct failure *failure)
{
    const ucomm_region *region = exported->region;
    if (rights_allow_writing(exported->scope.rights) == rights_allow_writing(region->rights)) {
        return descriptors_pass(session, region->host_memory.fd, number, failure);
    }
    int read_only;
    TRY(shared_file_open_read_only(region->host_memory.fd, &read_only, failure));
    int status = descriptors_pass(session, read_only, number, failure);
    private_close(read_only);
    return status;
}

/* Nothing may fail after this, since only the answer makes the peer close a descriptor that has been passed. */
static int open_path(struct rma_lane *lane, const struct exported_key *exported, struct exposure *exposure,
                     struct failure *failure)
{
    if (exposure->path != DIRECT_RDMA) {
        TRY(open_liveness_fd(lane, failure));
    }
    if (exposure->path == DIRECT_MAPPED) {
        uint64_t number;
        TRY(pass_memfd(lane->lane.session, exported, &number, failure));
        store_le(exposure->number, MAPPED_KEY_SIZE, number);
        exposure->key = exposure->number;
        exposure->key_size = MAPPED_KEY_SIZE;
    }
    return UCOMM_OK;
}

static void warn_once(const struct rma_lane *lane, bool *has_warned, const char *cause)
{
    if (!*has_warned) {
        log_line(UCOMM_LOG_WARNING, "a direct region will be served to %s: %s", lane->lane.session->owner->peer, cause);
    }
    *has_warned = true;
}

bool attachment_grant(struct rma_lane *lane, struct exported_key *exported, unsigned paths)
{
    struct exposure exposure = choose_path(lane_connection(&lane->lane), exported->region);
    if ((exposure.path & paths) == 0 || exposure.key_size > LINK_KEY_MAX ||
        !connection_permits_direct_access(lane_connection(&lane->lane))) {
        return false;
    }
    const char *excess = why_path_exceeds_key(exported, exposure.path);
    if (excess != NULL) {
        warn_once(lane, &lane->target.has_warned_of_narrowing, excess);
        return false;
    }
    struct attachment *attachment = malloc(sizeof *attachment);
    if (attachment == NULL) {
        return false;
    }
    struct failure failure;
    if (open_path(lane, exported, &exposure, &failure) != UCOMM_OK) {
        warn_once(lane, &lane->target.has_warned, failure.cause);
        free(attachment);
        return false;
    }
    *attachment = (struct attachment){.lane = lane, .path = exposure.path};
    hold_take(&attachment->hold, &attachment_kind, exported);
    list_append(&lane->target.attachments, &attachment->node);

    uint8_t payload[EXPOSURE_SIZE + LINK_KEY_MAX];
    payload[0] = (uint8_t)exposure.path;
    store_le(payload + 1, 8, (uintptr_t)exported->region->data);
    memcpy(payload + EXPOSURE_SIZE, exposure.key, exposure.key_size);
    lane_queue_control(&lane->lane, (struct wire_frame){.type = WIRE_ANSWER,
                                                        .word = ANSWER_DONE,
                                                        .length = (uint32_t)(EXPOSURE_SIZE + exposure.key_size),
                                                        .payload = payload});
    return true;
}

bool attachment_take_detach(struct rma_lane *lane, uint64_t id)
{
    struct exported_key *exported = exported_key_find(lane->registry, id);
    if (exported == NULL) {
        return false;
    }
    LIST_FOR_EACH (node, &exported->holds) {
        struct attachment *attachment = CONTAINER_OF(node, struct attachment, hold.node);
        if (attachment->hold.kind == &attachment_kind && attachment->lane == lane) {
            attachment_free(attachment);
            return true;
        }
    }
    return false;
}

void attachments_end(struct rma_lane *lane)
{
    struct liveness_fd *liveness_fd = lane->target.liveness_fd;
    lane->target.liveness_fd = NULL;
    if (liveness_fd == NULL) {
        free_all(&lane->target.attachments);
        return;
    }
    list_move_all(&liveness_fd->attachments, &lane->target.attachments);
    /* A FIN says that the peer has nothing under way, and will start nothing. */
    if (list_is_empty(&liveness_fd->attachments) || session_has_received_fin(lane->lane.session)) {
        liveness_fd_free(liveness_fd);
        return;
    }
    LIST_FOR_EACH (node, &liveness_fd->attachments) {
        attachment_at(node)->lane = NULL;
    }
    list_append(&lane->registry->liveness_fds, &liveness_fd->node);
    lane->initiator.owes_its_end = lane->initiator.liveness_fd_count > 0;
    if (!lane->initiator.owes_its_end) {
        shutdown(liveness_fd->watch.fd, SHUT_WR);
    }
    watch_set(liveness_fd->engine, &liveness_fd->watch, EPOLLIN); /* if that fails, a revoke can only time out */
    liveness_fd_is_readable(&liveness_fd->watch);
}

void liveness_fds_drop(struct registry *registry)
{
    LIST_FOR_EACH (node, &registry->liveness_fds) {
        liveness_fd_free(CONTAINER_OF(node, struct liveness_fd, node));
    }
}
