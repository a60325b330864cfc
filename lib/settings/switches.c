#include "settings/switches.h"

#include "settings/given.h"
#include "topology/topology.h"

#include <stdio.h>
#include <string.h>

#define TRANSPORTS_TEXT_MAX 64

static bool was_given(const struct entry *entry)
{
    return entry != NULL && (entry->origin == FROM_ENVIRONMENT || entry->origin == FROM_OPTIONS);
}

/* The keys end with NULL. */
static void note_those_given(ucomm_settings *settings, const char *const *keys, const char *note)
{
    for (; *keys != NULL; keys++) {
        struct entry *entry = settings_entry(settings, *keys);
        if (was_given(entry) && strcmp(entry->value, "auto") != 0) {
            entry->public.note = note;
        }
    }
}

static void note_if_true(ucomm_settings *settings, const char *key, const char *note)
{
    struct entry *entry = settings_entry(settings, key);
    if (strcmp(entry->value, "true") == 0) {
        entry->public.note = note;
    }
}

static bool has_main_switch(const struct own_settings *own)
{
    return own->tcp == true || own->nvlink == true || own->infiniband == true;
}

/* As in Dask, three false switches have no effect. If none is true, a false infiniband or nvlink is excluded. */
static void write_transports(const struct own_settings *own, char list[TRANSPORTS_TEXT_MAX])
{
    list[0] = '\0';
    if (has_main_switch(own)) {
        snprintf(list, TRANSPORTS_TEXT_MAX, "%stcp%s%s,sm", own->infiniband == true ? "rc," : "",
                 own->nvlink == true || own->cuda_copy == true ? ",cuda_copy" : "",
                 own->nvlink == true ? ",cuda_ipc" : "");
    } else if (own->infiniband == false && own->nvlink == false) {
        snprintf(list, TRANSPORTS_TEXT_MAX, "%s", own->tcp == false ? "" : "^ib,cuda_ipc");
    } else if (own->infiniband == false || own->nvlink == false) {
        snprintf(list, TRANSPORTS_TEXT_MAX, "%s", own->infiniband == false ? "^ib" : "^cuda_ipc");
    }
}

static int set_transports(ucomm_settings *settings, const struct ucx_catalog *catalog)
{
    static const char *const switches[] = {"tcp", "nvlink", "infiniband", "cuda-copy", NULL};
    if (was_given(settings_entry(settings, "TLS"))) {
        note_those_given(settings, switches, "no effect on the transports: TLS is given");
        return UCOMM_OK;
    }
    if (!has_main_switch(&settings->own)) {
        note_if_true(settings, "cuda-copy", "no effect unless tcp, nvlink or infiniband is true");
    }
    char list[TRANSPORTS_TEXT_MAX];
    write_transports(&settings->own, list);
    if (list[0] == '\0') {
        static const char *const main_switches[] = {"tcp", "nvlink", "infiniband", NULL};
        note_those_given(settings, main_switches, "no effect, as in Dask; the setting links can leave a link out");
        return UCOMM_OK;
    }
    return given_take_for_ucx(settings, catalog, "TLS", list, FROM_SWITCHES);
}

/* CUDA IPC is not UCX's here, but Dask and its users turn it off by UCX's name for it. */
static const char *why_no_ipc(const ucomm_settings *settings)
{
    if (settings->own.strict_buffers) {
        return "strict-buffers forbids CUDA IPC";
    }
    const struct entry *transports = settings_entry(settings, "TLS");
    const char *list = transports != NULL ? transports->value : "all";
    bool is_negated = list[0] == '^';
    list += is_negated;
    bool is_listed = text_is_among("cuda_ipc", list) || text_is_among("cuda", list) || text_is_among("all", list);
    return is_listed != is_negated ? NULL : "TLS or the switch nvlink leaves cuda_ipc out";
}

static int set_connection_manager(ucomm_settings *settings, const struct ucx_catalog *catalog)
{
    static const char key[] = "SOCKADDR_TLS_PRIORITY";
    const struct entry *priority = settings_entry(settings, key);
    int status = UCOMM_OK;
    if (was_given(priority)) {
        note_those_given(settings, (const char *[]){"rdmacm", NULL}, "no effect: SOCKADDR_TLS_PRIORITY is given");
    } else if (has_main_switch(&settings->own)) {
        status = given_take_for_ucx(settings, catalog, key, settings->own.rdmacm ? "rdmacm" : "tcp", FROM_SWITCHES);
    } else {
        note_if_true(settings, "rdmacm", "no effect unless tcp, nvlink or infiniband is true");
    }
    /* UCX's default list starts with rdmacm too, but our default is to exchange worker addresses. */
    settings->ucx.wants_rdmacm =
        priority != NULL && priority->origin != FROM_DEFAULT && text_starts_with(priority->value, "rdmacm");
    return status;
}

/* Here the switch and UCX's key are one name, so the stronger origin wins, and UCX's key breaks a tie. */
static int set_net_devices(ucomm_settings *settings, const struct ucx_catalog *catalog, enum origin stronger)
{
    struct entry *ours = settings_entry(settings, "net-devices");
    const struct entry *raw = settings_entry(settings, "NET_DEVICES");
    if (strcmp(ours->value, "auto") == 0) {
        return UCOMM_OK;
    }
    if (was_given(raw) && (raw->origin == stronger || raw->origin == ours->origin)) {
        ours->public.note = "no effect: UCX_NET_DEVICES is given";
        return UCOMM_OK;
    }
    if (strcmp(ours->value, "nearest") != 0) {
        return given_take_for_ucx(settings, catalog, ours->origin == FROM_ENVIRONMENT ? "UCOMM_NET_DEVICES" : ours->key,
                                  ours->value, ours->origin);
    }
    if (settings->own.device == SETTING_UNSET) {
        return FAIL_CALL(UCOMM_E_INVALID, "net-devices=nearest needs the setting device, the index of a GPU");
    }
    char devices[UCX_VALUE_MAX];
    int status = topology_nearest_net_devices((int)settings->own.device, devices, sizeof devices, call_failure());
    return status == UCOMM_OK ? given_take_for_ucx(settings, catalog, "NET_DEVICES", devices, FROM_SWITCHES)
                              : FAIL_CALL(status, "net-devices=nearest: %s", call_failure()->cause);
}

int switches_apply(ucomm_settings *settings, const struct ucx_catalog *catalog, enum origin stronger)
{
    TRY(set_transports(settings, catalog));
    settings->why_no_ipc = why_no_ipc(settings);
    TRY(set_connection_manager(settings, catalog));
    return set_net_devices(settings, catalog, stronger);
}
