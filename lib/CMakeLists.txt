file(GLOB sources CONFIGURE_DEPENDS */*.c)
if(UCOMM_HAVE_CUDA)
    list(FILTER sources EXCLUDE REGEX "/cuda/[a-z_]*absent[.]c$")
else()
    file(GLOB with_cuda cuda/*.c)
    list(FILTER with_cuda EXCLUDE REGEX "absent[.]c$")
    list(REMOVE_ITEM sources ${with_cuda})
endif()
if(UCOMM_HAVE_HWLOC)
    list(FILTER sources EXCLUDE REGEX "/topology/hardware_absent[.]c$")
else()
    list(FILTER sources EXCLUDE REGEX "/topology/hardware[.]c$")
endif()
if(UCOMM_HAVE_NCCL)
    list(FILTER sources EXCLUDE REGEX "/group/nccl_absent[.]c$")
    set_source_files_properties(group/nccl.c group/nccl_calls.c PROPERTIES COMPILE_OPTIONS "-isystem${NCCL_INCLUDE_DIR}")
else()
    list(FILTER sources EXCLUDE REGEX "/group/nccl(_calls)?[.]c$")
endif()
if(UCOMM_HAVE_PMIX)
    list(FILTER sources EXCLUDE REGEX "/group/launcher_absent[.]c$")
    list(TRANSFORM PMIX_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE pmix_options)
    set_source_files_properties(group/launcher.c PROPERTIES COMPILE_OPTIONS "${pmix_options}")
else()
    list(FILTER sources EXCLUDE REGEX "/group/launcher[.]c$")
endif()

# Without these the reductions are not vectorised. Neither changes a result, or needs a library.
# Under a sanitizer they are not vectorised either, and clang would warn of that.
set_source_files_properties(group/arithmetic.c PROPERTIES
    COMPILE_OPTIONS "-fopenmp-simd;-fno-trapping-math;$<$<C_COMPILER_ID:Clang>:-Wno-pass-failed>")

# An object library, so that the tests of internal parts can link the very code that is shipped.
add_library(ucomm_objects OBJECT ${sources})
set_target_properties(ucomm_objects PROPERTIES POSITION_INDEPENDENT_CODE ON)
set_target_properties(ucomm_objects PROPERTIES C_EXTENSIONS ON) # the headers of UCX 1.22 use `asm`
target_include_directories(ucomm_objects PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(ucomm_objects PUBLIC _GNU_SOURCE)
foreach(feature CUDA HWLOC NVTX)
    target_compile_definitions(ucomm_objects PRIVATE UCOMM_HAVE_${feature}=$<BOOL:${UCOMM_HAVE_${feature}}>)
endforeach()
target_compile_options(ucomm_objects PRIVATE -fno-semantic-interposition -fno-plt)
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
    # A small message crosses five layers, and the calls between them would cost a fifth of its latency.
    target_compile_options(ucomm_objects PRIVATE -flto=auto)
    target_link_options(ucomm_objects INTERFACE -flto=auto)
endif()
target_link_libraries(ucomm_objects PUBLIC PkgConfig::UCX Libev::Libev Threads::Threads ${CMAKE_DL_LIBS})
if(UCOMM_HAVE_CUDA)
    target_include_directories(ucomm_objects SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
endif()
if(UCOMM_HAVE_HWLOC)
    target_link_libraries(ucomm_objects PUBLIC PkgConfig::HWLOC)
endif()

add_library(ucomm SHARED)
add_library(ucomm::ucomm ALIAS ucomm)
target_link_libraries(ucomm PRIVATE ucomm_objects)
target_include_directories(ucomm PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)

# It is never unloaded: UCX keeps our log handler, and a resolver thread may outlive its worker.
set(version_script ${CMAKE_CURRENT_SOURCE_DIR}/libucomm.map)
target_link_options(ucomm PRIVATE LINKER:--version-script=${version_script} LINKER:-z,nodelete)

# libev exports functions under libevent's names, and PMIx and Open MPI crash if they get those. As an "auxiliary",
# libevent is searched before us and our libev wherever it is installed, and is not missed elsewhere.
target_link_options(ucomm PRIVATE LINKER:--auxiliary=libevent_core-2.1.so.7)

set_target_properties(ucomm PROPERTIES
    VERSION ${PROJECT_VERSION}
    SOVERSION 0
    LINK_DEPENDS ${version_script}
    INSTALL_RPATH_USE_LINK_PATH ON) # finds a UCX that is outside the system's folders
