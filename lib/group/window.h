#include "group/group.h"
static inline void windows_free(ucomm_group *group) { (void)group; }
