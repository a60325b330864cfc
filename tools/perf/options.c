#include "options.h"

#include "collectives.h"
#include "common/flags.h"
#include "common/typed.h"

#include <err.h>
#include <getopt.h>
#include <inttypes.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const drive_names[DRIVE_COUNT] = {"callbacks", "wait", "poll"};

static const struct option common_flags[] = {
    {"listen", required_argument, NULL, 'l'},     {"size", required_argument, NULL, 's'},
    {"iterations", required_argument, NULL, 'n'}, {"memory", required_argument, NULL, 'm'},
    {"device", required_argument, NULL, 'd'},     {"link", required_argument, NULL, 'k'},
    {"cpus", required_argument, NULL, 'c'},       {"idle-peers", required_argument, NULL, 'i'},
    {"verify", no_argument, NULL, 'v'},           {"json", no_argument, NULL, 'j'},
    {"version", no_argument, NULL, 'V'},          {"help", no_argument, NULL, 'h'},
    {"direct", no_argument, NULL, 'D'},           {"ranks", required_argument, NULL, 'r'},
    {"duration", required_argument, NULL, 't'},   {"live", no_argument, NULL, 'L'},
    {"drive", required_argument, NULL, 'w'},      {"lend", no_argument, NULL, 'e'},
    {"type", required_argument, NULL, 'y'},
};

enum {
    COMMON_FLAGS = sizeof common_flags / sizeof *common_flags,
    MAX_FLAGS = 64,
    TEST_FLAG = 256 /* getopt returns this, plus the test's place in the table, for a test's own flag. */
};

static void print_help(void)
{
    puts("Usage: ucomm-perf TEST [FLAGS]              both sides on this host\n"
         "       ucomm-perf --listen ADDRESS [FLAGS]  serve one client, which says what to run\n"
         "       ucomm-perf TEST ADDRESS [FLAGS]      be that client\n"
         "       mpirun -n N ucomm-perf TEST [FLAGS]  a collective, on a launcher's ranks\n\n"
         "Tests:");
    for (const perf_test *const *test = all_tests; *test; test++) {
        printf("  %-19s %s\n", (*test)->name, (*test)->summary);
        const test_parameter *own = &(*test)->parameter;
        if (own->name) {
            printf("    --%s N%*s %s (default %" PRIu64 ")\n", own->name, 13 - (int)strlen(own->name), "", own->help,
                   own->by_default);
        }
    }
    fputs(
        "\nFlags of the client:\n"
        "  --size SIZE         the length of a message; repeat it for several (default: 8 B to 16 MiB)\n"
        "  --iterations N      how many to time, after a warm-up (default: enough for the duration)\n"
        "  --duration MS       for about how many milliseconds to time each size (default 200)\n"
        "  --verify            change the data every round and check it, inside the timed part\n"
        "  --live              with latency and bandwidth: write every message, and read it where it arrives\n"
        "  --lend              with latency and bandwidth: lend blocks of a shared pool, which are read in place\n"
        "  --drive WAY         with latency: 'callbacks' answer (the default), 'wait' blocks on each send and "
        "receive,\n"
        "                      and 'poll' is a loop of its own, which answers after ucomm_worker_progress has "
        "returned\n"
        "  --direct            with put, get, atomic and batch: require one-sided access, without the listener's CPU\n"
        "  --idle-peers N      keep N more connections open and silent, on the same two workers\n"
        "  --json              print one JSON object instead of the table\n\n"
        "Flags of barrier, bcast, allreduce, allgather and alltoall, which take most of the others too:\n"
        "  --ranks N           how many to start on this host (default 2); --cpus pins the even ones to A\n"
        "  --type TYPE         with allreduce: sum float16, bfloat16, float or double, and not integers\n\n"
        "Flags of either side:\n"
        "  --memory host|cuda  where the buffers are (default host; a listener follows its client);\n"
        "                      with both sides on this host, cuda,host gives the client's and the listener's\n"
        "  --device N          the CUDA device (default 0)\n"
        "  --link LINK         permit only shared-memory, rdma, tcp or socket (default: the best that comes up);\n"
        "                      as in the setting links, tcp,socket permits both, and ^tcp all but one\n"
        "  --cpus A,B          pin the client to CPU A and the listener to CPU B; one number serves for both\n"
        "  --help, --version\n\n"
        "ADDRESS is host:port, [v6]:port, unix:/path or unix:@name.\n"
        "To listen, :port is every address, and port 0 picks a free one.\n" FLAGS_SIZE_HELP
        "The exit status is 0 on success, 1 if the run failed, and 2 for a bad command line.\n",
        stdout);
}

