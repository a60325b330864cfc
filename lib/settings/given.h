/* Takes one key and value, as the options or the environment give it. */
#ifndef UCOMM_SETTINGS_GIVEN_H
#define UCOMM_SETTINGS_GIVEN_H

#include "settings/settings.h"

struct given {
    const char *key;
    size_t key_length;
    const char *value;
    enum origin origin;
};

/* A later key replaces an earlier one, so give the weaker origin's keys first. A narrow key of UCX's, such as SYSV_X,
 * overrides a wider key, such as MM_X, unless the wider key has the stronger origin. */
int given_take(ucomm_settings *settings, const struct ucx_catalog *catalog, const struct given *given);

/* Takes a key that UCX is known to have. `name` may be any spelling of it, and is what an error quotes. */
int given_take_for_ucx(ucomm_settings *settings, const struct ucx_catalog *catalog, const char *name, const char *value,
                       enum origin origin);

#endif
