# A TEST DOUBLE of the CUDA driver: see cuda_double.h. A program that links `cuda_double` has it loaded under the real
# driver's soname, so that is what libucomm and UCX get when they ask for the driver. It is never installed.

add_library(nvml_double SHARED nvml.c)
set_target_properties(nvml_double PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1)

add_library(cuda_double SHARED
    allocation.c block.c calls.c capture.c context.c controls.c copy.c device.c driver.c ipc.c memory.c module.c
    pointer.c queue.c runtime.c stream.c unsupported.c virtual.c)
set_target_properties(cuda_double PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
target_compile_definitions(cuda_double PRIVATE _GNU_SOURCE)
target_include_directories(cuda_double PUBLIC .)
target_include_directories(cuda_double SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(cuda_double PRIVATE nvml_double Threads::Threads)
target_link_options(cuda_double PRIVATE LINKER:--no-as-needed)
# This gives an RPATH in place of a RUNPATH, which a real driver or NCCL on LD_LIBRARY_PATH would override.
target_link_options(cuda_double PUBLIC LINKER:--disable-new-dtags)

# UCX patches the first bytes of the driver's allocation calls, and can move only the plainest function prologue.
set_source_files_properties(memory.c virtual.c PROPERTIES COMPILE_OPTIONS "-O0;-U_FORTIFY_SOURCE;-fcf-protection=none")
