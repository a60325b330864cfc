foreach(name IN ITEMS
        addresses allocators clients drivers echo huge links log matching option_sizes order short_messages
        unix_addresses worker)
    ucomm_add_test(${name})
endforeach()
foreach(name IN ITEMS hot_waits turns)
    ucomm_add_test(${name} LIBRARIES ucomm_clocked)
endforeach()
ucomm_add_test(bad_input LIBRARIES test-mock-resolver)
ucomm_add_test(lifecycle LIBRARIES PkgConfig::UCX)
target_compile_definitions(core-option_sizes PRIVATE PUBLIC_HEADERS="${PROJECT_SOURCE_DIR}/include/ucomm/*.h")
