#include "daemon/engine/report.h"

#include "core/process.h"
#include "daemon/engine/claim.h"
#include "daemon/engine/pending.h"
#include "daemon/fabric/fabric.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MOST_SLOTS 4096

/* The label of this engine's metrics. */
static json_t *slot(void)
{
    static int taken = -1;

    for (unsigned number = 0; taken < 0 && number < MOST_SLOTS; number++)
        if (lg_claim("slot", number))
            taken = (int)number;
    return taken < 0 ? json_null() : json_integer(taken);
}

static json_t *counters(struct lg_counters *values)
{
    json_t *object = json_object();

#define ADD_COUNTER(name, help) \
    json_object_set_new(object, #name, json_integer((json_int_t)lg_load(&values->name)));
    LG_COUNTER_LIST(ADD_COUNTER)
    return object;
}

static const char *state_of(const struct lg_rank *rank)
{
    struct lg_process process;

    if (!rank->memory.pid)
        return "starting";
    if (!lg_process_read(rank->memory.pid, &process))
        return errno == ESRCH ? "gone" : "away";
    if (process.state == 'T' || process.state == 't')
        return "stopped";
    if (lg_load(&rank->state->finalizing))
        return "finalizing";
    return lg_rank_is_waiting(rank->state) ? "waiting" : "away";
}

static void add_to(json_t *totals, const char *key, json_int_t amount)
{
    json_object_set_new(totals, key,
                        json_integer(json_integer_value(json_object_get(totals, key)) + amount));
}

static json_t *ranks(struct lg_engine *engine, json_t *totals)
{
    static const char *const summed[] = {"posted_receives", "unexpected_messages",
                                         "unfinished_sends", "messages_received"};
    json_t *list = json_array();

    for (uint32_t local = 0; local < engine->node->shape.local_count; local++) {
        struct lg_rank *rank = &engine->ranks[local];
        json_t *entry = json_pack("{sI si ss sI}", "rank", (json_int_t)rank->id, "pid",
                                  rank->memory.pid, "state", state_of(rank), "messages_received",
                                  (json_int_t)lg_load(&rank->state->messages_received));

        lg_pending_describe(rank, entry);
        add_to(totals, "ranks", 1);
        add_to(totals, "waiting_ranks", lg_rank_is_waiting(rank->state));
        for (size_t i = 0; i < LG_COUNT(summed); i++)
            add_to(totals, summed[i], json_integer_value(json_object_get(entry, summed[i])));
        json_array_append_new(list, entry);
    }
    return list;
}

static json_t *traffic(struct lg_engine *engine)
{
    struct lg_segment *segment = engine->node->segment;
    json_t *totals = json_object();
    uint64_t backlog_bytes = 0;

    for (uint32_t node = 0; node < engine->node->shape.nodes; node++)
        backlog_bytes += lg_engine_backlog(engine, node);
    return json_pack("{sI sI sI so so so}", "budget_bytes",
                     (json_int_t)lg_load(&segment->budget_bytes), "buffered_bytes",
                     (json_int_t)lg_load(&segment->held_bytes), "backlog_bytes",
                     (json_int_t)backlog_bytes, "counters", counters(&segment->counters), "totals",
                     totals, "ranks", ranks(engine, totals));
}

static json_t *describe(const struct lg_door_options *options)
{
    static const char *const phases[] = {"starting", "running", "ending"};
    const struct lg_node *node = options->engine->node;
    const uint8_t *uuid = options->setup->uuid; /* Unlike the key, it is no secret. */
    const struct lg_fabric *fabric = options->fabric;
    const bool failed = lg_node_failed(node);
    json_t *report = json_pack(
        "{ss so ss sI sI sI ss ss? sb so}", "release", LG_VERSION, "job",
        json_sprintf("%02x%02x%02x%02x", uuid[0], uuid[1], uuid[2], uuid[3]), "state",
        failed ? "failed" : phases[lg_min(lg_load(&node->segment->phase), LG_PHASE_STOPPED)],
        "node", (json_int_t)node->shape.index, "job_nodes", (json_int_t)node->shape.nodes,
        "job_ranks", (json_int_t)node->shape.job_size, "provider", options->endpoint->provider,
        "interface", fabric ? fabric->interface : nullptr, "polls", *options->own_core, "slot",
        slot());

    if (failed)
        json_object_set_new(report, "error",
                            json_sprintf("%.*s", LG_ERROR_BYTES - 1, node->segment->failure.text));
    json_object_update_new(report, traffic(options->engine));
    return report;
}

int lg_report_send(int socket, const struct lg_door_options *options, struct lg_error *err)
{
    json_t *report = describe(options);
    char *text = json_dumps(report, JSON_COMPACT);
    const int fd = memfd_create("status", MFD_CLOEXEC);
    int rc;

    if (fd < 0 || !text || write(fd, text, strlen(text)) != (ssize_t)strlen(text))
        rc = lg_fail(err, errno, "it cannot write its report: %m");
    else
        rc = lg_control_send(
            socket, &(struct lg_control_message){LG_CONTROL_STATUS, .fds = {fd}, .fd_count = 1},
            err);
    if (fd >= 0)
        close(fd);
    free(text);
    json_decref(report);
    return rc;
}
