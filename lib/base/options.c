#include "base/options.h"

#include "base/bytes.h"

static int read_size(const void *given, const char *type_name, uint32_t *size)
{
    memcpy(size, given, sizeof *size);
    if (*size == 0 || *size % sizeof(void *) != 0 || *size > PLAUSIBLE_SIZE_MAX) {
        return FAIL_CALL(UCOMM_E_INVALID, "struct_size is %u; set it to sizeof(%s)", *size, type_name);
    }
    return UCOMM_OK;
}

OFF_HOT_PATH int options_read(void *known, size_t known_size, const void *given, const char *type_name)
{
    memset(known, 0, known_size);
    if (given == NULL) {
        return UCOMM_OK;
    }
    uint32_t size;
    TRY(read_size(given, type_name, &size));
    for (size_t offset = known_size; offset < size; offset++) {
        if (((const uint8_t *)given)[offset] != 0) {
            return FAIL_CALL(UCOMM_E_UNSUPPORTED,
                             "%s has struct_size %u and sets a field at byte %zu, which needs a "
                             "newer libucomm",
                             type_name, size, offset);
        }
    }
    memcpy(known, given, smaller(size, known_size));
    return UCOMM_OK;
}

int options_write(void *given, const void *known, size_t known_size, const char *type_name)
{
    uint32_t size;
    TRY(read_size(given, type_name, &size));
    memset(given, 0, size);
    memcpy(given, known, smaller(size, known_size));
    memcpy(given, &size, sizeof size);
    return UCOMM_OK;
}

OFF_HOT_PATH int options_refuse_undelivered(const ucomm_op_options *options)
{
    return FAIL_CALL(UCOMM_E_INVALID, "the options have a %s, which this call would not deliver",
                     options->tag != 0 ? "tag" : "header");
}

int options_read_bare(ucomm_op_options *known, const ucomm_op_options *given)
{
    TRY(OPTIONS_READ(ucomm_op_options, known, given));
    TRY(options_check_bits("flags", known->flags, 0));
    if (known->stream != NULL) {
        return FAIL_CALL(UCOMM_E_INVALID, "the options have a stream, for which this call would not wait");
    }
    return options_check_bare(known);
}
