# add_manual_page(TOOL SUMMARY SEE_ALSO) makes the tool's manual page from its --help, so that the two cannot differ.

add_custom_target(manual_pages ALL)

function(add_manual_page tool summary see_also)
    if(CMAKE_CROSSCOMPILING)
        return()
    endif()
    set(converter ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/manual_page.awk)
    add_custom_command(OUTPUT ${tool}.1
        COMMAND ${tool} --help > ${tool}.help
        COMMAND awk -v tool=${tool} -v summary=${summary} -v see_also=${see_also} -v version=${PROJECT_VERSION}
            -f ${converter} ${tool}.help > ${tool}.1
        DEPENDS ${tool} ${converter}
        VERBATIM)
    add_custom_target(${tool}_manual DEPENDS ${tool}.1)
    add_dependencies(manual_pages ${tool}_manual)
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${tool}.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT tools)
endfunction()
