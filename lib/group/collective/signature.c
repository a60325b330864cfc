#include "group/collective/signature.h"

#include <inttypes.h>
#include <stdio.h>

static unsigned field(uint64_t signature, unsigned start, unsigned end)
{
    return (unsigned)(signature >> start) & ((1U << (end - start)) - 1);
}

void signature_describe(uint64_t signature, char text[SIGNATURE_TEXT_MAX])
{
    static const char *const types[] = {"int8", "uint8", "int32", "uint32", "int64", "uint64", "float", "double"};
    static const char *const reductions[] = {[REDUCTION_INDEX(UCOMM_REDUCE_SUM)] = "sum",
                                             [REDUCTION_INDEX(UCOMM_REDUCE_PRODUCT)] = "product",
                                             [REDUCTION_INDEX(UCOMM_REDUCE_MIN)] = "min",
                                             [REDUCTION_INDEX(UCOMM_REDUCE_MAX) & 3] = "max"};

    enum collective_kind kind = field(signature, SIGNATURE_KIND, SIGNATURE_TYPE);
    const struct traits *traits = &collective_traits[kind];
    if (kind == BARRIER || kind >= FORMATION) {
        snprintf(text, SIGNATURE_TEXT_MAX, "%s", traits->name);
        return;
    }
    char details[SIGNATURE_TEXT_MAX - 32] = "";
    if (kind == ALLGATHERV) {
        text_add_item(details, sizeof details, ", ", "counts with the hash %#" PRIx64, signature >> SIGNATURE_COUNT);
    } else if (!kind_has_private_counts(kind)) {
        text_add_item(details, sizeof details, ", ", "count %" PRIu64, signature >> SIGNATURE_COUNT);
    }
    text_add_item(details, sizeof details, ", ", "type %s",
                  types[field(signature, SIGNATURE_TYPE, SIGNATURE_REDUCTION)]);
    if (traits->reduces) {
        text_add_item(details, sizeof details, ", ", "%s",
                      reductions[field(signature, SIGNATURE_REDUCTION, SIGNATURE_NCCL)]);
    }
    if (traits_have_root(traits)) {
        text_add_item(details, sizeof details, ", ", "root %u", field(signature, SIGNATURE_ROOT, SIGNATURE_COUNT));
    }
    if (field(signature, SIGNATURE_NCCL, SIGNATURE_ROOT) != 0) {
        text_add_item(details, sizeof details, ", ", "device buffers for NCCL");
    }
    snprintf(text, SIGNATURE_TEXT_MAX, "%s (%s)", traits->name, details);
}
