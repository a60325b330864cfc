#include "link/offer.h"

#include "link/rdma_link.h"

#include <stdlib.h>

/* A range on the wire. A key of size 0 is that of the range before it. */
enum {
    AT_OFFSET = 0,
    AT_LENGTH = 8,
    AT_ADDRESS = 16,
    AT_KEY_SIZE = 24,
    AT_KEY = 26
};

struct offer *offer_create(void)
{
    struct offer *offer = calloc(1, sizeof *offer);
    if (offer != NULL) {
        list_init(&offer->node);
    }
    return offer;
}

void offer_free(struct offer *offer)
{
    if (offer == NULL) {
        return;
    }
    for (size_t i = 0; i < offer_count(offer); i++) {
        link_rkey_close(offer_range(offer, i)->key);
        registration_release(offer_range(offer, i)->registration);
    }
    if (offer->charged_to != NULL) {
        atomic_fetch_sub(&offer->charged_to->offered_bytes, offer->charge);
    }
    list_remove(&offer->node);
    byte_queue_clear(&offer->ranges);
    free(offer);
}

bool offer_charge(struct offer *offer, struct link *link, size_t bytes)
{
    struct rdma_domain *domain = rdma_link_of(link)->worker->domain;
    offer->charged_to = domain;
    offer->charge = smaller(bytes, domain->offered_bytes_max + 1);
    return atomic_fetch_add(&domain->offered_bytes, offer->charge) + offer->charge <= domain->offered_bytes_max;
}

bool offer_add(struct offer *offer, size_t offset, const void *bytes, size_t length, struct registration *registration)
{
    struct offered_range range = {offset, length, (uintptr_t)bytes, registration, NULL, false};
    if (registration != NULL && byte_queue_push(&offer->ranges, &range, sizeof range)) {
        return true;
    }
    registration_release(registration);
    return false;
}

size_t offer_write(const struct offer *offer, size_t *next, uint8_t *to, size_t capacity)
{
    size_t size = 0;
    for (; *next < offer_count(offer); ++*next) {
        const struct offered_range *range = offer_range(offer, *next);
        size_t key_size =
            *next > 0 && range[-1].registration == range->registration ? 0 : range->registration->key_size;
        if (AT_KEY + key_size > capacity - size) {
            break;
        }
        store_le(to + size + AT_OFFSET, 8, range->offset);
        store_le(to + size + AT_LENGTH, 8, range->length);
        store_le(to + size + AT_ADDRESS, 8, range->address);
        store_le(to + size + AT_KEY_SIZE, 2, key_size);
        memcpy(to + size + AT_KEY, range->registration->key, key_size);
        size += AT_KEY + key_size;
    }
    return size;
}

bool offer_read(struct offer *offer, struct link *link, const uint8_t *bytes, size_t size, size_t payload_size)
{
    while (size >= AT_KEY) {
        size_t count = offer_count(offer);
        const struct offered_range *before = count > 0 ? offer_range(offer, count - 1) : NULL;
        struct offered_range range = {.offset = load_le(bytes + AT_OFFSET, 8),
                                      .length = load_le(bytes + AT_LENGTH, 8),
                                      .address = load_le(bytes + AT_ADDRESS, 8)};
        size_t key_size = load_le(bytes + AT_KEY_SIZE, 2);
        if (count == OFFER_RANGES_MAX || key_size > size - AT_KEY || range.length == 0 ||
            !cuda_range_holds(0, payload_size, range.offset, range.length) ||
            (before != NULL ? range.offset < before->offset + before->length : key_size == 0)) {
            return false;
        }
        if (key_size > 0) {
            link_rkey_open(link, bytes + AT_KEY, key_size, &range.key, &(struct failure){0});
        } else if (before->key != NULL) {
            range.key = link_rkey_share(before->key);
        }
        if (!byte_queue_push(&offer->ranges, &range, sizeof range)) {
            link_rkey_close(range.key);
            link_run_out_of_memory(link);
            return true;
        }
        bytes += AT_KEY + key_size;
        size -= AT_KEY + key_size;
    }
    return size == 0;
}

void offer_withdraw(struct offer *offer, struct link *link, uint64_t id)
{
    offer->id = id;
    list_append(&rdma_link_of(link)->withdrawn_offers, &offer->node);
}

void offer_release_withdrawn(struct link *link, uint64_t id)
{
    LIST_FOR_EACH (node, &rdma_link_of(link)->withdrawn_offers) {
        if (CONTAINER_OF(node, struct offer, node)->id == id) {
            offer_free(CONTAINER_OF(node, struct offer, node));
            return;
        }
    }
}
