add_library(lend-fixtures STATIC lending.c)
target_link_libraries(lend-fixtures PUBLIC test-support)

foreach(name IN ITEMS lifetimes limits waiting)
    ucomm_add_test(${name} LIBRARIES lend-fixtures)
endforeach()
ucomm_add_test(messages LIBRARIES lend-fixtures group-fixtures)
ucomm_add_test(allocation_failures SOURCES lending.c LIBRARIES ucomm_failing)
