/* The commands of ucomm-info. Each returns the exit status, or exits with a message before it has printed anything. */
#ifndef INFO_COMMANDS_H
#define INFO_COMMANDS_H

#include <stdbool.h>
#include <ucomm.h>

typedef struct info_options {
    bool json;
    bool version;
    ucomm_context_options context; /* from --set */
    const char *xml;
    const char *gpu;
    const char *address;
    bool listen;
} info_options;

int summary_command(const info_options *options);
int config_command(const info_options *options);
int topology_command(const info_options *options);
int check_command(const info_options *options);

/* Makes the context, and repeats on stderr what the library and UCX have to say of its settings. */
ucomm_context *context_with_warnings(const info_options *options);

/* For the summary too: the members of a GPU's JSON object, apart from its adapters. */
void topology_json_of_gpu(const ucomm_gpu *gpu);

#endif
