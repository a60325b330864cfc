/* One side's settings of a connection. */
#include "base/options.h"
#include "connection/connection.h"

static int check_least(const char *name, uint32_t value, uint32_t least)
{
    if (value != 0 && value < least) {
        return FAIL_CALL(UCOMM_E_INVALID, "%s is %u; it must be at least %u", name, value, least);
    }
    return UCOMM_OK;
}

int settings_read_over(const struct own_settings *own, const ucomm_endpoint_options *base,
                       const ucomm_endpoint_options *given, ucomm_endpoint_options *settings)
{
    TRY(OPTIONS_READ(ucomm_endpoint_options, settings, given));
    TRY(options_check_bits("links", settings->links, ALL_LINKS));
    if (settings->max_frames > UCOMM_BUFFERS_MAX) {
        return FAIL_CALL(UCOMM_E_INVALID, "max_frames is %u; it can be at most %d", settings->max_frames,
                         UCOMM_BUFFERS_MAX);
    }
    TRY(check_least("partition_timeout_ms", settings->partition_timeout_ms, PARTITION_TIMEOUT_MIN_MS));
    TRY(check_least("heartbeat_timeout_ms", settings->heartbeat_timeout_ms, HEARTBEAT_TIMEOUT_MIN_MS));
    settings->struct_size = sizeof *settings;
    settings->links = OR_DEFAULT(settings->links, base->links);
    settings->unclaimed_limit = OR_DEFAULT(settings->unclaimed_limit, base->unclaimed_limit);
    settings->partition_timeout_ms = OR_DEFAULT(settings->partition_timeout_ms, base->partition_timeout_ms);
    settings->heartbeat_timeout_ms = OR_DEFAULT(settings->heartbeat_timeout_ms, base->heartbeat_timeout_ms);
    if (settings->heartbeat_timeout_ms == UCOMM_TIMEOUT_NONE) {
        settings->heartbeat_timeout_ms = 0;
    }
    settings->link_timeout_ms = OR_DEFAULT(settings->link_timeout_ms, base->link_timeout_ms);
    settings->max_frames = OR_DEFAULT(settings->max_frames, base->max_frames);
    settings->max_frames =
        (uint32_t)smaller(settings->max_frames, budget_longest_frame_list(own->memory_limit) / WIRE_CREDIT_PER_FRAME);
    settings->max_length = OR_DEFAULT(settings->max_length, base->max_length);
    return UCOMM_OK;
}

int settings_read(const struct own_settings *own, const ucomm_endpoint_options *given, ucomm_endpoint_options *settings)
{
    const ucomm_endpoint_options defaults = {.links = (uint32_t)own->links,
                                             .unclaimed_limit = own->unclaimed_limit,
                                             .partition_timeout_ms = (uint32_t)own->partition_timeout_ms,
                                             .heartbeat_timeout_ms = (uint32_t)own->heartbeat_timeout_ms,
                                             .link_timeout_ms = (uint32_t)own->link_timeout_ms,
                                             .max_frames = (uint32_t)own->max_frames,
                                             .max_length = own->max_length};
    return settings_read_over(own, &defaults, given, settings);
}
