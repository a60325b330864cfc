#include "cell.h"

static size_t number_in(const char *variable)
{
    const char *text = getenv(variable);
    if (text == NULL) {
        fail_at(HERE, "%s is not set: this program runs under scripts/soft-roce", variable);
    }
    return strtoul(text, NULL, 10);
}

size_t cell_adapters(void)
{
    return number_in("ROCE_DEVICES");
}

bool cell_limits_memlock(void)
{
    return number_in("ROCE_MEMLOCK") != 0;
}

void require_several_adapters(void)
{
    if (cell_adapters() < 2) {
        skip_because("it needs several adapters");
    }
}

void require_memlock_limit(void)
{
    if (!cell_limits_memlock()) {
        skip_because("it needs a limit on locked memory");
    }
}

void require_no_memlock_limit(void)
{
    if (cell_limits_memlock()) {
        skip_because("it locks more memory than the limit allows");
    }
}
