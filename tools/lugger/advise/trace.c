/* The Chrome trace format, which Perfetto opens. Each rank is a process. */
#include "tools/lugger/advise/report.h"
#include "tools/lugger/json.h"

struct trace {
    FILE *out;
    const char *separator;
};

const char *const lg_class_names[LG_CLASSES] = {"messages", "collectives", "one-sided"};

/* One event at a time, since all of them together would take hundreds of megabytes in Jansson. */
static void put(struct trace *trace, json_t *event)
{
    fputs(trace->separator, trace->out);
    json_dumpf(lg_must(event), trace->out, JSON_COMPACT | JSON_REAL_PRECISION(15));
    json_decref(event);
    trace->separator = ",\n";
}

static double microseconds(uint64_t ns)
{
    return (double)ns / LG_NS_PER_US;
}

/* Frees `name`. */
static void put_name(struct trace *trace, const char *what, uint32_t rank, uint32_t track,
                     char *name)
{
    put(trace, json_pack("{ss ss si si s{so}}", "name", what, "ph", "M", "pid", (int)rank, "tid",
                         (int)track, "args", "name", lg_json_text(name)));
    free(name);
}

static void put_shares(struct trace *trace, uint32_t rank, const struct lg_profile_rank *header)
{
    for (uint64_t i = 0; i < LG_PROFILE_BUCKETS && i * header->bucket_ns <= header->span_ns; i++) {
        json_t *shares = json_object();

        for (enum lg_call_class class = 0; class < LG_CLASSES; class++)
            json_object_set_new(shares, lg_class_names[class],
                                json_integer((json_int_t)(100 * header->buckets[i][class] + 0.5F)));
        put(trace,
            json_pack("{ss ss si sf so}", "name", "% in", "ph", "C", "pid", (int)rank, "ts",
                      microseconds(header->start_ns + i * header->bucket_ns), "args", shares));
    }
}

static void put_call(struct trace *trace, uint32_t rank, uint32_t track,
                     const struct lg_profile_event *event, const struct lg_finding *finding)
{
    char *name = lg_printed("%s %s", finding->function, finding->source->label);
    const char *function = finding->source->function;

    put(trace, json_pack("{so ss ss si si sf sf s{so si sI sI}}", "name", lg_json_text(name), "cat",
                         lg_class_names[lg_call_class(finding->kind)], "ph", "X", "pid", (int)rank,
                         "tid", (int)track, "ts", microseconds(event->begin_ns), "dur",
                         microseconds(event->end_ns - event->begin_ns), "args", "function",
                         lg_json_text(function ? function : ""), "site", (int)finding->position + 1,
                         "calls", (json_int_t)event->calls, "bytes", (json_int_t)event->bytes));
    free(name);
}

/* Slices on a track must not overlap, so the calls of threads take as many tracks as they need. */
static void put_calls(struct trace *trace, const struct lg_analysis *analysis, uint32_t index)
{
    const struct lg_rank_profile *rank = &analysis->profile->ranks[index];
    uint64_t *free_from_ns = lg_new(uint64_t, rank->header.events);
    uint32_t tracks = 0;

    for (uint32_t i = 0; i < rank->header.events; i++) {
        const struct lg_profile_event *event = &rank->events[i];
        uint32_t track = 0;

        while (track < tracks && free_from_ns[track] > event->begin_ns)
            track++;
        /* Track ids are unique across the trace, as thread ids are. */
        const uint32_t id = (track + 1) * analysis->profile->job.ranks + index;

        if (track == tracks) {
            tracks++;
            put_name(trace, "thread_name", index, id, lg_printed("MPI calls"));
        }
        free_from_ns[track] = event->end_ns;
        put_call(trace, index, id, event, analysis->ranks[index].findings[event->site]);
    }
    free(free_from_ns);
}

void lg_advice_write_trace(const struct lg_analysis *analysis, size_t, FILE *out)
{
    struct trace trace = {out, "{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n"};

    for (uint32_t i = 0; i < analysis->profile->job.ranks; i++) {
        const struct lg_profile_rank *header = &analysis->profile->ranks[i].header;

        put_name(&trace, "process_name", i, i, lg_printed("rank %u on %s", i, header->host));
        put_shares(&trace, i, header);
        put_calls(&trace, analysis, i);
    }
    fputs("\n]}\n", out);
}
