add_executable(chaos
    main.c board.c
    processes.c faults.c audit.c audit_traffic.c
    peer.c connection.c dial.c operation.c actions.c ambush.c memory.c
    sends.c receives.c claims.c requests.c handlers.c bytes.c regions.c accesses.c atomics.c flushes.c posts.c
    payload.c landing.c allocators.c layout.c buffer.c device.c)
target_link_libraries(chaos PRIVATE test-support test-hosts $<TARGET_NAME_IF_EXISTS:cuda_double>)
target_compile_definitions(chaos PRIVATE HAS_DEVICE=$<TARGET_EXISTS:cuda_double>)

# The arguments are the seed, seconds, kills, stops and partitions. soak.sh is the long run.
ucomm_register_test(chaos/one_host COMMAND chaos 1 4 40 8 0)
ucomm_register_test(chaos/partitions COMMAND chaos 2 6 60 12 2)
