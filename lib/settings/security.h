/* The settings that secure a context: a secret, or a certificate and a CA. No message quotes a secret or a key, even
 * one that was given in place of its file's name. */
#ifndef UCOMM_SETTINGS_SECURITY_H
#define UCOMM_SETTINGS_SECURITY_H

#include "settings/given.h"

/* Takes a key that `is_of_security`. */
int security_take(ucomm_settings *settings, const struct own_key *key, const struct given *given);

/* Once all keys have been taken: checks that they fit together, and fills in settings->tls. */
int security_apply(ucomm_settings *settings, enum origin stronger);

#endif
