/* The links of one connection: choosing the data link, and finding the zero-copy path.
 *
 * Both sides walk the same table of kinds, and keep the first link that comes up. Kinds that the two hellos rule out
 * are not tried. If only one side knows that a kind cannot work, that side sends LINK_FAILED.
 *
 * An RDMA link moves payloads without a copy by itself. Beside shared memory, device memory goes by CUDA IPC instead.
 */
#ifndef UCOMM_LINK_LINK_SET_H
#define UCOMM_LINK_LINK_SET_H

#include "link/link_budget.h"
#include "link/setup.h"
#include "memory/mapping.h"

#define TRANSPORTS_MAX 384 /* enough for all the 16 adapters that UCX can use */

/* Set `owner` and `deadline`, and leave the rest zero. */
struct link_set {
    struct link *link;            /* the data link, from when it is up until the set is stopped */
    const struct link_kind *kind; /* the data link's; NULL unless one has been up */
    struct link_owner owner;
    struct link_setup data;
    struct link_permit permit;
    const char *why_no_permit;
    uint64_t deadline;     /* of the whole handshake */
    unsigned kinds_passed; /* the ids of those that have been tried or skipped */
    bool lacked_resources;
    bool has_fallen_back; /* past a kind that the hardware and the settings allow */

    bool has_used_ipc;
    char ipc_refusal[192]; /* why the last message that tried CUDA IPC was staged, in whole or in part; or empty */

    char transports[TRANSPORTS_MAX];
    char reason[CAUSE_MAX]; /* why each better link was passed over */
};

/* Fills in what our hello says of links. */
void link_set_offer(struct link_set *set, struct hello *ours);

/* Whether the control socket, if it is on TCP, should move to a Unix socket first. Both sides get the same answer. */
bool link_set_wants_move(const struct link_set *set);
void link_set_note_failed_move(struct link_set *set, const struct failure *failure);

/* Goes on choosing, once both hellos are known and until `link` is set. Call it with each WIRE_LINK_* frame, and with
 * NULL at first and whenever the socket's on_change task runs. It fails when no kind is left. */
int link_set_choose(struct link_set *set, const struct wire_frame *frame, struct failure *failure);

/* Returns a UCOMM_SECURITY_* value, and a static reason. */
int link_set_describe_security(const struct link_set *set, const char **reason);

/* Adds a link that has been up to the counter of its kind. */
void link_set_count(const struct link_set *set, ucomm_counters *counters);

/* The failure of a link that has been up, or NULL. */
const struct failure *link_set_failure(const struct link_set *set);

/* Destroys the link, and has the mappings of the peer's device memory closed. Not from a poller. */
void link_set_stop(struct link_set *set);

/* The rest is in zero_copy_path.c, and needs the data link to be up. Why this side cannot use CUDA IPC with the peer
 * for messages, or NULL. */
const char *link_set_why_no_ipc(const struct link_set *set);

/* Records what became of a message that tried CUDA IPC. `refusal` is NULL if no mapping was refused. */
void link_set_note_ipc(struct link_set *set, bool has_moved_bytes, const char *refusal);

/* As mapping_hold, for an allocation of the peer's. */
struct mapping *link_set_map(struct link_set *set, struct device *device, const struct cuda_export *exported);

/* Returns the UCOMM_PATH_* value of such memory, and why it is not a faster one. */
int link_set_describe_path(const struct link_set *set, bool is_on_device, const char **reason);

#endif