static void parse_cpus(perf_options *options, char *text)
{
    const char *first = strsep(&text, ",");
    options->client_cpu = (int)flags_number("--cpus", first, 0, CPU_SETSIZE - 1);
    options->listener_cpu = (int)flags_number("--cpus", text ? text : first, 0, CPU_SETSIZE - 1);
}

static void parse_memory(perf_options *options, char *text)
{
    options->memory = flags_memory(strsep(&text, ","));
    options->listener_memory = text ? flags_memory(text) : UCOMM_MEMORY_AUTO;
}

static uint32_t parse_drive(const char *text)
{
    for (uint32_t drive = 0; drive < DRIVE_COUNT; drive++) {
        if (flags_is_word(text, drive_names[drive])) {
            return drive;
        }
    }
    flags_reject("--drive takes callbacks, wait or poll, not '%s'", text);
}

static const real_type *parse_type(const char *text)
{
    static const real_type types[] = {{"float16", UCOMM_TYPE_FLOAT16, 2},
                                      {"bfloat16", UCOMM_TYPE_BFLOAT16, 2},
                                      {"float", UCOMM_TYPE_FLOAT, 4},
                                      {"double", UCOMM_TYPE_DOUBLE, 8}};
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        if (flags_is_word(text, types[i].name)) {
            return &types[i];
        }
    }
    flags_reject("--type takes float16, bfloat16, float or double, not '%s'", text);
}

static void add_size(perf_options *options, size_t size)
{
    if (options->size_count == MAX_SIZES) {
        flags_reject("--size can be given at most %d times", MAX_SIZES);
    }
    options->sizes[options->size_count++] = size;
    options->size = size > options->size ? size : options->size;
}

static void parse_flag(perf_options *options, int flag, int argc, char **argv)
{
    switch (flag) {
    case 'l':
        options->listen = optarg;
        break;
    case 's':
        add_size(options, flags_size("--size", argc, argv));
        break;
    case 't':
        options->duration_ms = flags_number("--duration", optarg, 1, 3600000);
        break;
    case 'n':
        options->iterations = flags_number("--iterations", optarg, 1, 1000000000000);
        break;
    case 'm':
        parse_memory(options, typed_unwrap(optarg));
        break;
    case 'd':
        options->device = (int)flags_number("--device", optarg, 0, INT_MAX);
        options->has_device = true;
        break;
    case 'r':
        options->ranks = (int)flags_number("--ranks", optarg, 1, UCOMM_GROUP_SIZE_MAX);
        break;
    case 'k':
        options->links = flags_links(optarg);
        break;
    case 'c':
        parse_cpus(options, typed_unwrap(optarg));
        break;
    case 'i':
        options->idle_peers = (uint32_t)flags_number("--idle-peers", optarg, 0, 1000000);
        break;
    case 'v':
        options->verify = true;
        break;
    case 'L':
        options->live = true;
        break;
    case 'e':
        options->lend = true;
        break;
    case 'w':
        options->drive = parse_drive(optarg);
        break;
    case 'y':
        options->type = parse_type(optarg);
        break;
    case 'D':
        options->direct = true;
        break;
    case 'j':
        options->json = true;
        break;
    case 'V':
        printf("libucomm %s on UCX %s\n", ucomm_version(), ucomm_ucx_version());
        exit(EXIT_SUCCESS);
    default:
        print_help();
        exit(EXIT_SUCCESS);
    }
}

static bool is_listed(const struct option *flags, const char *name)
{
    while (flags->name && strcmp(flags->name, name) != 0) {
        flags++;
    }
    return flags->name != NULL;
}

/* Tests that share a flag give it the same range. */
static void list_flags(struct option *flags)
{
    memcpy(flags, common_flags, sizeof common_flags);
    size_t count = COMMON_FLAGS;
    for (int i = 0; all_tests[i] && count < MAX_FLAGS; i++) {
        if (all_tests[i]->parameter.name && !is_listed(flags, all_tests[i]->parameter.name)) {
            flags[count++] = (struct option){all_tests[i]->parameter.name, required_argument, NULL, TEST_FLAG + i};
        }
    }
}

static void fit_to_ranks(perf_options *options)
{
    const perf_test *test = options->test;
    if (!test->collective && options->ranks) {
        flags_reject("%s has no --ranks", test->name);
    }
    if (test->collective && (options->address || options->listen || options->idle_peers)) {
        flags_reject("%s runs on ranks, and takes no address, --listen or --idle-peers", test->name);
    }
    if (test->collective && !test->collective->has_data) {
        options->size = options->sizes[0] = 0;
        options->size_count = 1;
    }
}

