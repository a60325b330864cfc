add_library(test-threads OBJECT threads.c)
target_link_libraries(test-threads PUBLIC test-support)

# What ThreadSanitizer needs built.
add_custom_target(threads-tests)

foreach(name IN ITEMS posts progress_thread waiter)
    ucomm_add_test(${name} LIBRARIES test-threads)
    add_dependencies(threads-tests threads-${name})
endforeach()
