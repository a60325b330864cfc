/* Normalises a typed value, so that UCX reads what the user meant. UCX's parser refuses "true" and "8 KiB", yet takes
 * "12abc" as 12 and "-1" as four billion. */
#ifndef UCOMM_UCX_VALUE_H
#define UCOMM_UCX_VALUE_H

#include "ucx/catalog.h"

/* Changes `value` in place. Returns false if it does not have the row's syntax; UCX's parser has the last word. */
bool ucx_value_tidy(const struct ucx_row *row, char value[UCX_VALUE_MAX]);

/* What a value of this key looks like, for an error. */
const char *ucx_value_expected(const struct ucx_row *row);

/* Returns whether a tidied list of transports has a name that no UCX knows, and copies the first such name. */
bool ucx_value_find_unknown_transport(const struct ucx_catalog *catalog, const char *list, char name[UCX_NAME_MAX]);

#endif
