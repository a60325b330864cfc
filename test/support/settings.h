// Contexts from settings, and assertions on what is read back.
#ifndef TEST_SETTINGS_H
#define TEST_SETTINGS_H

#include "pair.h"

// Context options from pairs: WITH({"tcp", "true"}, {"spin", "none"}).
#define WITH(...) WITH_FLAGS(0, __VA_ARGS__)
#define WITH_FLAGS(bits, ...)                                                                                          \
    OPTIONS(context, .settings = (const ucomm_setting[]){__VA_ARGS__},                                                 \
            .setting_count = COUNT(((const ucomm_setting[]){__VA_ARGS__})), .flags = (bits))

// As pair_prepare(), pair_listen() and pair_open(), on a context with these options. A second process does not get
// them.
void pair_prepare_with(pair *p, const setup *given, const ucomm_context_options *options);
void pair_listen_with(pair *p, const setup *given, const ucomm_context_options *options);
void pair_open_with(pair *p, const setup *given, const ucomm_context_options *options);

// Returns the note.
const char *check_setting(place at, const ucomm_settings *settings, const char *key, const char *value,
                          const char *origin);
#define assert_setting(settings, key, value, origin) check_setting(HERE, settings, key, value, origin)

static inline const ucomm_settings *settings_of(const pair *p)
{
    return ucomm_context_settings(ucomm_worker_context(p->loop.worker));
}

#endif
