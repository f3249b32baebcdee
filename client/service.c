#include "client/service.h"

#include "core/launcher.h"
#include "core/service.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void note_overrides(const struct lg_settings *settings, const struct lg_settings *policy)
{
    for (const struct lg_setting *s = nullptr; (s = lg_setting_next(s, LG_SCOPE_CONFIG));) {
        char wished[LG_VALUE_BYTES], granted[LG_VALUE_BYTES];

        if (lg_setting_is_given(s, settings) && lg_setting_is_given(s, policy) &&
            strcmp(lg_setting_format(s, settings, wished), lg_setting_format(s, policy, granted)))
            fprintf(stderr, "lugger: this node's luggerd.conf sets %s to %s, not %s\n", s->name,
                    granted, wished);
    }
}

static int apply_policy(const char *text, struct lg_settings *settings, struct lg_error *err)
{
    struct lg_settings policy;

    if (lg_policy_parse(text, &policy, err) < 0)
        return lg_error_result(err);
    if (lg_launcher_rank() == 0)
        note_overrides(settings, &policy);
    lg_settings_overlay(settings, &policy, LG_SCOPE_JOB);
    return 0;
}

static int ask(const struct lg_settings *settings, enum lg_service_op op,
               struct lg_service_reply *reply, struct lg_error *err)
{
    /* The other ranks wait for the whole step, which may yet have to start an engine. */
    return lg_service_ask(settings->service_socket, op, settings->memory_budget,
                          settings->start_timeout_ns / 3, reply, err);
}

int lg_service_get_engine(struct lg_settings *settings, int *control_fd, struct lg_error *err)
{
    struct lg_service_reply reply;
    struct lg_error cause;
    int fd, rc;

    *control_fd = -1;
    fd = ask(settings, settings->engine_cpus[0] ? LG_SERVICE_ENLIST : LG_SERVICE_LAUNCH, &reply,
             &cause);
    if (fd >= 0 && reply.verdict == LG_SERVICE_STARTED &&
        !lg_service_is_our_release(reply.release)) {
        close(fd); /* An upgrade has replaced the service's program. That engine now ends. */
        fd = ask(settings, LG_SERVICE_ENLIST, &reply, &cause);
    }
    if (fd < 0) {
        if (fd != -ENOENT)
            fprintf(stderr, "lugger: %s; the job starts its own engine\n", cause.text);
        return 0;
    }
    if (reply.verdict == LG_SERVICE_REFUSED)
        rc = lg_fail(err, ENODEV, "the node service refuses an engine: %s", reply.text);
    else
        rc = apply_policy(reply.text, settings, err);
    if (rc < 0 || reply.verdict != LG_SERVICE_STARTED) {
        close(fd);
        return rc;
    }
    *control_fd = fd;
    return 0;
}
