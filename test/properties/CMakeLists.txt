ucomm_add_test(any_way)
ucomm_add_test(byte_stream)
ucomm_add_test(model)
ucomm_add_test(deadline_order)

# The shipped code, linked again with its allocations diverted. It comes before libucomm, so the test calls it instead.
add_library(ucomm_failing SHARED failing_allocator.c)
target_link_libraries(ucomm_failing PRIVATE ucomm_objects)
foreach(function malloc calloc realloc memalign open_memstream getifaddrs)
    target_link_options(ucomm_failing PRIVATE LINKER:--wrap=${function})
endforeach()
ucomm_add_test(allocation_failures LIBRARIES ucomm_failing)
ucomm_add_test(message_allocation_failures LIBRARIES ucomm_failing)
ucomm_add_test(region_allocation_failures LIBRARIES ucomm_failing)
