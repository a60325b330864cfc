// What is near each GPU of the small machines in machines/.
#include "support/support.h"

#include <sys/mman.h>

static ucomm_topology *load(const char *path)
{
    ucomm_topology *topology;
    assert_ok(ucomm_topology_load(path, &topology));
    return topology;
}

static const ucomm_gpu *find(const ucomm_topology *topology, const char *name)
{
    const ucomm_gpu *gpu;
    assert_ok(ucomm_topology_find_gpu(topology, name, &gpu));
    return gpu;
}

static void assert_ranking(const ucomm_gpu *gpu, const char *expected)
{
    static const char *const distances[] = {[UCOMM_DISTANCE_SWITCH] = "switch",
                                            [UCOMM_DISTANCE_HOST_BRIDGE] = "bridge",
                                            [UCOMM_DISTANCE_NUMA_NODE] = "node",
                                            [UCOMM_DISTANCE_PACKAGE] = "package",
                                            [UCOMM_DISTANCE_MACHINE] = "machine"};
    char text[256] = "";
    for (size_t i = 0; i < gpu->adapter_count; i++) {
        size_t used = strlen(text);
        snprintf(text + used, sizeof text - used, "%s%s %s", i > 0 ? ", " : "", gpu->adapters[i]->name,
                 distances[gpu->distances[i]]);
    }
    assert_string_equal(text, expected);
}

static void the_inner_switch_beats_the_outer(const setup *given)
{
    (void)given;
    ucomm_topology *topology = load(MACHINES "nested-switches.xml");
    assert_ranking(find(topology, "0"), "mlx5_2:1 switch, mlx5_1:1 switch, mlx5_0:1 bridge, eth0 node");
    assert_ranking(find(topology, "1"), "mlx5_1:1 switch, mlx5_2:1 switch, mlx5_0:1 bridge, eth0 node");
    assert_string_equal(find(topology, "0")->net_devices, "mlx5_2:1,eth0");
    assert_string_equal(find(topology, "1")->net_devices, "mlx5_1:1,eth0");
    assert_ok(ucomm_topology_destroy(topology));
}

static void each_socket_and_node_has_its_own(const setup *given)
{
    (void)given;
    ucomm_topology *topology = load(MACHINES "two-sockets.xml");
    static const struct {
        const char *ranking, *net_devices, *cpus;
        int node;
    } expected[] = {
        {"mlx5_1:1 bridge, eth0 bridge, mlx5_0:1 machine, eth1 machine", "mlx5_1:1,eth0", "0,3", 0},
        {"mlx5_0:1 node, eth1 package, mlx5_1:1 machine, eth0 machine", "mlx5_0:1,eth1", "1,4", 1},
        {"eth1 bridge, mlx5_0:1 package, mlx5_1:1 machine, eth0 machine", "mlx5_0:1,eth1", "2,5", 3},
    };
    for (int i = 0; i < 3; i++) {
        const ucomm_gpu *gpu = ucomm_topology_gpu(topology, i);
        assert_ranking(gpu, expected[i].ranking);
        assert_string_equal(gpu->net_devices, expected[i].net_devices);
        assert_string_equal(gpu->cpus, expected[i].cpus);
        assert_int_equal(gpu->numa_node, expected[i].node);
        assert_string_equal(gpu->name, "Model & \"Make\"");
    }
    assert_null(ucomm_topology_gpu(topology, 3));
    assert_int_equal(ucomm_topology_adapter(topology, 3)->numa_node, 3);
    assert_ok(ucomm_topology_destroy(topology));
}

static void domains_tell_equal_bus_numbers_apart(const setup *given)
{
    (void)given;
    ucomm_topology *topology = load(MACHINES "domains.xml");
    assert_string_equal(find(topology, "0")->pci_address, "000a:01:00.0");
    assert_ranking(find(topology, "000a:01:00.0"), "mlx5_1:1 switch, mlx5_0:1 machine");
    assert_ranking(find(topology, "0010:01:00.0"), "mlx5_0:1 switch, mlx5_1:1 machine");
    const ucomm_gpu *gpu;
    assert_fails(ucomm_topology_find_gpu(topology, "01:00.0", &gpu), UCOMM_E_INVALID, "2 GPUs");
    assert_fails(ucomm_topology_find_gpu(topology, "0000:01:00.0", &gpu), UCOMM_E_NOT_FOUND, "0000:01:00.0");
    assert_ok(ucomm_topology_destroy(topology));
}

