/* What Dask's switches mean in UCX's keys. */
#ifndef UCOMM_SETTINGS_SWITCHES_H
#define UCOMM_SETTINGS_SWITCHES_H

#include "settings/settings.h"

/* Call this after every key has been taken. `stronger` is FROM_OPTIONS or FROM_ENVIRONMENT, whichever wins. */
int switches_apply(ucomm_settings *settings, const struct ucx_catalog *catalog, enum origin stronger);

#endif
