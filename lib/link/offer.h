/* An offer lists the ranges of a payload that its receiver may read by RDMA. Messages and collectives send one in place
 * of the bytes. Both sides keep it in this form, in the order of the offsets. */
#ifndef UCOMM_LINK_OFFER_H
#define UCOMM_LINK_OFFER_H

#include "link/one_sided.h"

/* Part of the wire format. Further buffers of a list go as fragments. */
#define OFFER_RANGES_MAX 1024

struct offered_range {
    size_t offset; /* in the payload */
    size_t length;
    uint64_t address;                  /* at the sender */
    struct registration *registration; /* this side's, which the offer holds; may be NULL at the receiver */
    struct link_rkey *key;             /* the receiver's; NULL if it could not be opened */
    bool is_read;
};

struct offer {
    struct list node; /* among the link's withdrawn offers */
    uint64_t id;      /* of the send that withdrew it */
    struct byte_queue ranges;
    struct rdma_domain *charged_to;
    size_t charge;
};

/* Returns NULL without memory. */
struct offer *offer_create(void);

/* Takes NULL too. */
void offer_free(struct offer *offer);

static inline size_t offer_count(const struct offer *offer)
{
    return offer->ranges.size / sizeof(struct offered_range);
}

static inline struct offered_range *offer_range(const struct offer *offer, size_t index)
{
    return (struct offered_range *)(void *)offer->ranges.memory + index;
}

/* For an offer that no receive has asked for, and that a slow peer may therefore keep registered for long. Counts that
 * many bytes until it is freed, or returns false if such offers have their share of locked memory already. */
bool offer_charge(struct offer *offer, struct link *link, size_t bytes);

/* For the sender. Takes over the hold on the registration. Returns false without one, or without memory. */
bool offer_add(struct offer *offer, size_t offset, const void *bytes, size_t length, struct registration *registration);

/* Encodes the ranges from `*next` on, as many as fit, and advances that. Returns the size. */
size_t offer_write(const struct offer *offer, size_t *next, uint8_t *to, size_t capacity);

/* For the receiver. Adds the ranges that offer_write has encoded, and opens their keys. Returns false if they are
 * malformed or do not lie within `payload_size`. Without memory it fails the link. */
bool offer_read(struct offer *offer, struct link *link, const uint8_t *bytes, size_t size, size_t payload_size);

/* A read of memory that is no longer registered would break the link. So a sender that gives up leaves its offer to the
 * link, until the receiver has released it or the link is destroyed. */
void offer_withdraw(struct offer *offer, struct link *link, uint64_t id);
void offer_release_withdrawn(struct link *link, uint64_t id);

#endif
