/* ucomm-info config, and the settings of the other commands. */
#include "commands.h"
#include "common/json.h"
#include "common/must.h"
#include "common/typed.h"

#include <stdio.h>
#include <string.h>

static void print_warning(int level, const char *line, void *arg)
{
    (void)level;
    (void)arg;
    warnx("warning: %s", line);
}

ucomm_context *context_with_warnings(const info_options *options)
{
    ucomm_context *context;
    must(ucomm_set_log_callback(UCOMM_LOG_WARNING, print_warning, NULL));
    must(ucomm_context_create(&options->context, &context));
    must(ucomm_set_log_callback(UCOMM_LOG_WARNING, NULL, NULL));
    return context;
}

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
            if (*setting->note && strcmp(setting->origin, "default") != 0) {
                warnx("%s: %s", setting->key, setting->note); /* A flat object has no place for it. */
            }
        } else {
            printf("%-32s %-12s ", setting->key, setting->origin);
            typed_print(stdout, setting->value);
            printf(*setting->note ? "  (%s)\n" : "%s\n", setting->note);
        }
    }
    if (options->json) {
        json_close('}');
    }
    ucomm_settings_destroy(settings);
    return EXIT_SUCCESS;
}
