/* Whether, and how, a payload can move straight between the users' buffers. */
#include "base/log.h"
#include "link/link_set.h"
#include "link/one_sided.h"
#include "ucomm/inspect.h"

#include <stdio.h>

const char *link_set_why_no_ipc(const struct link_set *set)
{
    if (!set->link->capabilities.maps_memory) {
        return "only the shared-memory and RDMA links can move device memory directly";
    }
    if (identity_is_same_process(&set->owner.ours->identity, &set->owner.theirs->identity)) {
        return "CUDA IPC cannot be used within one process";
    }
    return set->owner.worker->context->settings->why_no_ipc;
}

void link_set_note_ipc(struct link_set *set, bool has_moved_bytes, const char *refusal)
{
    if (has_moved_bytes && !set->has_used_ipc) {
        set->has_used_ipc = true;
        text_add_item(set->transports, sizeof set->transports, ",", "cuda_ipc/cuda");
    }
    if (refusal != NULL) {
        if (set->ipc_refusal[0] == '\0') {
            log_line(UCOMM_LOG_WARNING, "device memory is staged with %s: %s", set->owner.peer_text, refusal);
        }
        snprintf(set->ipc_refusal, sizeof set->ipc_refusal, "%.*s", (int)sizeof set->ipc_refusal - 1, refusal);
    } else if (has_moved_bytes) {
        set->ipc_refusal[0] = '\0';
    }
}

/* A namespace's id is a 32-bit inode number. A peer whose namespace is unknown shares no mapping with another
 * connection, since its process id alone could be another peer's too. */
struct mapping *link_set_map(struct link_set *set, struct device *device, const struct cuda_export *exported)
{
    const struct identity *peer = &set->owner.theirs->identity;
    uint64_t pids = peer->parts[IDENTITY_PIDS];
    return mapping_hold(device, pids != 0 ? pids << 32 | peer->pid : (uintptr_t)set, set, exported);
}

static const char *why_ipc_is_not_in_use(const struct link_set *set)
{
    const char *objection = link_set_why_no_ipc(set);
    if (objection != NULL || set->ipc_refusal[0] != '\0') {
        return objection != NULL ? objection : set->ipc_refusal;
    }
    return set->has_used_ipc ? NULL
                             : "CUDA IPC has not been used: no large message has gone from cudaMalloc memory to device "
                               "memory yet, or the peer's settings forbid it";
}

int link_set_describe_path(const struct link_set *set, bool is_on_device, const char **reason)
{
    bool is_rdma = set->link->capabilities.is_rdma;
    const char *objection = "";
    if (is_rdma) {
        objection = link_why_no_zero_copy(set->link, is_on_device);
    } else if (is_on_device) {
        objection = why_ipc_is_not_in_use(set);
    }
    *reason = objection != NULL ? objection : "";
    if (objection == NULL) {
        return is_rdma ? UCOMM_PATH_RDMA : UCOMM_PATH_CUDA_IPC;
    }
    return is_on_device ? UCOMM_PATH_STAGED : UCOMM_PATH_COPIED;
}