static void gpus_that_tie_take_turns_even_when_each_is_seen_alone(const setup *given)
{
    (void)given;
    static const char *const expected[] = {"mlx5_2:1,ib0", "mlx5_10:1,ib1"}; // mlx5_0 has a slower link
    ucomm_topology *all = load(MACHINES "ties.xml");
    for (int i = 0; i < 4; i++) {
        assert_string_equal(ucomm_topology_gpu(all, i)->net_devices, expected[i % 2]);
        setenv("CUDA_VISIBLE_DEVICES", (char[]){(char)('0' + i), '\0'}, 1);
        ucomm_topology *alone = load(MACHINES "ties.xml");
        assert_string_equal(find(alone, "0")->net_devices, expected[i % 2]);
        assert_ok(ucomm_topology_destroy(alone));
    }
    assert_ranking(find(all, "1"), "mlx5_10:1 switch, mlx5_2:1 switch, ib1 switch, ib0 switch, mlx5_0:1 switch");
    assert_ok(ucomm_topology_destroy(all));
}

static void a_gpu_with_a_choice_leaves_the_adapter_that_another_needs(const setup *given)
{
    (void)given;
    ucomm_topology *topology = load(MACHINES "uneven-ties.xml");
    assert_ranking(find(topology, "0"), "mlx5_1:1 node, mlx5_0:1 node");
    assert_ranking(find(topology, "1"), "mlx5_0:1 bridge, mlx5_1:1 node");
    assert_ok(ucomm_topology_destroy(topology));
}

static void only_an_active_port_is_offered(const setup *given)
{
    (void)given;
    ucomm_topology *topology = load(MACHINES "ports.xml");
    const ucomm_gpu *gpu = find(topology, "0");
    assert_ranking(gpu, "mlx4_0:1 switch, mlx4_1:2 bridge");
    assert_true(gpu->adapters[0]->is_down && !gpu->adapters[1]->is_down);
    assert_string_equal(gpu->net_devices, "mlx4_1:2");
    assert_ok(ucomm_topology_destroy(topology));
}

static void without_an_adapter_there_are_still_cpus(const setup *given)
{
    (void)given;
    ucomm_topology *topology = load(MACHINES "no-adapter.xml");
    const ucomm_gpu *gpu = find(topology, "0");
    assert_int_equal(gpu->adapter_count, 0);
    assert_string_equal(gpu->net_devices, "");
    assert_string_equal(gpu->cpus, "0-1");
    assert_null(ucomm_topology_adapter(topology, 0));
    assert_ok(ucomm_topology_destroy(topology));
}

// It has another vendor's display, and a switch of NVIDIA's.
static void without_a_gpu_there_are_still_adapters(const setup *given)
{
    (void)given;
    ucomm_topology *topology = load(MACHINES "no-gpu.xml");
    const ucomm_gpu *gpu;
    assert_null(ucomm_topology_gpu(topology, 0));
    assert_fails(ucomm_topology_find_gpu(topology, "0", &gpu), UCOMM_E_NOT_FOUND, "GPU 0 & machine");
    assert_string_equal(ucomm_topology_adapter(topology, 0)->name, "mlx5_0:1");
    assert_string_equal(ucomm_topology_adapter(topology, 0)->pci_address, "0000:00:04.0");
    assert_int_equal(ucomm_topology_adapter(topology, 1)->kind, UCOMM_ADAPTER_NETWORK);
    assert_null(ucomm_topology_adapter(topology, 2));
    assert_null(ucomm_topology_adapter(topology, -1));
    assert_ok(ucomm_topology_destroy(topology));
}

static void cuda_visible_devices_picks_and_orders(const setup *given)
{
    (void)given;
    static const char *const cases[][2] = {
        {"2,0", "c0"},
        {" 1 , 2 ", "8c"},
        {"GPU-bbbb3333-0000-0000-0000-000000000000", "c"},
        {"GPU-b,GPU-aaaa2", "c8"},
        {"GPU-aaaa", ""},
        {"0,7,1", "0"},
        {"1,-1,0", "8"},
        {"", ""},
        {"1,", "8"},
        {"1,1,0", "8"},
        {"NoDevFiles", ""},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        setenv("CUDA_VISIBLE_DEVICES", cases[i][0], 1);
        ucomm_topology *topology = load(MACHINES "two-sockets.xml");
        char buses[4] = "";
        for (int index = 0; index < 3 && ucomm_topology_gpu(topology, index) != NULL; index++) {
            buses[index] = ucomm_topology_gpu(topology, index)->pci_address[strlen("0000:")];
        }
        assert_string_equal(buses, cases[i][1]);
        assert_ok(ucomm_topology_destroy(topology));
    }
}

