enable_language(CXX)
set(CMAKE_CXX_STANDARD 11)
set(CMAKE_CXX_EXTENSIONS OFF)

add_library(example_flags STATIC
    common/command_line.c common/flags.c common/ranks.c common/two_sides.c common/typed.c)
target_include_directories(example_flags PUBLIC .)
target_link_libraries(example_flags PUBLIC ucomm::ucomm)

# The static CUDA runtime lets these programs start on a host with no driver.
add_library(example_buffer STATIC common/buffer.c)
target_link_libraries(example_buffer PRIVATE ucomm::ucomm)
if(UCOMM_HAVE_CUDA)
    target_compile_definitions(example_buffer PRIVATE WITH_CUDA_RUNTIME)
    target_link_libraries(example_buffer PRIVATE CUDA::cudart_static)
endif()

# The tests link these objects again, with another CUDA runtime or a faulty send.
foreach(program echo_server echo_client table_server table_client store_server store_client kv_decode kv_prefill)
    add_library(${program}_objects OBJECT ${program}.c)
    target_link_libraries(${program}_objects PUBLIC example_flags)
    add_executable(${program})
    target_link_libraries(${program} PRIVATE ${program}_objects example_buffer)
endforeach()
target_link_libraries(store_server_objects PUBLIC Threads::Threads)

foreach(source blocking.c fan_out.c timeout.c zero_port.c reinit.c libev_loop.c epoll_loop.c from_cpp.cpp)
    cmake_path(GET source STEM program)
    add_executable(${program} ${source})
    target_link_libraries(${program} PRIVATE ucomm::ucomm)
endforeach()
target_link_libraries(libev_loop PRIVATE Libev::Libev)

foreach(program shuffle jacobi)
    add_executable(${program} ${program}.c)
    target_link_libraries(${program} PRIVATE example_flags)
endforeach()

# A library that was built with sanitizers loads only into a program that was too.
string(REGEX MATCHALL "-fsanitize=[^ ]+" sanitizers "${CMAKE_C_FLAGS}")
target_compile_options(from_cpp PRIVATE ${sanitizers})
target_link_options(from_cpp PRIVATE ${sanitizers})
