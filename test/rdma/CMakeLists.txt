# CTest does not run this: it needs an RDMA device, and run.sh gives it an emulated one.
add_executable(rdma-link link.c messages.c remote_access.c switches.c fixture.c late_arming.c rendezvous_count.c)
target_link_libraries(rdma-link PRIVATE rma-fixtures PkgConfig::UCX ${CMAKE_DL_LIBS})
