#include "settings.h"

#include <string.h>

void pair_prepare_with(pair *p, const setup *given, const ucomm_context_options *options)
{
    *p = (pair){.setup = *given};
    p->setup.endpoint.struct_size = sizeof p->setup.endpoint;
    assert_ok(ucomm_context_create(options, &p->context));
    loop_open(&p->loop, given->driver, p->context, given->spin_us);
}

void pair_listen_with(pair *p, const setup *given, const ucomm_context_options *options)
{
    pair_prepare_with(p, given, options);
    pair_bind(p, "127.0.0.1:0", NULL);
}

void pair_open_with(pair *p, const setup *given, const ucomm_context_options *options)
{
    pair_listen_with(p, given, options);
    pair_connect(p);
}

const char *check_setting(place at, const ucomm_settings *settings, const char *key, const char *value,
                          const char *origin)
{
    const ucomm_effective_setting *setting = ucomm_settings_find(settings, key);
    if (setting == NULL) {
        fail_at(at, "there is no setting %s", key);
    }
    if (strcmp(setting->value, value) != 0 || strcmp(setting->origin, origin) != 0) {
        fail_at(at, "%s is \"%s\" (%s), and not \"%s\" (%s)", key, setting->value, setting->origin, value, origin);
    }
    return setting->note;
}
