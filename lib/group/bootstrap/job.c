#include "group/bootstrap/job.h"

#include "base/bytes.h"
#include "base/log.h"
#include "group/protocol.h"
#include "net/identity.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

/* For error messages. A scheduler's part is named by its environment variable. */
static const char *const names[JOB_PARTS] = {[JOB_SETTING] = "the setting job",
                                             [JOB_SLURM] = "SLURM_JOB_ID",
                                             [JOB_TORCHRUN] = "TORCHELASTIC_RUN_ID",
                                             [JOB_PBS] = "PBS_JOBID",
                                             [JOB_LSF] = "LSB_JOBID",
                                             [JOB_PMIX] = "PMIX_NAMESPACE",
                                             [JOB_GROUP_NAME] = "the group's name"};

static uint64_t hash(const char *text)
{
    return text != NULL && text[0] != '\0' ? larger(checksum((const uint8_t *)text, strlen(text)), 1) : 0;
}

struct job job_of_this_thread(const ucomm_context *context, const char *group_name)
{
    struct identity identity = identity_of_this_thread();
    struct job job = {
        .boot = identity.parts[IDENTITY_BOOT], .network = identity.parts[IDENTITY_NETWORK], .user = geteuid()};
    const char *setting = settings_entry(context->settings, "job")->value;
    job.hashes[JOB_SETTING] = strcmp(setting, "auto") != 0 ? hash(setting) : 0;
    job.hashes[JOB_GROUP_NAME] = hash(group_name);
    for (int part = JOB_SLURM; part <= JOB_PMIX; part++) {
        job.hashes[part] = hash(getenv(names[part]));
    }
    return job;
}

uint64_t job_hash_host(const ucomm_context *context)
{
    const char *setting = settings_entry(context->settings, "host-id")->value;
    if (strcmp(setting, "auto") != 0) {
        return hash(setting);
    }
    struct identity identity = identity_of_this_thread();
    char name[HOST_NAME_MAX + 1] = "";
    if (identity.parts[IDENTITY_BOOT] == 0) {
        gethostname(name, sizeof name - 1); /* there is no /proc */
    }
    return token_derive(identity.parts[IDENTITY_BOOT], identity.parts[IDENTITY_NETWORK], hash(name));
}

const char *job_difference(const struct job *ours, const struct job *theirs, bool meets_by_id)
{
    if (ours->hashes[JOB_SETTING] != 0) {
        return ours->hashes[JOB_SETTING] != theirs->hashes[JOB_SETTING] ? names[JOB_SETTING] : NULL;
    }
    if (meets_by_id) {
        return NULL;
    }
    for (int part = 0; part < JOB_PARTS; part++) {
        if (ours->hashes[part] != theirs->hashes[part]) {
            return names[part];
        }
    }
    /* One user may have different numbers on different hosts. */
    return ours->boot == theirs->boot && ours->user != theirs->user ? "the user" : NULL;
}

int job_refuse(const char *difference, struct failure *failure)
{
    log_line(UCOMM_LOG_WARNING, "a process of another job was turned away from a group: it differs in %s", difference);
    return FAIL(failure, UCOMM_E_REFUSED,
                "another job meets there: it differs from this process in %s (if they are one job, give all its "
                "processes the same UCOMM_JOB)",
                difference);
}