static void a_hidden_gpu_has_an_address_and_no_index(const setup *given)
{
    (void)given;
    setenv("CUDA_VISIBLE_DEVICES", "2", 1);
    ucomm_topology *topology = load(MACHINES "two-sockets.xml");
    const ucomm_gpu *gpu;
    assert_fails(ucomm_topology_find_gpu(topology, "1", &gpu), UCOMM_E_NOT_FOUND, "GPU 1 & CUDA_VISIBLE_DEVICES=2");
    assert_int_equal(find(topology, "80:01.0")->index, -1);
    assert_null(ucomm_topology_gpu(topology, -1));
    assert_ok(ucomm_topology_destroy(topology));
}

static void a_gpu_is_named_as_people_and_tools_spell_it(const setup *given)
{
    (void)given;
    ucomm_topology *topology = load(MACHINES "two-sockets.xml");
    static const char *const good[] = {" 2\n", "0000:c0:01.0", "00000000:C0:01.0", "c0:01.0", "0:c0:1", "gpu-BBBB"};
    for (size_t i = 0; i < COUNT(good); i++) {
        assert_int_equal(find(topology, good[i])->index, 2);
    }
    static const char *const bad[] = {"", "-1", "two", "1x", "c0:", "c0:01.", "0:1c0:01.0", "0:0:c0:01.0", "%s%n"};
    const ucomm_gpu *gpu;
    for (size_t i = 0; i < COUNT(bad); i++) {
        assert_fails(ucomm_topology_find_gpu(topology, bad[i], &gpu), UCOMM_E_INVALID, "PCI & UUID");
    }
    assert_fails(ucomm_topology_find_gpu(topology, "4294967296", &gpu), UCOMM_E_NOT_FOUND, "4294967296 & 3");
    assert_fails(ucomm_topology_find_gpu(topology, "GPU-aaaa", &gpu), UCOMM_E_INVALID, "2 GPUs");
    assert_fails(ucomm_topology_find_gpu(topology, NULL, &gpu), UCOMM_E_INVALID, "name & NULL");
    assert_fails(ucomm_topology_find_gpu(NULL, "0", &gpu), UCOMM_E_INVALID, "topology & NULL");
    assert_ok(ucomm_topology_destroy(topology));
}

static int load_text(const char *text, ucomm_topology **topology)
{
    int file = memfd_create("topology", 0);
    dprintf(file, "%s", text);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    int status = ucomm_topology_load(path, topology);
    close(file);
    return status;
}

