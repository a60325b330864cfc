# CTest does not run this: it needs an RDMA device, and run.sh gives it an emulated one.
add_executable(rdma-link link.c)
target_link_libraries(rdma-link PRIVATE test-support)
