add_library(test-support STATIC
    buffer_list.c check.c crowd.c folder.c inspection.c ledger.c log_book.c loop.c messages.c outcome.c pair.c pattern.c
    process.c resources.c runner.c scratch.c settings.c sockets.c stepped.c timing.c)
target_include_directories(test-support PUBLIC ${PROJECT_SOURCE_DIR}/test)
target_compile_definitions(test-support PUBLIC _GNU_SOURCE)
target_link_libraries(test-support PUBLIC ucomm::ucomm Libev::Libev PkgConfig::CMOCKA Threads::Threads)

add_library(test-mock-resolver OBJECT mock_resolver.c)
target_link_libraries(test-mock-resolver PUBLIC test-support ${CMAKE_DL_LIBS})

# The shipped code, linked again with its clock diverted. It comes before libucomm, so the test calls it instead.
add_library(ucomm_clocked SHARED mock_clock.c)
target_link_libraries(ucomm_clocked PRIVATE ucomm_objects)
foreach(function clock_gettime timerfd_settime close)
    target_link_options(ucomm_clocked PRIVATE LINKER:--wrap=${function})
endforeach()
