#include "group/collective/signature.h"

#include "group/collective/arithmetic.h"
#include "group/collective/runner.h"

#include <inttypes.h>
#include <stdio.h>

#define NAMED(text)                                                                                                    \
    text,                                                                                                              \
    {                                                                                                                  \
        .name = text " in", .abort = runner_abort, .explain = runner_explain                                           \
    }

const struct traits collective_traits[COLLECTIVE_KINDS] = {
    [BARRIER] = {NAMED("barrier"), {UNUSED, ON_ALL}, {UNUSED, ON_ALL}, false},
    [BROADCAST] = {NAMED("broadcast"), {ONE_BLOCK, ON_ROOT}, {ONE_BLOCK, ON_OTHERS}, false},
    [REDUCE] = {NAMED("reduce"), {ONE_BLOCK, ON_ALL}, {ONE_BLOCK, ON_ROOT}, true},
    [ALLREDUCE] = {NAMED("allreduce"), {ONE_BLOCK, ON_ALL}, {ONE_BLOCK, ON_ALL}, true},
    [REDUCE_SCATTER] = {NAMED("reduce_scatter"), {EACH_BLOCK, ON_ALL}, {ONE_BLOCK, ON_ALL}, true},
    [GATHER] = {NAMED("gather"), {ONE_BLOCK, ON_ALL}, {EACH_BLOCK, ON_ROOT}, false},
    [GATHERV] = {NAMED("gatherv"), {ONE_BLOCK, ON_ALL}, {EACH_LISTED, ON_ROOT}, false},
    [ALLGATHER] = {NAMED("allgather"), {ONE_BLOCK, ON_ALL}, {EACH_BLOCK, ON_ALL}, false},
    [ALLGATHERV] = {NAMED("allgatherv"), {ONE_BLOCK, ON_ALL}, {EACH_LISTED, ON_ALL}, false},
    [SCATTER] = {NAMED("scatter"), {EACH_BLOCK, ON_ROOT}, {ONE_BLOCK, ON_ALL}, false},
    [SCATTERV] = {NAMED("scatterv"), {EACH_LISTED, ON_ROOT}, {ONE_BLOCK, ON_ALL}, false},
    [ALLTOALL] = {NAMED("alltoall"), {EACH_BLOCK, ON_ALL}, {EACH_BLOCK, ON_ALL}, false},
    [ALLTOALLV] = {NAMED("alltoallv"), {EACH_LISTED, ON_ALL}, {EACH_LISTED, ON_ALL}, false},
    [FORMATION] = {NAMED("join"), {ONE_BLOCK, ON_ALL}, {EACH_BLOCK, ON_ALL}, false},
    [SPLIT] = {NAMED("split"), {ONE_BLOCK, ON_ALL}, {EACH_BLOCK, ON_ALL}, false},
    [WINDOW] = {NAMED("window"), {ONE_BLOCK, ON_ALL}, {EACH_BLOCK, ON_ALL}, false},
};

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
