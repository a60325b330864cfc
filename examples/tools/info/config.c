/* ucomm-info config */
#include "commands.h"
#include "common/json.h"
#include "common/must.h"

#include <stdio.h>

int config_command(const info_options *options)
{
    ucomm_settings *settings;
    must(ucomm_settings_create(&options->context, &settings));
    if (options->json) {
        json_open(NULL, '{');
    } else {
        printf("%-32s %-12s %s\n", "KEY", "FROM", "VALUE");
    }
    const ucomm_effective_setting *setting;
    for (size_t i = 0; (setting = ucomm_settings_at(settings, i)); i++) {
        if (options->json) {
            json_text(setting->key, setting->value);
        } else {
            printf("%-32s %-12s %s", setting->key, setting->origin, setting->value);
            printf(*setting->note ? "  (%s)\n" : "%s\n", setting->note);
        }
    }
    if (options->json) {
        json_close('}');
    }
    ucomm_settings_destroy(settings);
    return EXIT_SUCCESS;
}
