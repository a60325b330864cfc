#include "group/collective/segments.h"

static bool divides_vector(const struct collective *collective)
{
    return collective->kind == REDUCE || collective->kind == ALLREDUCE;
}

size_t segments_count(const struct collective *whole, int ranks)
{
    const struct traits *traits = &collective_traits[whole->kind];
    bool is_listed = traits->input.shape == EACH_LISTED || traits->output.shape == EACH_LISTED;
    bool has_blocks = traits->input.shape == EACH_BLOCK || traits->output.shape == EACH_BLOCK;
    size_t longer_side = whole->length * (has_blocks ? (size_t)ranks : 1);
    size_t segment = larger(SEGMENT_BYTES, SEGMENT_BYTES_PER_RANK * (size_t)ranks);
    size_t count = (longer_side + segment - 1) / segment;
    return is_listed || count <= SEGMENTS_NOT_WORTH_CUTTING ? 1 : count;
}

int segments_stripes(const struct segments *segments, const struct side *side)
{
    const struct collective *whole = segments->whole;
    if (segments->count == 1) {
        return side->blocks != NULL ? segments->ranks : 1;
    }
    if (divides_vector(whole)) {
        return segments->pieces;
    }
    return side->extent > whole->length ? segments->ranks : 1;
}

/* Into how many stripes the collective's length is divided. */
static size_t divisor(const struct segments *segments)
{
    return divides_vector(segments->whole) ? (size_t)segments->pieces : 1;
}

/* In elements. The slices are even, since a short last one would be given another algorithm. */
static size_t slice_start(const struct segments *segments, size_t index)
{
    const struct collective *whole = segments->whole;
    return whole->length / type_width(whole->type) / divisor(segments) * index / segments->count;
}

/* The first so many stripes of a divided vector have one element more, which goes with the last segment. */
static size_t longer_stripes(const struct segments *segments)
{
    return segments->whole->length / type_width(segments->whole->type) % divisor(segments);
}

struct block segments_slice(const struct segments *segments, const struct side *side, size_t index, int stripe)
{
    if (segments->count == 1) {
        return side->blocks != NULL ? side->blocks[stripe] : (struct block){0, side->extent};
    }
    size_t width = type_width(segments->whole->type);
    size_t longer = longer_stripes(segments);
    size_t stripe_start = slice_start(segments, segments->count) * (size_t)stripe + smaller((size_t)stripe, longer);
    size_t start = slice_start(segments, index);
    size_t end = slice_start(segments, index + 1) + (index + 1 == segments->count && (size_t)stripe < longer);
    return (struct block){(stripe_start + start) * width, (end - start) * width};
}

/* The last slice of the first stripe is the longest. */
size_t segments_room(const struct segments *segments, const struct side *side)
{
    if (segments->count == 1) {
        return side->extent;
    }
    return segments_slice(segments, side, segments->count - 1, 0).length * (size_t)segments_stripes(segments, side);
}

void segments_describe(const struct segments *segments, size_t index, struct collective *segment)
{
    const struct collective *whole = segments->whole;
    *segment = (struct collective){.input = whole->input,
                                   .output = whole->output,
                                   .length = whole->length,
                                   .root = whole->root,
                                   .kind = whole->kind,
                                   .type = whole->type,
                                   .reduction = whole->reduction};
    if (segments->count > 1) {
        size_t elements = (slice_start(segments, index + 1) - slice_start(segments, index)) * divisor(segments) +
                          (index + 1 == segments->count ? longer_stripes(segments) : 0);
        segment->length = elements * type_width(whole->type);
        segment->input.extent = whole->input.extent / whole->length * segment->length;
        segment->output.extent = whole->output.extent / whole->length * segment->length;
    }
}
