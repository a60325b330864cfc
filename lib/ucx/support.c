#include "ucx/support.h"

#include "base/bytes.h"
#include "base/log.h"
#include "base/process.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucs/debug/log_def.h>

/* A context maps modules and a thread's stack, and a link some 5 MiB. The rest is for what happens in between. */
#define SPARE_MEMORY (32 * MIB)

static _Thread_local char logged_errors[CAUSE_MAX / 2];
static _Thread_local bool is_muted;
static bool user_asked_for_output;

const char *ucomm_ucx_version(void)
{
    return ucp_get_version_string();
}

unsigned ucx_minor_version(void)
{
    unsigned major;
    unsigned minor;
    unsigned release;
    ucp_get_version(&major, &minor, &release);
    return minor;
}

bool ucx_wants_bare_names(void)
{
    return ucx_minor_version() < 17;
}

bool ucx_takes_memory_handles(void)
{
    return ucx_minor_version() >= 16;
}

int ucx_check_room(struct failure *failure)
{
    TRY(process_check_spare_descriptors(failure));
    return process_check_spare_memory(SPARE_MEMORY, failure);
}

void ucx_clear_errors(void)
{
    logged_errors[0] = '\0';
}

void ucx_mute_log(bool mutes)
{
    is_muted = mutes;
}

static int status_of(ucs_status_t status)
{
    switch (status) {
    case UCS_ERR_INVALID_PARAM:
        return UCOMM_E_INVALID;
    case UCS_ERR_NO_DEVICE:
    case UCS_ERR_UNSUPPORTED:
        return UCOMM_E_UNSUPPORTED;
    case UCS_ERR_NO_MEMORY:
    case UCS_ERR_NO_RESOURCE:
    case UCS_ERR_EXCEEDS_LIMIT:
        return UCOMM_E_NO_RESOURCE;
    default:
        return UCOMM_E_UNREACHABLE;
    }
}

int ucx_fail(struct failure *failure, ucs_status_t status, const char *action)
{
    return FAIL(failure, status_of(status), "UCX could not %s: %s", action,
                logged_errors[0] != '\0' ? logged_errors : ucs_status_string(status));
}

__attribute__((format(printf, 6, 0))) static ucs_log_func_rc_t
take_log_line(const char *file, unsigned line, const char *function, ucs_log_level_t level,
              const ucs_log_component_config_t *component, const char *format, va_list arguments)
{
    (void)file;
    (void)line;
    (void)function;
    (void)component;
    if (is_muted) {
        return UCS_LOG_FUNC_RC_STOP;
    }
    char text[CAUSE_MAX];
    vsnprintf(text, sizeof text, format, arguments);
    if (level <= UCS_LOG_LEVEL_WARN) {
        text_add_item(logged_errors, sizeof logged_errors, "; ", "%s", text);
    }
    int our_level = level == UCS_LOG_LEVEL_WARN ? UCOMM_LOG_WARNING : UCOMM_LOG_INFO;
    log_line(level <= UCS_LOG_LEVEL_ERROR ? UCOMM_LOG_ERROR : our_level, "UCX: %s", text);
    return user_asked_for_output && !log_has_callback() ? UCS_LOG_FUNC_RC_CONTINUE : UCS_LOG_FUNC_RC_STOP;
}

__attribute__((constructor)) static void take_over_log(void)
{
    user_asked_for_output = getenv("UCX_LOG_LEVEL") != NULL || getenv("UCX_LOG_FILE") != NULL;
    ucs_log_push_handler(take_log_line);
}
