# CPack's source archive, and the Debian packages. `./dev package` configures a build that suits them.

set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_PACKAGE_FILE_NAME libucomm-${PROJECT_VERSION})
set(CPACK_VERBATIM_VARIABLES ON)
foreach(dir SOURCE BINARY)
    string(REGEX REPLACE "[][.*+?^$()|\\]" "\\\\\\0" ${dir}_pattern "${PROJECT_${dir}_DIR}")
endforeach()
set(CPACK_SOURCE_IGNORE_FILES "^${SOURCE_pattern}/(\\.git(/|$)|build)" "^${BINARY_pattern}/")

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "Unknown" CACHE STRING "The Maintainer field of the Debian packages: Name <address>")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_ENABLE_COMPONENT_DEPENDS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${PROJECT_BINARY_DIR}/lib)

set(CPACK_DEBIAN_RUNTIME_PACKAGE_NAME libucomm0)
set(CPACK_DEBIAN_RUNTIME_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/triggers CONTENT "activate-noawait ldconfig\n")
set(CPACK_DEBIAN_RUNTIME_PACKAGE_CONTROL_EXTRA ${PROJECT_BINARY_DIR}/triggers)
if(UCOMM_HAVE_PMIX)
    set(CPACK_DEBIAN_RUNTIME_PACKAGE_SUGGESTS libpmix2)
endif()

set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_NAME libucomm-dev)
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_DEPENDS "libc6-dev | libc-dev")

set(CPACK_DEBIAN_TOOLS_PACKAGE_NAME ucomm-tools)
set(CPACK_DEBIAN_TOOLS_PACKAGE_SECTION net)

include(CPack)
cpack_add_component(runtime DESCRIPTION "The shared library.")
cpack_add_component(development DESCRIPTION "The headers, and the files for pkg-config and CMake." DEPENDS runtime)
cpack_add_component(tools DESCRIPTION "ucomm-perf measures speed, and ucomm-info checks a machine." DEPENDS runtime)
