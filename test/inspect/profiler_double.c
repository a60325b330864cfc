#include "profiler_double.h"

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>

#define RANGES_MAX 256

static char domain_name[32];
static seen_range ranges[RANGES_MAX];
static size_t count;

const seen_range *profiler_range(size_t index)
{
    return index < count ? &ranges[index] : NULL;
}

size_t profiler_range_count(void)
{
    return count;
}

static nvtxDomainHandle_t create_domain(const char *name)
{
    snprintf(domain_name, sizeof domain_name, "%s", name);
    return (nvtxDomainHandle_t)domain_name;
}

static nvtxRangeId_t start_range(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event)
{
    if (count == RANGES_MAX || event->size != sizeof *event || event->messageType != NVTX_MESSAGE_TYPE_ASCII ||
        event->payloadType != NVTX_PAYLOAD_TYPE_UNSIGNED_INT64) {
        abort();
    }
    seen_range *range = &ranges[count];
    snprintf(range->domain, sizeof range->domain, "%s", (const char *)domain);
    snprintf(range->name, sizeof range->name, "%s", event->message.ascii);
    range->payload = event->payload.ullValue;
    return ++count;
}

static void end_range(nvtxDomainHandle_t domain, nvtxRangeId_t id)
{
    if (domain != (nvtxDomainHandle_t)domain_name || id == 0 || id > count) {
        abort();
    }
    ranges[id - 1].ends++;
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table);

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table)
{
    const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);
    NvtxFunctionTable table;
    unsigned size;
    if (!callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size)) {
        return 0;
    }
    *table[NVTX_CBID_CORE2_DomainCreateA] = (NvtxFunctionPointer)create_domain;
    *table[NVTX_CBID_CORE2_DomainRangeStartEx] = (NvtxFunctionPointer)start_range;
    *table[NVTX_CBID_CORE2_DomainRangeEnd] = (NvtxFunctionPointer)end_range;
    return 1;
}
