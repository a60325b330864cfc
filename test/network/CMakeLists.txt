add_library(test-hosts STATIC hosts.c)
target_compile_definitions(test-hosts PRIVATE _GNU_SOURCE)

add_library(test-nodes STATIC node.c)
target_link_libraries(test-nodes PUBLIC test-support test-hosts)

foreach(name addresses containers firewalls meetings partitions retrying unix_sockets worker_address)
    ucomm_add_test(${name} LIBRARIES test-nodes test-mock-resolver)
endforeach()
ucomm_label_waiting(network/firewalls network/partitions)
