#include "echo_flags.h"

#include "flags.h"

#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucomm.h>

echo_flags echo_flags_parse(int argc, char **argv, uint64_t default_count, const char *help)
{
    static const struct option known[] = {
        {"size", required_argument, NULL, 's'},   {"count", required_argument, NULL, 'c'},
        {"memory", required_argument, NULL, 'm'}, {"device", required_argument, NULL, 'd'},
        {"help", no_argument, NULL, 'h'},         {0},
    };
    echo_flags flags = {"127.0.0.1:7878", 1 << 20, default_count, UCOMM_MEMORY_HOST, 0};

    for (int flag; (flag = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
        switch (flag) {
        case 's':
            flags.size = flags_size(argc, argv);
            break;
        case 'c':
            flags.count = flags_number("--count", optarg, 1, UINT64_MAX);
            break;
        case 'm':
            flags.memory = flags_memory(optarg);
            break;
        case 'd':
            flags.device = (int)flags_number("--device", optarg, 0, INT_MAX);
            break;
        case 'h':
            printf("%s"
                   "  --memory host|cuda  where this side's buffers are (default host)\n"
                   "  --device N          the CUDA device (default 0)\n\n"
                   "ADDRESS is host:port or [v6]:port (default 127.0.0.1:7878).\n" FLAGS_SIZE_HELP,
                   help);
            exit(EXIT_SUCCESS);
        default: /* getopt has said what is wrong. */
            exit(FLAGS_EXIT_USAGE);
        }
    }
    if (optind < argc) {
        flags.address = argv[optind++];
    }
    if (optind < argc) {
        flags_reject("unexpected argument '%s' after the address", argv[optind]);
    }
    return flags;
}
