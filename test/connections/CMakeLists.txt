add_library(test-siblings OBJECT siblings.c)
target_link_libraries(test-siblings PUBLIC test-support)

foreach(name IN ITEMS reuse reuse_endings reuse_joining)
    ucomm_add_test(${name} LIBRARIES test-siblings)
endforeach()
ucomm_add_test(worker_addresses LIBRARIES test-mock-resolver)
ucomm_add_test(admission LIBRARIES ucomm_clocked)
ucomm_add_test(drain)
