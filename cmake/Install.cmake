# Installs the library, its headers, and the files through which pkg-config and find_package find them.

include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/ucomm)
install(TARGETS ucomm EXPORT ucomm INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT ucomm NAMESPACE ucomm:: FILE ucommConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(ucommConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/ucommConfigVersion.cmake DESTINATION ${package_dir})

# The paths are relative to the .pc file, so that `cmake --install --prefix` and a moved tree both work.
file(RELATIVE_PATH pc_to_includedir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(libucomm.pc.in libucomm.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/libucomm.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
