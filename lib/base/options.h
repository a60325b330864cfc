/* Reads a user's options struct, from whichever release's header it came. */
#ifndef UCOMM_BASE_OPTIONS_H
#define UCOMM_BASE_OPTIONS_H

#include "base/failure.h"
#include "ucomm/message.h"

#include <inttypes.h>
#include <stddef.h>

/* A larger size is an uninitialised field, and scanning that far would leave the user's struct. */
#define PLAUSIBLE_SIZE_MAX 1024U

#define OR_DEFAULT(field, otherwise) ((field) != 0 ? (field) : (otherwise))

/* Fills `known` from `given`, which may be NULL, shorter (the rest is zero) or longer (its tail must be zero). */
int options_read(void *known, size_t known_size, const void *given, const char *type_name);

#define OPTIONS_READ(type, known, given) options_read((known), sizeof(type), (given), #type)

/* Fills a struct whose struct_size the user has set. What this release lacks is zeroed. */
int options_write(void *given, const void *known, size_t known_size, const char *type_name);

#define FAIL_UNKNOWN_BITS(field, bits)                                                                                 \
    FAIL_CALL(UCOMM_E_INVALID, "%s has the unknown bits %#" PRIx64 " set", (field), (uint64_t)(bits))

/* Unknown bits are refused, so that a later release can give them a meaning. */
static inline int options_check_bits(const char *field, uint64_t bits, uint64_t known)
{
    return (bits & ~known) == 0 ? UCOMM_OK : FAIL_UNKNOWN_BITS(field, bits & ~known);
}

/* For a struct that has a reserved word behind its flags. */
static inline int options_check_flags(uint32_t flags, uint32_t known, uint32_t reserved)
{
    return reserved == 0 ? options_check_bits("flags", flags, known) : FAIL_UNKNOWN_BITS("reserved", reserved);
}

static inline int options_check_memory(uint32_t memory)
{
    return memory <= UCOMM_MEMORY_CUDA
               ? UCOMM_OK
               : FAIL_CALL(UCOMM_E_INVALID, "memory is %u, which is not a UCOMM_MEMORY_* value", memory);
}

int options_refuse_undelivered(const ucomm_op_options *options);

/* For calls that deliver neither a tag nor a header. Both are refused, so that a later release can deliver them. */
static inline int options_check_bare(const ucomm_op_options *options)
{
    return (options->tag | options->header_length) == 0 ? UCOMM_OK : options_refuse_undelivered(options);
}

/* Reads the options of a call that takes no tag, header, flag or stream. */
int options_read_bare(ucomm_op_options *known, const ucomm_op_options *given);

/* For calls that deliver a header, but no tag. */
static inline int options_check_untagged(const ucomm_op_options *options)
{
    return options->tag == 0 ? UCOMM_OK : options_refuse_undelivered(options);
}

#endif
