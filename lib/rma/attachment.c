#include "rma/attachment.h"

#include "rma/wire.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

/* UCX's key is some tens of bytes for each adapter, and a note must fit the smallest fragment. */
#define REMOTE_KEY_MAX (4 * KIB)

struct attachment {
    struct hold hold;
    struct list node;
    struct rma_lane *lane; /* NULL once only the tether is left */
    enum way way;
};

struct tether {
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

static void tether_free(struct tether *tether)
{
    free_all(&tether->attachments);
    watch_stop(tether->engine, &tether->watch);
    private_close(tether->watch.fd);
    list_remove(&tether->node);
    free(tether);
}

/* Any other error is no word from the peer, whose attachments then stay for good. */
static void tether_is_readable(struct watch *watch)
{
    struct tether *tether = CONTAINER_OF(watch, struct tether, watch);
    uint8_t ignored[4 * KIB];
    ssize_t count = recv(watch->fd, ignored, sizeof ignored, 0);
    if (count == 0 || (count < 0 && errno == ECONNRESET)) {
        tether_free(tether);
    } else if (count > 0) {
        engine_expect_more(tether->engine);
    } else if (errno != EAGAIN && errno != EINTR) {
        watch_stop(tether->engine, watch);
    }
}

static bool tie_tether(struct rma_lane *lane)
{
    if (lane->target.tether != NULL) {
        return true;
    }
    struct tether *tether = malloc(sizeof *tether);
    int fd = tether != NULL ? private_duplicate(lane_connection(&lane->lane)->socket.watch.fd) : -1;
    if (fd < 0) {
        free(tether);
        return false;
    }
    *tether = (struct tether){.engine = lane->registry->owner.engine, .watch = {.fd = fd, .ready = tether_is_readable}};
    list_init(&tether->node);
    list_init(&tether->attachments);
    lane->target.tether = tether;
    return true;
}

static void recall(struct hold *hold)
{
    struct rma_lane *lane = CONTAINER_OF(hold, struct attachment, hold)->lane;
    if (lane != NULL) {
        lane_note(&lane->lane, (struct frame){.type = FRAME_RECALL, .word = hold->grant->id});
    }
}

static bool cut_off(struct hold *hold)
{
    const struct attachment *attachment = CONTAINER_OF(hold, struct attachment, hold);
    if (attachment->way == WAY_RDMA) {
        session_abandon(attachment->lane->lane.session, UCOMM_E_TIMEOUT,
                        "the peer did not give up its direct access in time, and was cut off by a revoke");
    }
    return attachment->way == WAY_RDMA;
}

static void explain(struct hold *hold, char awaited[AWAITED_MAX])
{
    const struct rma_lane *lane = CONTAINER_OF(hold, struct attachment, hold)->lane;
    snprintf(awaited, AWAITED_MAX, "%s to let go of its direct access",
             lane != NULL ? lane->lane.session->owner->peer : "a peer whose connection has ended");
}

static const struct hold_kind attachment_kind = {recall, cut_off, explain};

struct exposure {
    enum way way;
    uint64_t address;
    const void *key;
    size_t key_size;
};

static struct exposure choose_way(const struct connection *connection, ucomm_region *region)
{
    uint64_t address = (uintptr_t)region->data;
    if (connection->link_kind == UCOMM_LINK_RDMA && ucx_transports_are_one_sided(connection->transports)) {
        const struct ucx_memory *memory = region_for_rdma(region, ucx_link_of(connection->link)->cm.is_used);
        return memory != NULL ? (struct exposure){WAY_RDMA, address, memory->key, memory->key_size}
                              : (struct exposure){.way = WAY_NONE};
    }
    if (connection->link_kind == UCOMM_LINK_SHARED_MEMORY && region->shared.key != NULL) {
        return (struct exposure){WAY_MAPPED, address, region->shared.key, region->shared.key_size};
    }
    /* CUDA cannot open a handle in the process that made it. */
    if (connection->link_kind == UCOMM_LINK_SHARED_MEMORY && region->is_exported &&
        connection->ours.identity.pid != connection->theirs.identity.pid) {
        return (struct exposure){WAY_CUDA_IPC, region->exported.offset, region->exported.handle, CUDA_HANDLE_SIZE};
    }
    return (struct exposure){.way = WAY_NONE};
}

bool attachment_offer(struct rma_lane *lane, struct grant *grant, unsigned ways)
{
    struct exposure exposure = choose_way(lane_connection(&lane->lane), grant->region);
    if ((exposure.way & ways) == 0 || exposure.key_size > REMOTE_KEY_MAX || !rma_lane_may_go_direct(lane) ||
        (exposure.way != WAY_RDMA && !tie_tether(lane))) {
        return false;
    }
    struct attachment *attachment = malloc(sizeof *attachment);
    if (attachment == NULL) {
        return false;
    }
    *attachment = (struct attachment){.lane = lane, .way = exposure.way};
    hold_take(&attachment->hold, &attachment_kind, grant);
    list_append(&lane->target.attachments, &attachment->node);

    uint8_t payload[EXPOSURE_SIZE + REMOTE_KEY_MAX];
    payload[0] = (uint8_t)exposure.way;
    store_le(payload + 1, 8, exposure.address);
    memcpy(payload + EXPOSURE_SIZE, exposure.key, exposure.key_size);
    lane_note(&lane->lane, (struct frame){.type = FRAME_ANSWER,
                                          .word = ANSWER_DONE,
                                          .length = (uint32_t)(EXPOSURE_SIZE + exposure.key_size),
                                          .payload = payload});
    return true;
}

bool attachment_take_detach(struct rma_lane *lane, uint64_t id)
{
    struct grant *grant = grant_find(lane->registry, id);
    if (grant == NULL) {
        return false;
    }
    LIST_FOR_EACH (node, &grant->holds) {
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
    struct tether *tether = lane->target.tether;
    lane->target.tether = NULL;
    if (tether == NULL) {
        free_all(&lane->target.attachments);
        return;
    }
    list_move_all(&tether->attachments, &lane->target.attachments);
    /* A goodbye says that the peer has nothing under way, and will start nothing. */
    if (list_is_empty(&tether->attachments) || lane->lane.session->farewell.has_goodbye) {
        tether_free(tether);
        return;
    }
    LIST_FOR_EACH (node, &tether->attachments) {
        attachment_at(node)->lane = NULL;
    }
    list_append(&lane->registry->tethers, &tether->node);
    lane->initiator.owes_its_end = lane->initiator.tethered > 0;
    if (!lane->initiator.owes_its_end) {
        shutdown(tether->watch.fd, SHUT_WR);
    }
    watch_set(tether->engine, &tether->watch, EPOLLIN); /* if that fails, a revoke can only time out */
    tether_is_readable(&tether->watch);
}

void tethers_drop(struct registry *registry)
{
    LIST_FOR_EACH (node, &registry->tethers) {
        tether_free(CONTAINER_OF(node, struct tether, node));
    }
}
