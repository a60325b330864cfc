add_library(test-support STATIC
    buffer_list.c check.c crowd.c inspection.c ledger.c log_book.c loop.c messages.c outcome.c pair.c pattern.c
    process.c resources.c runner.c scratch.c settings.c sockets.c stepped.c)
target_include_directories(test-support PUBLIC ${PROJECT_SOURCE_DIR}/test)
target_compile_definitions(test-support PUBLIC _GNU_SOURCE)
target_link_libraries(test-support PUBLIC ucomm::ucomm Libev::Libev PkgConfig::CMOCKA Threads::Threads)

add_library(test-mock-resolver OBJECT mock_resolver.c)
target_link_libraries(test-mock-resolver PUBLIC test-support ${CMAKE_DL_LIBS})
