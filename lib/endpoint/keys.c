/* The calls that export a key. They are in this layer because a key can be tied to an endpoint. */
#include "base/options.h"
#include "endpoint/endpoint.h"
#include "rma/key_export.h"

static int find_lane(const ucomm_region *region, ucomm_endpoint *endpoint, struct rma_lane **lane)
{
    /* This comes first, since another worker's thread may be changing the rest of the endpoint. */
    if (endpoint->worker != region->registry->worker) {
        return FAIL_CALL(UCOMM_E_INVALID, "the endpoint is of another worker than the region");
    }
    TRY(endpoint_check_usable(endpoint));
    if (endpoint->use == ENDPOINT_ONLY_SENDS) {
        return FAIL_CALL(UCOMM_E_INVALID,
                         "no access arrives on the endpoint of your own rank, so no key can be tied to it");
    }
    struct lane *found = endpoint_lane(endpoint, LANE_RMA);
    if (found == NULL) {
        return FAIL_NO_MEMORY(call_failure());
    }
    *lane = rma_lane_of(found);
    return UCOMM_OK;
}

int ucomm_region_export_narrowed(ucomm_region *region, const ucomm_key_options *options, void *key)
{
    ucomm_key_options known;
    struct rma_lane *lane = NULL;
    TRY(process_check_handle(region, "the region"));
    TRY(OPTIONS_READ(ucomm_key_options, &known, options));
    if (known.endpoint != NULL) {
        TRY(find_lane(region, known.endpoint, &lane));
    }
    return key_export(region, &known, lane, key);
}

int ucomm_region_export(ucomm_region *region, void *key)
{
    return ucomm_region_export_narrowed(region, NULL, key);
}
