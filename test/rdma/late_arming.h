#ifndef TEST_RDMA_LATE_ARMING_H
#define TEST_RDMA_LATE_ARMING_H

// While this environment variable is set, ucp_worker_arm() starts late, in this process and its children. A completion
// then often lands between the library's last poll and the arming, where verbs does not signal it.
#define LATE_ARMING_VARIABLE "UCOMM_TEST_LATE_ARMING"

#endif
