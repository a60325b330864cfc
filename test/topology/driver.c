// On this machine the CUDA driver numbers the GPUs. Here it is the test double, with devices on the buses e0 and e1.
#include "cuda_double.h"
#include "support/support.h"

static void the_driver_numbers_the_gpus_and_gets_no_context(const setup *given)
{
    (void)given;
    setenv("HWLOC_XMLFILE", MACHINES "with-double.xml", 1);
    setenv("HWLOC_THISSYSTEM", "1", 1);
    ucomm_topology *topology;
    assert_ok(ucomm_topology_load(NULL, &topology));
    assert_int_equal(cuda_double_count().contexts, 0);

    const ucomm_gpu *gpu = ucomm_topology_gpu(topology, 0);
    assert_string_equal(gpu->pci_address, "0000:e0:00.0");
    assert_string_equal(gpu->name, "Test double 0");
    assert_string_equal(gpu->uuid, "GPU-54657374-2064-6f75-626c-652030000000");
    assert_string_equal(gpu->cpus, "1");
    assert_string_equal(gpu->adapters[0]->name, "unplugged1");
    assert_string_equal(gpu->net_devices, "lo");

    const ucomm_gpu *unknown_to_hwloc = ucomm_topology_gpu(topology, 1);
    assert_string_equal(unknown_to_hwloc->pci_address, "0000:e1:00.0");
    assert_string_equal(unknown_to_hwloc->cpus, "0-1");
    assert_int_equal(unknown_to_hwloc->numa_node, -1);
    assert_int_equal(unknown_to_hwloc->distances[0], UCOMM_DISTANCE_MACHINE);

    const ucomm_gpu *unknown_to_cuda;
    assert_ok(ucomm_topology_find_gpu(topology, "10:00.0", &unknown_to_cuda));
    assert_int_equal(unknown_to_cuda->index, -1);
    assert_null(ucomm_topology_gpu(topology, 2));
    assert_ok(ucomm_topology_destroy(topology));
}

static void the_real_machine_has_the_drivers_gpus(const setup *given)
{
    (void)given;
    ucomm_topology *topology;
    assert_ok(ucomm_topology_load(NULL, &topology));
    assert_string_equal(ucomm_topology_gpu(topology, 1)->name, "Test double 1");
    assert_ok(ucomm_bind_thread(ucomm_topology_gpu(topology, 1)->cpus));
    assert_ok(ucomm_topology_destroy(topology));
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(the_driver_numbers_the_gpus_and_gets_no_context, ONCE),
        TEST(the_real_machine_has_the_drivers_gpus, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
