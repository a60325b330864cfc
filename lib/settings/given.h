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

/* A later key replaces an earlier one. A narrow key of UCX's, such as SYSV_X, overrides a wider one, such as MM_X,
 * unless that has the stronger origin: so give the weaker origin's keys first. */
int given_take(ucomm_settings *settings, const struct ucx_catalog *catalog, const struct given *given);

/* For a key that this folder knows UCX to have. An error calls it by `name`, which may be any spelling of it. */
int given_take_for_ucx(ucomm_settings *settings, const struct ucx_catalog *catalog, const char *name, const char *value,
                       enum origin origin);

#endif
