#include "tools/lugger/sweep.h"

#include <stdlib.h>
#include <string.h>

#define USUAL_MOST_BYTES (4 * LG_MIB)
#define USUAL_TIME_NS (30 * LG_NS_PER_MS)
#define USUAL_WINDOW 64

/* As in OSU, either side of the colon may be left out. */
static bool parse_range(const char *text, uint64_t *least, uint64_t *most)
{
    const char *colon = strchr(text, ':'), *upper = colon ? colon + 1 : text;
    char *lower = strndup(text, colon ? (size_t)(colon - text) : 0);
    struct lg_error unused;
    bool good = lower && (*lower || *upper) && (!*upper || !lg_parse_size(upper, most, &unused));

    *least = lg_min(*least, *most);
    good = good && (!*lower || !lg_parse_size(lower, least, &unused));
    if (!*upper)
        *most = lg_max(*least, *most);
    free(lower);
    return good;
}

static int parse_sizes(const char *text, uint64_t limit, struct lg_sweep *sweep,
                       struct lg_error *err)
{
    uint64_t least = 1, most = USUAL_MOST_BYTES;
    char size[32];

    if (text && !parse_range(text, &least, &most))
        return lg_fail(err, EINVAL, "-m: '%.60s' is not MAX or MIN:MAX, such as 8:64K", text);
    if (least > most)
        return lg_fail(err, EINVAL, "-m: '%.60s' has the larger size first; write MIN:MAX", text);
    if (most > limit)
        return lg_fail(err, EINVAL, "-m: the largest size is %s",
                       lg_format_size(limit, size, sizeof(size)));
    for (uint64_t bytes = least; bytes <= most; bytes = lg_max(2 * bytes, 1))
        sweep->sizes[sweep->count++] = bytes;
    return 0;
}

int lg_sweep_parse(const struct lg_arguments *arguments, uint64_t most_bytes,
                   struct lg_sweep *sweep, struct lg_error *err)
{
    const char *const *values = arguments->values;
    struct lg_method *method = &sweep->method;
    struct lg_error why;

    assert(most_bytes < UINT64_C(1) << (LG_MOST_SIZES - 1));
    *sweep = (struct lg_sweep){.method = {LG_AUTOMATIC, LG_AUTOMATIC, USUAL_TIME_NS, USUAL_WINDOW,
                                          .validate = values[LG_SWEEP_VALIDATE] != nullptr}};
    if (values[LG_SWEEP_TIME] &&
        lg_parse_duration(values[LG_SWEEP_TIME], &method->time_ns, &why) < 0)
        return lg_fail(err, EINVAL, "--time: %s", why.text);
    if (lg_command_count("iterations", values[LG_SWEEP_ITERATIONS], 1, LG_MOST_ITERATIONS,
                         &method->iterations, err) < 0 ||
        lg_command_count("warmup", values[LG_SWEEP_WARMUP], 0, LG_MOST_ITERATIONS, &method->warmup,
                         err) < 0 ||
        lg_command_count("window-size", values[LG_SWEEP_WINDOW], 1, LG_MOST_PENDING,
                         &method->window, err) < 0)
        return lg_error_result(err);
    return parse_sizes(values[LG_SWEEP_SIZES], most_bytes, sweep, err);
}
