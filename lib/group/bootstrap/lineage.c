#include "group/bootstrap/lineage.h"

#include "group/bootstrap/decree.h"
#include "group/bootstrap/listener.h"

#include <stdlib.h>

bool lineage_enter(ucomm_group *group, struct lineage *lineage)
{
    if (lineage == NULL) {
        lineage = calloc(1, sizeof *lineage);
        if (lineage == NULL) {
            return false;
        }
        waitlist_init(&lineage->waitlist, group->listener);
    }
    lineage->groups++;
    group->lineage = lineage;
    return true;
}

void lineage_close(struct lineage *lineage)
{
    waitlist_close(&lineage->waitlist);
}

void lineage_leave(ucomm_group *group)
{
    struct lineage *lineage = group->lineage;
    if (lineage != NULL && --lineage->groups == 0) {
        lineage_close(lineage);
        free(lineage->manifest.bytes);
        free(lineage);
    }
}

bool lineage_continue(ucomm_group *group, uint64_t token, const struct manifest *manifest, uint64_t least_time)
{
    struct lineage *lineage = group->lineage;
    const struct rank_info *own = &group->listener->info;
    const struct directory *directory = &manifest->directory;
    int own_rank = directory_find(directory, manifest->size, (struct info_bytes){own->bytes, own->size});
    if (own_rank == UCOMM_NO_RANK) {
        free(manifest->bytes);
        return false;
    }
    free(lineage->manifest.bytes);
    lineage->manifest = *manifest;
    lineage->token = manifest->lineage;
    lineage->latest_token = token;
    if (forming_assign_child_rank(group, token, own_rank, manifest->size, directory->info_size)) {
        for (int rank = 0; rank < manifest->size; rank++) {
            forming_enter_rank(group, rank, manifest_parent_rank(manifest, rank), directory_info(directory, rank));
        }
        group_transition(group, GROUP_ON_COMMIT); /* or some ranks would have the new group, and others not */
        group->forming.deadline = larger(group->forming.deadline, clock_now() + least_time);
        forming_connect(group);
    }
    return true;
}

void lineage_note_formed(ucomm_group *group)
{
    struct lineage *lineage = group->lineage;
    if (lineage->token == 0) {
        /* The address has a random id, which keeps an id's holder from working out the group's token. */
        struct info_bytes info = {directory_info(&group->directory, 0), group->directory.info_size};
        lineage->token =
            token_derive(group->token, checksum(info.bytes + RANK_INFO_AT_ADDRESS, info_address_length(info)), 0);
    }
    waitlist_note_group(&lineage->waitlist, group);
}

bool lineage_send_manifest(const struct lineage *lineage, struct bootstrap_socket *socket)
{
    const struct manifest *manifest = &lineage->manifest;
    if (socket->greeting.token != lineage->latest_token || socket->manifest_state != MANIFEST_UNASKED) {
        return false;
    }
    socket->manifest_state = MANIFEST_PASSED;
    for (size_t at = 0; at < manifest->length; at += WIRE_PAYLOAD_MAX) {
        bootstrap_socket_send(socket,
                              (struct wire_frame){.type = GROUP_MANIFEST,
                                                  .length = (uint32_t)smaller(manifest->length - at, WIRE_PAYLOAD_MAX),
                                                  .word = manifest->length,
                                                  .payload = manifest->bytes + at});
    }
    return true;
}
