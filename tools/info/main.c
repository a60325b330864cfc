/* ucomm-info tells what libucomm finds on this host, and what to change. This file reads its command line. */
#include "commands.h"
#include "common/flags.h"
#include "common/json.h"
#include "common/typed.h"

#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char help[] =
    "Usage: ucomm-info                    versions, build features, transports and GPUs\n"
    "       ucomm-info config             the settings in effect, and where each came from\n"
    "       ucomm-info topology           how near each adapter is to each GPU\n"
    "       ucomm-info secret             print a new secret, for UCOMM_SECRET or a secret-file\n"
    "       ucomm-info check              try each link between two processes here, over loopback\n"
    "       ucomm-info check --listen [ADDRESS]\n"
    "                                     serve one check (default: a free port, on every address)\n"
    "       ucomm-info check ADDRESS      try each link to that listener, and say what to change\n\n"
    "Flags:\n"
    "  --json           print one JSON object\n"
    "  --set KEY=VALUE  a setting, as a program would give it to its context; may be repeated\n"
    "  --xml FILE       topology: read a file from lstopo instead of this machine\n"
    "  --gpu GPU        topology: only this one, by index, PCI address or UUID\n"
    "  --help, --version\n\n"
    "ADDRESS is host:port, [v6]:port, unix:/path or unix:@name.\n"
    "The exit status is 0 on success, 1 on failure, and 2 for a bad command line.\n";

static const struct option flags[] = {
    {"json", no_argument, NULL, 'j'},         {"set", required_argument, NULL, 's'},
    {"xml", required_argument, NULL, 'x'},    {"gpu", required_argument, NULL, 'g'},
    {"listen", optional_argument, NULL, 'l'}, {"version", no_argument, NULL, 'V'},
    {"help", no_argument, NULL, 'h'},         {0},
};

typedef int command(const info_options *options);

static int version_command(const info_options *options)
{
    if (options->json) {
        json_open(NULL, '{');
        json_text("ucomm_version", ucomm_version());
        json_text("ucx_version", ucomm_ucx_version());
        json_close('}');
    } else {
        printf("libucomm %s on UCX %s\n", ucomm_version(), ucomm_ucx_version());
    }
    return EXIT_SUCCESS;
}

static int secret_command(const info_options *options)
{
    unsigned char bytes[32];
    char text[2 * sizeof bytes + 1];
    if (getentropy(bytes, sizeof bytes) != 0) {
        err(EXIT_FAILURE, "cannot get random bytes");
    }
    for (size_t i = 0; i < sizeof bytes; i++) {
        snprintf(text + 2 * i, 3, "%02x", bytes[i]);
    }
    if (options->json) {
        json_open(NULL, '{');
        json_text("secret", text);
        json_close('}');
    } else {
        puts(text);
    }
    return EXIT_SUCCESS;
}

static command *find_command(const char *name)
{
    if (flags_is_word(name, "config")) {
        return config_command;
    }
    if (flags_is_word(name, "topology")) {
        return topology_command;
    }
    if (flags_is_word(name, "secret")) {
        return secret_command;
    }
    if (!flags_is_word(name, "check")) {
        flags_reject("there is no command '%s'; there are config, topology, secret and check", name);
    }
    return check_command;
}

static ucomm_setting parse_setting(char *text)
{
    char *sign = strchr(text, '=');
    if (!sign) {
        flags_reject("--set takes KEY=VALUE, not '%s'", text);
    }
    *sign = '\0';
    return (ucomm_setting){typed_unwrap(text), sign + 1};
}

static void parse_flag(info_options *options, ucomm_setting *settings, int flag)
{
    switch (flag) {
    case 'j':
        options->json = true;
        break;
    case 's':
        settings[options->context.setting_count++] = parse_setting(typed_unwrap(optarg));
        break;
    case 'x':
        options->xml = optarg;
        break;
    case 'g':
        options->gpu = typed_unwrap(optarg);
        break;
    case 'l':
        options->listen = true;
        options->address = optarg ? typed_unwrap(optarg) : NULL;
        break;
    case 'V':
        options->version = true;
        break;
    default:
        fputs(help, stdout);
        exit(EXIT_SUCCESS);
    }
}

static command *parse(info_options *options, ucomm_setting *settings, int argc, char **argv)
{
    for (int flag; (flag = flags_next(argc, argv, flags)) != -1;) {
        parse_flag(options, settings, flag);
    }
    if (options->version) {
        return version_command;
    }
    command *run = optind < argc ? find_command(argv[optind++]) : summary_command;
    if (run == check_command && optind < argc && !options->address) {
        options->address = typed_unwrap(argv[optind++]);
    }
    if (optind < argc) {
        flags_reject("unexpected argument '%s'", argv[optind]);
    }
    if (run != topology_command && (options->xml || options->gpu)) {
        flags_reject("%s belongs to the command topology", options->xml ? "--xml" : "--gpu");
    }
    if (run != check_command && options->listen) {
        flags_reject("--listen belongs to the command check");
    }
    if ((run == topology_command || run == secret_command) && options->context.setting_count) {
        flags_reject("%s takes no --set: no setting changes it", run == secret_command ? "secret" : "topology");
    }
    return run;
}

int main(int argc, char **argv)
{
    ucomm_setting *settings = calloc((size_t)argc, sizeof *settings);
    if (!settings) {
        errx(EXIT_FAILURE, "out of memory");
    }
    info_options options = {.context = {.struct_size = sizeof options.context, .settings = settings}};
    int status = parse(&options, settings, argc, argv)(&options);
    free(settings);
    if (fflush(stdout) || ferror(stdout)) {
        errx(EXIT_FAILURE, "cannot write the results");
    }
    return status;
}
