add_library(tool_json STATIC common/json.c)
target_include_directories(tool_json PUBLIC .)

add_library(ucomm-perf_objects OBJECT
    perf/client.c perf/drive.c perf/lend.c perf/main.c perf/options.c perf/report.c perf/round_trips.c perf/rounds.c
    perf/server.c perf/session.c perf/stream.c perf/team.c perf/tests.c
    perf/bandwidth.c perf/collectives.c perf/connect.c perf/frames.c perf/latency.c perf/match.c perf/mixed.c
    perf/quiet.c perf/rma.c perf/rpc.c perf/wake.c)
add_library(ucomm-info_objects OBJECT
    info/advice.c info/check.c info/check_listener.c info/check_report.c info/config.c info/loopback_name.c
    info/main.c info/memlock.c info/summary.c info/topology.c info/trial.c)
target_link_libraries(ucomm-info_objects PUBLIC Threads::Threads)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
foreach(tool ucomm-perf ucomm-info)
    target_compile_definitions(${tool}_objects PRIVATE _GNU_SOURCE)
    target_link_libraries(${tool}_objects PUBLIC example_flags tool_json)
    add_executable(${tool})
    target_link_libraries(${tool} PRIVATE ${tool}_objects example_buffer)
    set_property(TARGET ${tool} APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
    install(TARGETS ${tool} COMPONENT tools)
endforeach()

if(CMAKE_C_COMPILER_ID STREQUAL GNU)
    # Otherwise the calls between its own files would be a tenth of the short messages' times that it reports.
    target_compile_options(ucomm-perf_objects PRIVATE -flto=auto -fno-plt)
    target_link_options(ucomm-perf PRIVATE -flto=auto)
endif()

include(ManualPage)
add_manual_page(ucomm-perf "measure the latency and bandwidth of libucomm" ucomm-info)
add_manual_page(ucomm-info "show what libucomm finds on this machine, and try its links" ucomm-perf)

add_subdirectory(bench EXCLUDE_FROM_ALL)
