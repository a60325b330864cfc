add_library(chaos-objects OBJECT
    main.c board.c
    processes.c surroundings.c faults.c audit.c audit_traffic.c
    peer.c connection.c dial.c operation.c actions.c ambush.c traps.c ring_traps.c handshake_traps.c usage.c memory.c
    rdma.c
    sends.c receives.c claims.c leases.c requests.c handlers.c bytes.c regions.c accesses.c atomics.c flushes.c
    posts.c payload.c landing.c allocators.c layout.c buffer.c)
target_link_libraries(chaos-objects PUBLIC test-support test-hosts)
target_include_directories(chaos-objects PRIVATE ${PROJECT_SOURCE_DIR}/lib)
target_compile_definitions(chaos-objects PUBLIC HAS_DEVICE=$<TARGET_EXISTS:cuda_double>)

add_executable(chaos device.c)
target_link_libraries(chaos PRIVATE chaos-objects $<TARGET_NAME_IF_EXISTS:cuda_double>)

# The arguments are the seed, seconds, kills, stops and partitions. soak.sh is the long run.
ucomm_register_test(chaos/one_host COMMAND chaos 1 4 40 12 0)
ucomm_register_test(chaos/partitions COMMAND chaos 2 6 60 12 2)

if(UCOMM_HAVE_CUDA)
    add_executable(chaos-gpu device.c)
    target_compile_definitions(chaos-gpu PRIVATE ON_REAL_GPUS)
    target_link_libraries(chaos-gpu PRIVATE chaos-objects CUDA::cudart_static)
    # A peer needs a new context after each kill, which can take seconds.
    ucomm_register_gpu_test(chaos/one_host-gpu DEPENDS chaos-gpu COMMAND $<TARGET_FILE:chaos-gpu> 3 10 8 8 0)
endif()
