/* Turns the library's reasons into advice on what the user can change. */
#include "check.h"

#include <string.h>

#define MEMLOCK_WORDS "ulimit -l"

enum {
    NO_CONNECTION = 16,
    DEVICE_PATH = 32,
    TRANSFER = 64,
    ANY_LINK = UCOMM_LINK_SHARED_MEMORY | UCOMM_LINK_RDMA | UCOMM_LINK_TCP | UCOMM_LINK_SOCKET
};

/* The first entry wins whose subject matches and whose words occur in the reason. */
static const struct {
    int subjects;
    const char *words;
    const char *advice;
} rules[] = {
    {NO_CONNECTION, "no link came up", NULL},
    {NO_CONNECTION, "no permission", "Run both sides as one user, or give the socket file a wider mode with chmod."},
    {NO_CONNECTION, "unix:",
     "Start `ucomm-info check --listen` at that address. Containers must share the socket's folder or, for a name with "
     "@, their network namespace."},
    {NO_CONNECTION, "refused",
     "Start `ucomm-info check --listen` on the other host, and use the address that it prints."},
    {NO_CONNECTION, "",
     "Check the name and the route, that no firewall drops the listener's port, and that `ucomm-info check --listen` "
     "is what has that port."},

    {ANY_LINK, "on another host", NULL},
    {ANY_LINK, "peer does not offer",
     "The other side does not offer a faster link. Run `ucomm-info check` there to see why."},
    {ANY_LINK, "links option",
     "The setting `links` (UCOMM_LINKS) rules out a faster link. Remove it, or add that link."},
    {ANY_LINK | DEVICE_PATH, MEMLOCK_WORDS, NULL}, /* add_memlock() gives one piece of advice for all of them */
    {ANY_LINK, "budget for UCX links", "Raise `ulimit -n` on both sides, or set `max-ucx-links`."},
    {ANY_LINK, "trusted-fabric",
     "RDMA and UCX's tcp are not encrypted. If nobody else can reach that network, set `trusted-fabric` on both "
     "sides."},
    {ANY_LINK, "max_ucx_links", "Raise the setting `max-ucx-links`."},
    {UCOMM_LINK_SHARED_MEMORY, "UCX_TLS",
     "Add `sm` to UCX_TLS, or unset it, to let processes on one host share memory."},
    {UCOMM_LINK_SHARED_MEMORY, "unix: address",
     "For shared memory between containers, mount one folder in both, and listen and connect at unix:FOLDER/NAME."},
    {UCOMM_LINK_SHARED_MEMORY, "", "Shared memory did not come up. Check `ulimit -n`, `ulimit -v` and `ulimit -f`."},
    {UCOMM_LINK_RDMA, "srd",
     "An EFA adapter is passed over, because its transport `srd` cannot wake a sleeping worker. No setting changes "
     "that: let the setting `links` permit tcp, or name an InfiniBand or RoCE adapter in `net-devices`."},
    {UCOMM_LINK_RDMA, "no device",
     "If this host has InfiniBand or RoCE: see that `ibv_devinfo` shows an active port, and that UCX_TLS, "
     "UCX_NET_DEVICES and `infiniband` permit it (`ucomm-info config`)."},
    {UCOMM_LINK_RDMA, "",
     "RDMA did not come up. Name a device that reaches the peer in `net-devices`, and for RoCE open UDP port 4791."},
    {UCOMM_LINK_TCP, "through a Unix socket", NULL},
    {UCOMM_LINK_TCP, "leaves",
     "Let UCX_TLS include `tcp`, and UCX_NET_DEVICES the interface that reaches the peer. Otherwise a connection with "
     "no faster link gets the socket link."},
    {UCOMM_LINK_TCP, "through a mapped port",
     "UCX's tcp cannot pass a mapped port or a tunnel. Connect to the host's own address, or keep the socket link."},
    {UCOMM_LINK_TCP, "",
     "UCX's tcp needs ports of its own. Open a range on both hosts and give it to both, as in "
     "UCX_TCP_PORT_RANGE=40000-40999; or set `links` to ^tcp to skip the wait."},

    {DEVICE_PATH, "only the shared-memory", NULL},
    {DEVICE_PATH, "strict-buffers",
     "Device memory is staged because `strict-buffers` is on. Turn it off for CUDA IPC."},
    {DEVICE_PATH, "within one process", NULL},
    {DEVICE_PATH, "cuda_ipc out",
     "Device memory is staged. For CUDA IPC, add `cuda_ipc` to UCX_TLS; and unset Dask's switches, or add `nvlink` to "
     "those that are true."},
    {DEVICE_PATH, "IPC handle",
     "Device memory is staged because CUDA IPC failed. Let each process see both GPUs, and check that they have peer "
     "access (`nvidia-smi topo -p2p r`)."},
    {DEVICE_PATH, "CUDA IPC",
     "Device memory is staged. For CUDA IPC, the other side too needs `strict-buffers` off, and an `nvlink` and a "
     "UCX_TLS that permit cuda_ipc."},
    {DEVICE_PATH, "cannot register",
     "Device memory is staged. For GPUDirect, load nvidia-peermem, or use a driver and a UCX with dma-buf."},
    {DEVICE_PATH, "",
     "Device memory is staged. For GPUDirect, both sides need a UCX that was built with CUDA, and a UCX_TLS that "
     "permits cuda_copy and `rc`."},

    {TRANSFER, "",
     "A link came up and then failed to carry the data. See that the other side is `ucomm-info check --listen` and is "
     "still running; if it is, leave that link out of the setting `links`."},
};

