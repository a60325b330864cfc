// An adapter with the transport srd is Amazon's EFA, which cannot wake the loop. Here UCX's report pretends to have
// one.
#include "cases.h"
#include "node.h"
#include "verbs_usage.h"

#include <dlfcn.h>
#include <ucp/api/ucp.h>

// How the names of those adapters start, in this process and its children.
#define EFA_VARIABLE "UCOMM_TEST_EFA"

// A resource's line is such as "#  resource 1  :  md 1  dev 1  flags -- ud_verbs/rxe0:1".
static void add_srd_beside_ud(const char *line, const char *prefix, FILE *stream)
{
    const char *flags = strstr(line, "flags ");
    const char *ud = flags != NULL ? strstr(flags, " ud_verbs/") : NULL;
    const char *adapter = ud != NULL ? ud + strlen(" ud_verbs/") : "";
    if (ud != NULL && strncmp(adapter, prefix, strlen(prefix)) == 0) {
        fprintf(stream, "%.*sflags -- srd/%s\n", (int)(flags - line), line, adapter);
    }
}

void ucp_context_print_info(ucp_context_h context, FILE *stream)
{
    __typeof__(ucp_context_print_info) *real;
    *(void **)&real = dlsym(RTLD_NEXT, "ucp_context_print_info");
    const char *prefix = getenv(EFA_VARIABLE);
    char *text = NULL;
    size_t size = 0;
    FILE *captured = prefix != NULL ? open_memstream(&text, &size) : NULL;
    if (captured == NULL) {
        real(context, stream);
        return;
    }
    real(context, captured);
    fclose(captured);
    for (char *rest = text; rest != NULL;) {
        const char *line = strsep(&rest, "\n");
        fprintf(stream, "%s\n", line);
        add_srd_beside_ud(line, prefix, stream);
    }
    free(text);
}

void srd_on_every_adapter_gives_tcp(const setup *given)
{
    (void)given;
    member hub;
    node n;
    setenv(EFA_VARIABLE, "rxe", 1);
    member_open(&hub, &patient_links);
    node_start(&n, &hub);
    ucomm_endpoint *endpoint = node_connect(&n, &hub);
    assert_fell_back(endpoint, "srd");
    assert_echoes(&hub, endpoint);
    assert_fell_back(member_connect(&hub, n.address), "srd");
    assert_int_equal(verbs_usage_now().queue_pairs, 0);

    member_drop(&hub, endpoint, 0);
    assert_int_equal(worker_fallbacks(&hub), 2); // Closed endpoints still count.
    node_finish(&n, &hub);
    member_close(&hub);
}

void srd_on_one_adapter_leaves_the_others_in_use(const setup *given)
{
    (void)given;
    require_several_adapters();
    member hub;
    node n;
    setenv(EFA_VARIABLE, "rxe0:", 1);
    member_open(&hub, &patient_links);
    node_start(&n, &hub);
    ucomm_endpoint *endpoint = node_connect(&n, &hub);
    assert_healthy(&hub, endpoint);
    assert_null(strstr(ucomm_endpoint_transports(endpoint), "rxe0:"));
    assert_between(verbs_usage_now().adapters, 1, cell_adapters() - 1);
    node_finish(&n, &hub);
    member_close(&hub);
}