static void check_modes(const perf_options *options)
{
    const perf_test *test = options->test;
    if (options->direct && !test->has_region) {
        flags_reject("%s has no --direct", test->name);
    }
    if (options->drive != DRIVE_CALLBACKS && !test->has_drive) {
        flags_reject("%s has no --drive", test->name);
    }
    if ((options->live || options->lend) && !test->has_live) {
        flags_reject("%s has no --%s", test->name, options->live ? "live" : "lend");
    }
    if (options->type && test != &allreduce_test) {
        flags_reject("%s has no --type", test->name);
    }
    if (options->type && options->verify) {
        flags_reject("give --type or --verify, not both: only a sum of integers is checked");
    }
    if (options->live && options->verify) {
        flags_reject("give --live or --verify, not both");
    }
}

/* `name` is that of the flag whose value is in the options, or NULL. */
static void fit_to_test(perf_options *options, const char *name)
{
    const perf_test *test = options->test;
    if (!name) {
        options->parameter = test->parameter.by_default;
    } else if (!test->parameter.name || strcmp(name, test->parameter.name) != 0) {
        flags_reject("%s has no --%s", test->name, name);
    }
    check_modes(options);
    fit_to_ranks(options);
    if (options->iterations && options->duration_ms) {
        flags_reject("give --iterations or --duration, not both");
    }
    if (!options->size_count && test->default_size) {
        add_size(options, test->default_size);
    }
    if (options->memory == UCOMM_MEMORY_AUTO) {
        options->memory = UCOMM_MEMORY_HOST;
    }
    const char *reason = test->why_unsupported ? test->why_unsupported(options->size, options->memory) : NULL;
    if (reason) {
        flags_reject("%s", reason);
    }
}

/* Returns the flag's name. No test has two such flags, so `earlier` must be NULL or the same. */
static const char *parse_test_flag(perf_options *options, const test_parameter *own, const char *earlier)
{
    char flag[TEST_NAME_MAX + 2];
    snprintf(flag, sizeof flag, "--%s", own->name);
    if (earlier && strcmp(earlier, own->name) != 0) {
        flags_reject("no test has both --%s and %s", earlier, flag);
    }
    options->parameter = flags_number(flag, optarg, 1, own->most);
    return own->name;
}

perf_options options_parse(int argc, char **argv)
{
    perf_options options = {.client_cpu = ANY_CPU, .listener_cpu = ANY_CPU};
    struct option flags[MAX_FLAGS + 1] = {0};
    const char *test_flag = NULL;
    list_flags(flags);
    for (int flag; (flag = flags_next(argc, argv, flags)) != -1;) {
        if (flag >= TEST_FLAG) {
            test_flag = parse_test_flag(&options, &all_tests[flag - TEST_FLAG]->parameter, test_flag);
        } else {
            parse_flag(&options, flag, argc, argv);
        }
    }

    if (optind < argc) {
        options.test = test_find(argv[optind]);
        if (!options.test) {
            flags_reject("there is no test '%s'", argv[optind]);
        }
        optind++;
    } else if (!options.listen) {
        flags_reject("name a test, such as latency or bandwidth");
    }
    if (optind < argc && !options.listen) {
        options.address = argv[optind++];
    }
    if (optind < argc) {
        flags_reject("unexpected argument '%s'%s", argv[optind], options.listen ? " beside --listen" : "");
    }

    if (options.listener_memory != UCOMM_MEMORY_AUTO &&
        (options.listen || options.address || options.test->collective)) {
        flags_reject("--memory takes two kinds only when this command starts both a client and a listener");
    }

    /* People give both sides the same command line, so this is no error. */
    if (!options.listen || (options.test && options.test->collective)) {
        fit_to_test(&options, test_flag);
    } else if (options.size_count || options.iterations || options.duration_ms || options.verify || options.direct ||
               options.live || options.lend || options.drive || options.idle_peers || options.json || test_flag) {
        warnx("a listener ignores --size, --iterations, --duration, --verify, --live, --lend, --drive, "
              "--direct, --idle-peers, --json and a test's own flag: they are the client's");
    }
    return options;
}

void options_pin_to(int cpu)
{
    if (cpu == ANY_CPU) {
        return;
    }
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET((size_t)cpu, &set);
    if (sched_setaffinity(0, sizeof set, &set)) {
        errx(EXIT_FAILURE, "--cpus: CPU %d is not one that this process may run on", cpu);
    }
}
