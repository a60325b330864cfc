foreach(name IN ITEMS
        back_pressure callbacks cancel close_races crowding descriptors listening loss mid_packet
        mid_transfer wake_ups)
    ucomm_add_test(${name})
endforeach()
# mallinfo2 counts the freed chunks in glibc's thread cache as in use, and that cache fills as slowly as a leak grows.
ucomm_add_test(footprint ENVIRONMENT GLIBC_TUNABLES=glibc.malloc.tcache_count=0)
foreach(name IN ITEMS close deadlines heartbeat late_loop limits)
    ucomm_add_test(${name} LIBRARIES ucomm_clocked)
endforeach()
ucomm_add_test(names LIBRARIES test-mock-resolver)
ucomm_add_test(fork LIBRARIES PkgConfig::UCX)
ucomm_add_test(strangers LIBRARIES PkgConfig::UCX)
