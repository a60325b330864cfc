add_library(ucomm-perf_objects OBJECT
    perf/client.c perf/main.c perf/options.c perf/report.c perf/server.c perf/session.c perf/stream.c perf/tests.c
    perf/bandwidth.c perf/frames.c perf/latency.c perf/match.c perf/rpc.c)
target_compile_definitions(ucomm-perf_objects PRIVATE _GNU_SOURCE)
target_link_libraries(ucomm-perf_objects PUBLIC example_flags)

add_executable(ucomm-perf)
target_link_libraries(ucomm-perf PRIVATE ucomm-perf_objects example_buffer)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_property(TARGET ucomm-perf APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
install(TARGETS ucomm-perf)
