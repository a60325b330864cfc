add_executable(chaos
    main.c board.c
    processes.c faults.c audit.c
    peer.c connection.c operation.c actions.c messages.c buffer.c)
target_link_libraries(chaos PRIVATE test-support test-hosts)

# The arguments are the seed, seconds, kills, stops and partitions. soak.sh is the long run.
ucomm_register_test(chaos/one_host COMMAND chaos 1 4 40 8 0)
ucomm_register_test(chaos/partitions COMMAND chaos 2 6 60 12 2)
