/* One side's settings of a connection, checked and with the defaults filled in. */
#ifndef UCOMM_CONNECTION_SETTINGS_H
#define UCOMM_CONNECTION_SETTINGS_H

#include "settings/own.h"

/* The defaults are the context's. Failure is recorded as the call's. */
int settings_read(const struct own_settings *own, const ucomm_endpoint_options *given,
                  ucomm_endpoint_options *settings);

#endif
