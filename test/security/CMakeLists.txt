if(NOT UCOMM_HAVE_TLS)
    ucomm_register_test(security/all COMMAND sh -c "echo 'SKIPPED: security: the build has no OpenSSL' && exit 77")
    return()
endif()

add_library(test-secured STATIC certificates.c relay.c sides.c)
target_link_libraries(test-secured PUBLIC test-recorded-peer PRIVATE PkgConfig::OPENSSL)

foreach(name IN ITEMS capture denials groups links openssl settings strangers)
    ucomm_add_test(${name} LIBRARIES test-secured)
endforeach()

# ucomm_repeat_secured(NAME COMMAND...) runs another folder's test with a secret, and with every link permitted.
function(ucomm_repeat_secured name)
    ucomm_register_test(security/${name} COMMAND ${ARGN}
        ENVIRONMENT UCOMM_SECRET=a-secret-for-the-tests-and-nothing-else UCOMM_TRUSTED_FABRIC=true)
endfunction()
ucomm_repeat_secured(chaos chaos 3 4 40 12 1)
ucomm_repeat_secured(echo core-echo */socket*)
ucomm_repeat_secured(exiting surroundings-exiting the_exit_code*/socket)
ucomm_repeat_secured(lending lend-containers)
ucomm_repeat_secured(stragglers group-stragglers)
