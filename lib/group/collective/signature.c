#include "group/collective/signature.h"

#include <inttypes.h>
#include <stdio.h>

static unsigned field(uint64_t signature, unsigned start, unsigned end)
{
    return (unsigned)(signature >> start) & ((1U << (end - start)) - 1);
}

void signature_describe(uint64_t signature, char text[SIGNATURE_TEXT_MAX])
{
    int call = (int)field(signature, SIGNATURE_CALL, SIGNATURE_NCCL);
    int variant = call / TYPE_COUNT;
    if (variant >= VARIANTS) {
        snprintf(text, SIGNATURE_TEXT_MAX, "an unknown collective");
        return;
    }
    int reducing = variant - COLLECTIVE_KINDS;
    enum collective_kind kind = (enum collective_kind)(reducing < 0 ? variant : REDUCE + reducing / REDUCTION_COUNT);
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
    text_add_item(details, sizeof details, ", ", "type %s", type_name(call % TYPE_COUNT + 1));
    if (reducing >= 0) {
        text_add_item(details, sizeof details, ", ", "%s", reduction_name(reducing % REDUCTION_COUNT + 1));
    }
    if (traits_have_root(traits)) {
        text_add_item(details, sizeof details, ", ", "root %u", field(signature, SIGNATURE_ROOT, SIGNATURE_COUNT));
    }
    if (field(signature, SIGNATURE_NCCL, SIGNATURE_ROOT) != 0) {
        text_add_item(details, sizeof details, ", ", "device buffers for NCCL");
    }
    snprintf(text, SIGNATURE_TEXT_MAX, "%s (%s)", traits->name, details);
}
