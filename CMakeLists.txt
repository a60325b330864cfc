cmake_minimum_required(VERSION 3.21)

file(STRINGS include/ucomm/library.h version_lines REGEX "^#define UCOMM_VERSION_")
string(REGEX MATCHALL "[0-9]+" version_parts "${version_lines}")
list(JOIN version_parts . version)
project(ucomm VERSION ${version} DESCRIPTION "Moves host and CUDA buffers between processes over UCX" LANGUAGES C)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "The kind of build" FORCE)
endif()

set(UCOMM_CUDA AUTO CACHE STRING "Support CUDA buffers: AUTO (if the toolkit is found), ON or OFF")
set_property(CACHE UCOMM_CUDA PROPERTY STRINGS AUTO ON OFF)
option(UCOMM_WERROR "Treat compiler warnings as errors" OFF)
option(BUILD_TESTING "Build the tests" ON)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(GNUInstallDirs)
include(Dependencies)
include(CompilerSettings)

add_subdirectory(lib)
include(Install)

if(PROJECT_IS_TOP_LEVEL)
    add_subdirectory(examples)
    add_executable(core_distance scripts/core_distance.c)
    target_link_libraries(core_distance PRIVATE Threads::Threads)
    if(BUILD_TESTING)
        enable_testing()
        add_subdirectory(test)
    endif()
endif()
