# Finds UCX, libev and, as UCOMM_CUDA asks, the CUDA toolkit. Sets UCOMM_HAVE_CUDA.

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(UCX REQUIRED IMPORTED_TARGET ucx>=1.13)
find_package(Libev REQUIRED)

string(TOUPPER "${UCOMM_CUDA}" cuda_choice)
set(UCOMM_HAVE_CUDA OFF)
if(cuda_choice STREQUAL "AUTO")
    find_package(CUDAToolkit QUIET)
    set(UCOMM_HAVE_CUDA ${CUDAToolkit_FOUND})
elseif(cuda_choice MATCHES "^(ON|YES|TRUE|1)$")
    find_package(CUDAToolkit REQUIRED)
    set(UCOMM_HAVE_CUDA ON)
elseif(NOT cuda_choice MATCHES "^(OFF|NO|FALSE|0)$")
    message(FATAL_ERROR "UCOMM_CUDA is \"${UCOMM_CUDA}\"; it must be AUTO, ON or OFF")
endif()

if(UCOMM_HAVE_CUDA)
    message(STATUS "CUDA buffers: yes, with the headers of CUDA ${CUDAToolkit_VERSION}")
else()
    message(STATUS "CUDA buffers: no")
endif()
