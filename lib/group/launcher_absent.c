/* Stands in for launcher.c where PMIx's header was not found. */
#include "group/launcher.h"

int launcher_load(void)
{
    return FAIL_CALL(UCOMM_E_UNSUPPORTED, "this libucomm was built without PMIx (see UCOMM_PMIX)");
}

void launcher_exchange(struct errand *errand)
{
    failure_record(&CONTAINER_OF(errand, struct launcher_errand, errand)->failure, launcher_load(), "there is no PMIx");
}
