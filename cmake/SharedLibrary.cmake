# Makes the target ucomm, as a shared library, from ucomm_objects.

add_library(ucomm SHARED)
target_link_libraries(ucomm PRIVATE ucomm_objects)

# It is never unloaded: UCX keeps our log handler, and a resolver thread may outlive its worker.
set(version_script ${PROJECT_SOURCE_DIR}/lib/libucomm.map)
target_link_options(ucomm PRIVATE LINKER:--version-script=${version_script} LINKER:-z,nodelete)

# libev exports functions under libevent's names, and PMIx and Open MPI crash if they get those. As an "auxiliary",
# libevent is searched before us and our libev wherever it is installed, and is not missed elsewhere.
target_link_options(ucomm PRIVATE LINKER:--auxiliary=libevent_core-2.1.so.7)

set_target_properties(ucomm PROPERTIES
    VERSION ${PROJECT_VERSION}
    SOVERSION 0
    LINK_DEPENDS ${version_script}
    INSTALL_RPATH_USE_LINK_PATH ON) # finds a UCX that is outside the system's folders
