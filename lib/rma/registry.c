#include "rma/registry.h"

#include "rma/attachment.h"

#include <stdlib.h>

/* A key's id is its serial number above its slot, enciphered. */
#define SLOT_BITS 24
#define SLOTS_MAX (UINT32_C(1) << SLOT_BITS)
#define FIRST_SLOTS 16

static void stop_registry(struct worker_child *child)
{
    LIST_FOR_EACH (node, &CONTAINER_OF(child, struct registry, child)->regions) {
        revokes_cancel(CONTAINER_OF(node, ucomm_region, node));
    }
}

static void free_registry(struct worker_child *child)
{
    struct registry *registry = CONTAINER_OF(child, struct registry, child);
    list_remove(&child->node);
    list_remove(&registry->lanes); /* their endpoints are freed after us */
    liveness_fds_drop(registry);
    LIST_FOR_EACH (node, &registry->regions) {
        region_free(CONTAINER_OF(node, ucomm_region, node));
    }
    free(registry->slots);
    free(registry);
}

struct registry *registry_of(ucomm_worker *worker)
{
    if (worker->registry != NULL) {
        return worker->registry;
    }
    struct id_cipher cipher;
    struct registry *registry = id_cipher_init(&cipher) ? malloc(sizeof *registry) : NULL;
    if (registry == NULL) {
        return NULL;
    }
    *registry = (struct registry){.child = {.stop = stop_registry, .free = free_registry},
                                  .worker = worker,
                                  .owner = {.engine = &worker->engine,
                                            .pool = &worker->operations,
                                            .peer = "the worker's peers",
                                            .rank = UCOMM_NO_RANK},
                                  .cipher = cipher};
    list_init(&registry->regions);
    list_init(&registry->lanes);
    list_init(&registry->liveness_fds);
    list_init(&registry->device_atomics);
    list_append(worker->children.next, &registry->child.node); /* first, to be freed before the endpoints */
    worker->registry = registry;
    return registry;
}

static bool add_slots(struct registry *registry)
{
    uint32_t count = (uint32_t)larger(2 * (uint64_t)registry->slot_count, FIRST_SLOTS);
    struct key_slot *slots = count <= SLOTS_MAX ? realloc(registry->slots, count * sizeof *slots) : NULL;
    if (slots == NULL) {
        return false;
    }
    for (uint32_t i = registry->slot_count; i < count; i++) {
        slots[i] = (struct key_slot){.next_free = i + 1};
    }
    registry->slots = slots;
    registry->slot_count = count;
    return true;
}

struct exported_key *exported_key_create(ucomm_region *region, struct key_scope scope)
{
    struct registry *registry = region->registry;
    bool has_slot = registry->first_free < registry->slot_count || add_slots(registry);
    struct exported_key *exported = has_slot ? malloc(sizeof *exported) : NULL;
    if (exported == NULL) {
        return NULL;
    }
    uint32_t slot = registry->first_free;
    registry->first_free = registry->slots[slot].next_free;
    registry->slots[slot].exported = exported;
    uint64_t serial = registry->exports++;
    *exported = (struct exported_key){.region = region,
                                      .scope = scope,
                                      .id = id_cipher_encrypt(&registry->cipher, serial << SLOT_BITS | slot),
                                      .slot = slot,
                                      .serial = serial};
    list_init(&exported->holds);
    list_init(&exported->revokes);
    list_init(&exported->tie);
    list_append(&region->keys, &exported->node);
    return exported;
}

void exported_key_free(struct exported_key *exported)
{
    struct registry *registry = exported->region->registry;
    /* A hold is left only when the worker is freed: a notification from an endpoint that the user never got. */
    LIST_FOR_EACH (node, &exported->holds) {
        hold_release(CONTAINER_OF(node, struct hold, node));
    }
    registry->slots[exported->slot] = (struct key_slot){.next_free = registry->first_free};
    registry->first_free = exported->slot;
    list_remove(&exported->tie);
    list_remove(&exported->node);
    free(exported);
}

static struct exported_key *key_in_slot(const struct registry *registry, uint32_t slot, uint64_t id)
{
    struct exported_key *exported = slot < registry->slot_count ? registry->slots[slot].exported : NULL;
    return exported != NULL && exported->id == id ? exported : NULL;
}

struct exported_key *exported_key_find(struct registry *registry, uint64_t id)
{
    struct exported_key *exported = key_in_slot(registry, registry->recent_slot, id);
    if (exported == NULL) {
        registry->recent_slot = (uint32_t)(id_cipher_decrypt(&registry->cipher, id) % SLOTS_MAX);
        exported = key_in_slot(registry, registry->recent_slot, id);
    }
    return exported;
}

bool registry_has_exported(const struct registry *registry, uint64_t id)
{
    return id_cipher_decrypt(&registry->cipher, id) >> SLOT_BITS < registry->exports;
}

void exported_key_check_drained(struct exported_key *exported)
{
    ucomm_region *region = exported->region;
    if (exported->is_revoked && list_is_empty(&exported->holds)) {
        list_move(&region->drained, &exported->node);
        task_queue(region->registry->owner.engine, &region->process);
    }
}

void hold_release(struct hold *hold)
{
    struct exported_key *exported = hold->exported;
    if (exported == NULL) {
        return;
    }
    hold->exported = NULL;
    list_remove(&hold->node);
    exported_key_check_drained(exported);
}
