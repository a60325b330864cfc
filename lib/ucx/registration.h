/* Memory that is registered with the RDMA adapters, and the cache of it. Everything here is safe from any thread.
 *
 * UCX's own cache is off: it cannot be bounded before 1.16, nor made to give room back, and UCX breaks the connection
 * when it cannot register a buffer. So the library registers first, and copies whatever is refused.
 *
 * A registration lasts while it has holders. It then stays in the cache, until its memory is unmapped or its room is
 * needed. The cache finds a registration that contains a range, by bytes and not by pages, so that neighbours on the
 * heap neither displace nor expose each other.
 */
#ifndef UCOMM_UCX_REGISTRATION_H
#define UCOMM_UCX_REGISTRATION_H

#include "base/bytes.h"
#include "base/list.h"
#include "cuda/driver.h"
#include "ucx/adapters.h"

#include <stdatomic.h>
#include <ucp/api/ucp.h>

/* A packed key has nine bytes for each adapter, and some ten more. */
#define PACKED_KEY_MAX 256

/* The UCP context of one plan. Registrations are valid only within their domain. */
struct rdma_domain {
    ucp_context_h context;
    struct rdma_plan plan;
    const char *why_no_gpudirect; /* NULL if UCX knows device memory */
    size_t idle_bytes_max;        /* 0 turns the cache off */
    size_t offered_bytes_max;

    _Atomic size_t offered_bytes; /* of the offers that were made before a receive had matched */

    bool hears_of_unmapping;
    struct registration **index; /* sorted by address; the ranges do not overlap */
    size_t count;
    size_t capacity;
};

struct memory_range {
    uintptr_t start;
    uintptr_t end;
    unsigned long long allocation; /* the id of a CUDA allocation, or 0 for host memory */
};

struct registration {
    struct list node; /* among the idle or the stale, while it has no holder */
    struct rdma_domain *domain;
    struct memory_range range;
    ucp_mem_h handle;
    size_t holders;
    size_t keepers; /* those among the holders that have asked for REGISTER_AND_KEEP */
    bool is_indexed;
    bool is_stale; /* it is not to be found again */
    size_t key_size;
    uint8_t key[PACKED_KEY_MAX];
};

enum register_mode {
    REGISTER_IF_CACHED,
    REGISTER_FOR_TRANSFER,

    /* For a region. The registration covers nothing else, and is found while it is kept, even if the cache is off. */
    REGISTER_AND_KEEP
};

struct register_request {
    void *bytes;
    size_t length;
    cuda_context *cuda; /* NULL for host memory */
    enum register_mode mode;
    bool was_made; /* set if the cache did not have it */
};

/* Set the domain's first five members before opening it. It must have no holders left when it is closed. */
void rdma_domain_open(struct rdma_domain *domain);
void rdma_domain_close(struct rdma_domain *domain);

/* Gives the caller a hold. With REGISTER_IF_CACHED it may succeed and give NULL. */
int registration_get(struct rdma_domain *domain, struct register_request *request, struct registration **registration,
                     struct failure *failure);

/* These take NULL too. The second is for REGISTER_AND_KEEP. */
void registration_release(struct registration *registration);
void registration_release_kept(struct registration *registration);

/* Unpins the memory that the program has unmapped. Cheap if there is none. */
void registrations_collect(void);

/* As locked_memory_reserve, but evicts idle registrations to make the room. */
int registrations_make_room(uint64_t size, const char *purpose, struct failure *failure);

#endif
