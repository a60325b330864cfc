/* Takes the place of hardware.c in a build without hwloc. */
#include "topology/machine.h"

int hardware_read(ucomm_topology *topology, const char *xml_path, struct failure *failure)
{
    (void)topology;
    (void)xml_path;
    return FAIL(failure, UCOMM_E_UNSUPPORTED, "there is no topology: libucomm was built without hwloc");
}
