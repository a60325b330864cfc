/* The process-wide, rate-limited log. */
#ifndef UCOMM_BASE_LOG_H
#define UCOMM_BASE_LOG_H

#include "base/text.h"
#include "ucomm/library.h"

#include <stdbool.h>

bool log_has_callback(void);
PRINTF_LIKE(2) void log_line(int level, const char *format, ...);

#endif
