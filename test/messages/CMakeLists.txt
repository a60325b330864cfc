foreach(name IN ITEMS
        allocation answers any_endpoint bad_input calls claims closing floods fragments frame_limits frames handlers
        independence long_queues moving probes stream waiting)
    ucomm_add_test(${name})
endforeach()
ucomm_add_test(hand_made_peer LIBRARIES ucomm_failing)
