# CTest does not run this: it needs an RDMA device, and run.sh gives it an emulated one.
add_executable(rdma-link link.c messages.c remote_access.c switches.c fixture.c late_arming.c)
target_link_libraries(rdma-link PRIVATE rma-fixtures PkgConfig::UCX ${CMAKE_DL_LIBS})

if(UCOMM_HAVE_CUDA)
    add_executable(rdma-devices devices.c fixture.c switches.c)
    target_link_libraries(rdma-devices PRIVATE cuda-fixtures cuda_double)
    add_dependencies(rdma-link rdma-devices)
endif()
