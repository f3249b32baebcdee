#include "daemon/service/requests.h"

#include "core/service.h"
#include "daemon/service/log.h"
#include "daemon/service/spawner.h"

/* What holds for one engine. `cpus` is empty unless the service starts it. */
static void write_policy(const struct lg_settings *config, uint64_t budget_bytes, const char *cpus,
                         char *text, size_t room)
{
    struct lg_settings policy = *config;
    struct lg_error never;
    char size[32] = "";

    if (budget_bytes)
        lg_format_size(budget_bytes, size, sizeof(size));
    lg_settings_set(&policy, "memory-budget", size, &never);
    lg_settings_set(&policy, "engine-cpus", cpus, &never);
    lg_policy_format(&policy, LG_SCOPE_JOB, text, room);
}

static int grant_engine(int connection, const struct ucred *caller,
                        const struct lg_service_request *request, const struct lg_settings *config,
                        struct lg_ledger *ledger, struct lg_error *err)
{
    uint64_t budget_bytes = request->memory_budget;
    char policy[sizeof((struct lg_service_reply){}.text)];

    lg_ledger_remove(ledger, caller->pid); /* A rank that calls again has ended its last job. */
    if (lg_ledger_admit(ledger, config, caller->uid, &budget_bytes, err) < 0) {
        lg_log(LOG_WARNING, "refused process %d: %s", caller->pid, err->text);
        return lg_error_result(err);
    }
    if (request->op == LG_SERVICE_LAUNCH && config->reserved_cpus[0] &&
        lg_service_is_our_release(request->release) && lg_spawn_is_possible(caller)) {
        pid_t engine;

        write_policy(config, budget_bytes, config->reserved_cpus, policy, sizeof(policy));
        engine = lg_spawn(connection, policy, err);
        if (engine > 0) {
            lg_ledger_add(ledger, engine, caller->uid, budget_bytes);
            lg_log(LOG_INFO, "started engine %d for process %d of user %u", engine, caller->pid,
                   caller->uid);
            return 0;
        }
        lg_log(LOG_ERR, "%s", err->text);
    }
    write_policy(config, budget_bytes, "", policy, sizeof(policy));
    lg_ledger_add(ledger, caller->pid, caller->uid, budget_bytes);
    lg_log(LOG_INFO, "process %d of user %u starts its own engine", caller->pid, caller->uid);
    lg_service_answer(connection, LG_SERVICE_POLICY, policy);
    return 0;
}

void lg_request_serve(int connection, const struct ucred *caller, const struct lg_settings *config,
                      struct lg_ledger *ledger)
{
    struct lg_service_request request;
    char text[sizeof((struct lg_service_reply){}.text)];
    const ssize_t bytes = recv(connection, text, sizeof(text), MSG_DONTWAIT);
    struct lg_error err;
    int rc;

    if (bytes <= 0)
        return;
    rc = lg_service_parse_request(text, (size_t)bytes, &request, &err);
    if (rc == 0 && request.op == LG_SERVICE_DESCRIBE) {
        lg_policy_format(config, LG_SCOPE_CONFIG, text, sizeof(text));
        lg_service_answer(connection, LG_SERVICE_POLICY, text);
    } else if (rc < 0 || grant_engine(connection, caller, &request, config, ledger, &err) < 0) {
        lg_service_answer(connection, LG_SERVICE_REFUSED, err.text);
    }
}
