# Makes the target ucomm, as a static library, from ucomm_objects.

# The objects become one, in which only the public names are global, so that no other can clash with a user's. GCC's
# link-time optimisation is finished here, since its bytecode would tie users to this very compiler.
set(merged ${CMAKE_CURRENT_BINARY_DIR}/ucomm.o)
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
    set(finish_optimising -flto=auto -flinker-output=nolto-rel)
endif()
add_custom_command(OUTPUT ${merged}
    COMMAND ${CMAKE_C_COMPILER} -r -nostdlib ${finish_optimising} $<TARGET_OBJECTS:ucomm_objects> -o ${merged}
    COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=!*.* --keep-global-symbol=ucomm_* ${merged}
    DEPENDS ucomm_objects $<TARGET_OBJECTS:ucomm_objects>
    COMMAND_EXPAND_LISTS VERBATIM)
add_library(ucomm STATIC ${merged})
set_target_properties(ucomm PROPERTIES LINKER_LANGUAGE C)

# Files and flags, not targets, which an installed copy would have to find again. libucomm.pc gets the same.
target_link_libraries(ucomm INTERFACE ${UCX_LINK_LIBRARIES})

# libev exports functions under libevent's names, and PMIx and Open MPI crash if they get those. So libevent goes first,
# though nothing here calls it.
find_library(Libevent_LIBRARY event_core)
mark_as_advanced(Libevent_LIBRARY)
if(Libevent_LIBRARY)
    target_link_libraries(ucomm INTERFACE -Wl,--push-state,--no-as-needed,${Libevent_LIBRARY},--pop-state)
endif()
target_link_libraries(ucomm INTERFACE ${Libev_LIBRARY} -pthread -lm -l${CMAKE_DL_LIBS})
if(UCOMM_HAVE_HWLOC)
    target_link_libraries(ucomm INTERFACE ${HWLOC_LINK_LIBRARIES})
endif()
if(UCOMM_HAVE_TLS)
    target_link_libraries(ucomm INTERFACE ${OPENSSL_LINK_LIBRARIES})
endif()
