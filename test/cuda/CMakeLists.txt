if(NOT UCOMM_HAVE_CUDA)
    ucomm_register_test(cuda COMMAND sh -c "echo 'SKIPPED: cuda: this build has no CUDA support (see UCOMM_CUDA)' && exit 77")
    return()
endif()

add_subdirectory(double)