// hwloc's own habit is to fall back on this machine.
static void a_missing_or_malformed_file_is_named(const setup *given)
{
    (void)given;
    ucomm_topology *topology;
    assert_fails(ucomm_topology_load(MACHINES "missing.xml", &topology), UCOMM_E_NOT_FOUND, "missing.xml");
    assert_null(topology);
    assert_fails(ucomm_topology_load("", &topology), UCOMM_E_NOT_FOUND, "No such file");
    assert_fails(ucomm_topology_load(MACHINES, &topology), UCOMM_E_INVALID, "Is a directory");
    static const char *const cases[][2] = {
        {"", "empty"},
        {"Machine (64GB total)\n", "XML"},
        {"<system version=\"1\"><cpu numaid=\"0\"/></system>", "NCCL topology"},
        {"\xef\xbb\xbf<?xml version=\"1.0\"?>\n<!-- <topology> -->\n<system\nversion='1'/>", "NCCL topology & lstopo"},
        {"<!-- an A100 node -->\r\n<system version=\"1\">", "NCCL topology"},
        {"<graphs version=\"1\"></graphs>", "NCCL graph"},
        {"<systems version=\"1\"></systems>", "XML"},
        {"<topology version=\"2.0\"><object type=\"Machine\"", "XML"},
        {"<topology version=\"2.0\"></topology>", "XML"},
        {"<topology version=\"9.0\"><object type=\"Machine\"/></topology>", "--export-xml-flags v2"},
        {"<topology version=\"2.0\">\r\n<object type=\"Machine\" cpuset=\"0x1\"/></topology>",
         "complete_cpuset & line 2"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_fails(load_text(cases[i][0], &topology), UCOMM_E_INVALID, cases[i][1]);
        assert_contains(ucomm_last_error(), "/proc/self/fd/");
    }
    assert_fails(ucomm_topology_load("/proc/self/exe", &topology), UCOMM_E_INVALID, "UTF-8");
}

// Loads no-gpu.xml with every `old` replaced.
static int load_edited(const char *old, const char *replacement, ucomm_topology **topology)
{
    char original[4096] = "";
    char edited[8192] = "";
    FILE *file = fopen(MACHINES "no-gpu.xml", "r");
    assert_between(fread(original, 1, sizeof original, file), 1, sizeof original - 1);
    fclose(file);
    assert_contains(original, old);
    const char *rest = original;
    FILE *out = fmemopen(edited, sizeof edited, "w");
    for (const char *found; (found = strstr(rest, old)) != NULL; rest = found + strlen(old)) {
        fprintf(out, "%.*s%s", (int)(found - rest), rest, replacement);
    }
    fputs(rest, out);
    fclose(out);
    return load_text(edited, topology);
}

// Left to itself, one or the other of hwloc's parsers would refuse each of these, or lose the adapter without a word.
static void a_file_may_be_edited_by_hand(const setup *given)
{
    (void)given;
    static const char *const edits[][2] = {
        {"\n", "\r\n"},
        {"\n", ""},
        {"\"", "'"},
        {"name=\"mlx5_0\"", "name='mlx5_0'"},
        {"=", " = "},
        {"/>", "\n/>"},
        {"<?xml", "\xef\xbb\xbf<?xml"},
        {"<?xml", "\n<?xml"},
        {"<topology", "<!-- node 7 -->\n<topology"},
        {"<object type=\"PCIDev\"", "<!-- <object cpuset=\"1\"/> -->\n<object type=\"PCIDev\""},
        {"name=\"mlx5_0\"", "subtype='\"a\" > b&apos;s &amp; c' name=\"mlx5_0\""},
    };
    for (size_t i = 0; i < COUNT(edits); i++) {
        ucomm_topology *topology;
        assert_ok(load_edited(edits[i][0], edits[i][1], &topology));
        assert_non_null(ucomm_topology_adapter(topology, 1));
        assert_string_equal(ucomm_topology_adapter(topology, 0)->name, "mlx5_0:1");
        assert_string_equal(ucomm_topology_adapter(topology, 0)->pci_address, "0000:00:04.0");
        assert_ok(ucomm_topology_destroy(topology));
    }
}

static void a_slip_of_the_hand_is_named_with_its_line(const setup *given)
{
    (void)given;
    static const char *const slips[][3] = {
        {"\"Machine\"", "\u201cMachine\u201d", "line 3 & attribute"},
        {"\"Machine\"", "Machine", "line 3 & attribute"},
        {"\"Machine\"", "\"R&D\"", "line 3 & entity"},
        {"\"2.0\">", "\"2.0>", "line 3 & quote"},
        {"<object type=\"Package\"", "socket 0 <object type=\"Package\"", "line 4 & tag"},
        {"<object type=\"Package\"", "<!-- <object type=\"Package\"", "line 4 & tag"},
        {"</topology>", "", "end & file & soon"},
        {"</topology>", "</topology><topology/>", "after & end"},
    };
    for (size_t i = 0; i < COUNT(slips); i++) {
        ucomm_topology *topology;
        assert_fails(load_edited(slips[i][0], slips[i][1], &topology), UCOMM_E_INVALID, slips[i][2]);
    }
}

// lstopo writes these for a machine with several NUMA nodes.
static void an_element_may_hold_text(const setup *given)
{
    (void)given;
    ucomm_topology *topology;
    assert_ok(load_edited("</topology>",
                          "<distances2 type=\"PU\" nbobjs=\"2\" kind=\"5\" indexing=\"os\">\n"
                          "<indexes length=\"4\">0 1 </indexes>\n"
                          "<u64values length=\"12\">10 20 20 10 </u64values>\n"
                          "</distances2></topology>",
                          &topology));
    assert_string_equal(ucomm_topology_adapter(topology, 0)->name, "mlx5_0:1");
    assert_ok(ucomm_topology_destroy(topology));
}

int main(int argc, char **argv)
{
    unsetenv("CUDA_VISIBLE_DEVICES");
    const test_case tests[] = {
        TEST(the_inner_switch_beats_the_outer, ONCE),
        TEST(each_socket_and_node_has_its_own, ONCE),
        TEST(domains_tell_equal_bus_numbers_apart, ONCE),
        TEST(gpus_that_tie_take_turns_even_when_each_is_seen_alone, ONCE),
        TEST(a_gpu_with_a_choice_leaves_the_adapter_that_another_needs, ONCE),
        TEST(only_an_active_port_is_offered, ONCE),
        TEST(without_an_adapter_there_are_still_cpus, ONCE),
        TEST(without_a_gpu_there_are_still_adapters, ONCE),
        TEST(cuda_visible_devices_picks_and_orders, ONCE),
        TEST(a_hidden_gpu_has_an_address_and_no_index, ONCE),
        TEST(a_gpu_is_named_as_people_and_tools_spell_it, ONCE),
        TEST(a_missing_or_malformed_file_is_named, ONCE),
        TEST(a_file_may_be_edited_by_hand, ONCE),
        TEST(a_slip_of_the_hand_is_named_with_its_line, ONCE),
        TEST(an_element_may_hold_text, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
