# A TEST DOUBLE of NCCL: see nccl_double.h. A program that links it has it loaded under the real soname, so that is what
# libucomm gets when it asks for NCCL. It is never installed.
add_library(nccl_double SHARED calls.c launch.c ../halves.c)
set_target_properties(nccl_double PROPERTIES OUTPUT_NAME nccl SOVERSION 2)
target_compile_definitions(nccl_double PRIVATE _GNU_SOURCE)
target_include_directories(nccl_double PUBLIC .)
target_include_directories(nccl_double SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
target_link_libraries(nccl_double PUBLIC cuda_double m)
target_link_options(nccl_double INTERFACE LINKER:--no-as-needed) # for a program that uses none of its controls
