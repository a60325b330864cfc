if(NOT UCOMM_HAVE_CUDA)
    ucomm_register_test(cuda COMMAND sh -c "echo 'SKIPPED: cuda: this build has no CUDA support (see UCOMM_CUDA)' && exit 77")
    return()
endif()

add_subdirectory(double)

# These call the CUDA runtime without linking one: each program brings either the double or the real thing.
add_library(cuda-fixtures STATIC buffer.c round_trip.c)
target_include_directories(cuda-fixtures SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(cuda-fixtures PUBLIC test-support)

# By default a newer UCX pauses 50 ms for each function that it hooks, in each of the many processes that these start.
set(quick_start UCX_MEM_BISTRO_GRACE_DURATION=0)

ucomm_add_test(strictness LIBRARIES cuda-fixtures cuda_double)
ucomm_add_test(transfers LIBRARIES cuda-fixtures cuda_double ENVIRONMENT ${quick_start})
ucomm_add_test(staging SOURCES midway.c LIBRARIES cuda-fixtures cuda_double ENVIRONMENT ${quick_start})
ucomm_add_test(direct SOURCES midway.c LIBRARIES cuda-fixtures cuda_double PkgConfig::UCX ENVIRONMENT ${quick_start})

add_executable(cuda-transfers-gpu transfers.c)
target_link_libraries(cuda-transfers-gpu PRIVATE cuda-fixtures CUDA::cudart_static)
ucomm_register_test(cuda/transfers-gpu TIMEOUT 600 COMMAND cuda-transfers-gpu)
