# Installs the library, its headers, and the files through which pkg-config and find_package find them.

include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/ucomm)
install(TARGETS ucomm EXPORT ucomm
    LIBRARY COMPONENT runtime NAMELINK_COMPONENT development
    ARCHIVE COMPONENT development
    INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ TYPE INCLUDE COMPONENT development)
install(EXPORT ucomm NAMESPACE ucomm:: FILE ucommConfig.cmake DESTINATION ${package_dir} COMPONENT development)
write_basic_package_version_file(ucommConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/ucommConfigVersion.cmake DESTINATION ${package_dir} COMPONENT development)

# The paths are relative to the .pc file, so that `cmake --install --prefix` and a moved tree both work.
file(RELATIVE_PATH pc_to_includedir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(pc_private_libraries "")
if(UCOMM_STATIC)
    get_target_property(pc_private_libraries ucomm INTERFACE_LINK_LIBRARIES)
    list(JOIN pc_private_libraries " " pc_private_libraries)
endif()
configure_file(libucomm.pc.in libucomm.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/libucomm.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT development)
