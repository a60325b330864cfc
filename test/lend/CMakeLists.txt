add_library(lend-fixtures STATIC lending.c)
target_link_libraries(lend-fixtures PUBLIC test-support)

foreach(name IN ITEMS messages)
    ucomm_add_test(${name} LIBRARIES lend-fixtures)
endforeach()
