/* What the service and its engines take from any user, and a job from the service. The input serves
 * as a request, as the text of a policy, and as the start of a job's settings. */
#include "core/service.h"
#include "daemon/service/ledger.h"
#include "tests/fuzz/bench.h"

#include <stdlib.h>
#include <string.h>

static void try_request(const uint8_t *data, size_t bytes)
{
    static struct lg_ledger ledger;
    struct lg_service_request request;
    struct lg_settings config;
    struct lg_error err;

    if (lg_service_parse_request(data, bytes, &request, &err) < 0)
        return;
    lg_service_is_our_release(request.release);
    lg_policy_parse("memory-per-user=1G", &config, &err);
    if (lg_ledger_admit(&ledger, &config, 1, &request.memory_budget, &err) == 0)
        assert(request.memory_budget > 0 && request.memory_budget <= LG_GIB);
}

static void try_policy(const uint8_t *data, size_t bytes)
{
    char *text = strndup((const char *)data, bytes);
    struct lg_settings policy;
    struct lg_error err;

    if (lg_policy_parse(text, &policy, &err) == 0)
        assert(lg_settings_check(&policy, &err) == 0);
    free(text);
}

static void try_settings(const uint8_t *data, size_t bytes)
{
    struct lg_settings settings;
    struct lg_error err;

    lg_settings_defaults(&settings);
    memcpy(&settings, data, lg_min(bytes, sizeof(settings)));
    if (lg_settings_check(&settings, &err) == 0)
        assert(!strchr(settings.provider, '/') && !strchr(settings.interface, '/'));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    try_request(data, bytes);
    try_policy(data, bytes);
    try_settings(data, bytes);
    return 0;
}