static size_t add(const char **advice, size_t count, int subject, const char *reason)
{
    for (size_t i = 0; i < sizeof rules / sizeof *rules; i++) {
        if ((rules[i].subjects & subject) && strstr(reason, rules[i].words)) {
            bool is_new = rules[i].advice != NULL;
            for (size_t earlier = 0; earlier < count; earlier++) {
                is_new = is_new && advice[earlier] != rules[i].advice;
            }
            advice[count] = rules[i].advice;
            return count + is_new;
        }
    }
    return count;
}

/* A reason may speak of the peer's limit, which this process cannot read. */
static size_t add_memlock(const char **advice, size_t count, const findings *found)
{
    bool is_blamed = false;
    for (const link_finding *each = found->links; each < found->links + LINK_COUNT; each++) {
        is_blamed = is_blamed || strstr(each->reason, MEMLOCK_WORDS) || strstr(each->host.reason, MEMLOCK_WORDS) ||
                    strstr(each->device.reason, MEMLOCK_WORDS);
    }
    if (found->memlock.binds) {
        advice[count++] = found->memlock.advice;
    } else if (is_blamed) {
        advice[count++] = "The limit on locked memory (`ulimit -l`) is too low for RDMA on one side. " MEMLOCK_REMEDY;
    }
    return count;
}

size_t advice_for(const findings *found, const char *advice[ADVICE_MAX])
{
    size_t about_name = found->name_advice != NULL;
    advice[0] = found->name_advice;
    size_t count = found->link ? about_name : add(advice, about_name, NO_CONNECTION, found->error);
    if (count > about_name) {
        return add_memlock(advice, count, found);
    }
    for (const link_finding *each = found->links; each < found->links + LINK_COUNT; each++) {
        /* tcp is what other hosts fall back on, so it matters even where this peer has something better. */
        bool matters = !found->link || each->link < found->link || each->link == UCOMM_LINK_TCP;
        if (!each->came_up && matters) {
            count = add(advice, count, each->link, each->reason);
        }
        if (each->host.outcome == TRIAL_FAILED || each->device.outcome == TRIAL_FAILED) {
            count = add(advice, count, TRANSFER, "");
        }
        if (each->link == found->link && each->device.path == UCOMM_PATH_STAGED) {
            count = add(advice, count, DEVICE_PATH, each->device.reason);
        }
    }
    return add_memlock(advice, count, found);
}
