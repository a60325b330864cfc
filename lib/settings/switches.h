/* What Dask's switches mean in UCX's keys. */
#ifndef UCOMM_SETTINGS_SWITCHES_H
#define UCOMM_SETTINGS_SWITCHES_H

#include "settings/settings.h"

/* Call once all that was given has been taken. `stronger` is the options or the environment. */
int switches_apply(ucomm_settings *settings, const struct ucx_catalog *catalog, enum origin stronger);

#endif
