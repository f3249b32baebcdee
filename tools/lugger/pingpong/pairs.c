#include "tools/lugger/pingpong/pairs.h"

#include "tools/lugger/json.h"
#include "tools/measure/tests.h"

#include <stdlib.h>
#include <string.h>

#define SLOW_FACTOR 1.5 /* Times the median link. */
#define ROW_TAG LG_LANES

int32_t lg_pairs_nodes(const struct lg_crew *crew)
{
    return crew->hosts == 1 ? crew->size : crew->hosts;
}

static int32_t rank_of(const struct lg_crew *crew, int32_t node)
{
    return crew->hosts == 1 ? node : crew->firsts[node];
}

static double *numbers(size_t count)
{
    double *array = calloc(count, sizeof(*array));

    if (!array)
        lg_measure_fail("out of memory for %zu figures", count);
    return array;
}

/* In round r, nodes whose numbers add up to r meet. So each has one partner at a time, and every
 * two meet once. The lower one leads and keeps the figure. */
static void measure_row(const struct lg_crew *crew, int32_t self, struct lg_trial trial,
                        double *row)
{
    const int32_t nodes = lg_pairs_nodes(crew);

    for (int32_t round = 0; round < nodes; round++) {
        const int32_t other = (round - self + nodes) % nodes;
        struct lg_figures figures[LG_PARTS];
        const char *unused;

        if (other == self)
            continue;
        trial.leader = rank_of(crew, self < other ? self : other);
        trial.partner = rank_of(crew, self < other ? other : self);
        lg_test_run(lg_test_find("latency"), trial, figures, &unused);
        if (self < other)
            row[other] = figures[LG_PART_ALONE].median / LG_NS_PER_US;
    }
}

double *lg_pairs_measure(const struct lg_crew *crew, struct lg_trial trial)
{
    const int32_t nodes = lg_pairs_nodes(crew);
    const uint64_t row_bytes = nodes * sizeof(double);
    int32_t self = 0;
    double *us;

    while (self < nodes && rank_of(crew, self) != crew->rank)
        self++;
    if (self == nodes)
        return nullptr;
    us = numbers(self == 0 ? (size_t)nodes * nodes : (size_t)nodes);
    measure_row(crew, self, trial, us);
    if (self > 0) {
        trial.via->send(us, row_bytes, 0, ROW_TAG);
        free(us);
        return nullptr;
    }
    for (int32_t node = 1; node < nodes; node++)
        trial.via->recv(us + node * nodes, row_bytes, rank_of(crew, node), ROW_TAG);
    return us;
}

/* The lower median: where half of the links are slow, as with one bad node in four, it is fast. */
static double usual_us(const double *us, int32_t nodes)
{
    double *links = numbers((size_t)nodes * nodes), usual;
    struct lg_figures unused;
    uint32_t count = 0;

    for (int32_t a = 0; a < nodes; a++)
        for (int32_t b = a + 1; b < nodes; b++)
            links[count++] = us[a * nodes + b];
    lg_figures_of(links, count, &unused);
    usual = links[nodes == 3 ? 0 : (count - 1) / 2]; /* One bad node in three slows two links. */
    free(links);
    return usual;
}

void lg_pairs_describe(const struct lg_crew *crew, const double *us, json_t *document)
{
    const int32_t count = lg_pairs_nodes(crew);
    const double usual = usual_us(us, count);
    json_t *nodes = json_array(), *links = json_array();

    for (int32_t a = 0; a < count; a++) {
        const int32_t rank = rank_of(crew, a);

        json_array_append_new(
            nodes,
            json_pack("{so si}", "host", lg_json_text(crew->members[rank].host), "rank", rank));
        for (int32_t b = a + 1; b < count; b++)
            json_array_append_new(links, json_pack("{si si sf sb}", "from", a, "to", b, "p50_us",
                                                   us[a * count + b], "slow",
                                                   us[a * count + b] > SLOW_FACTOR * usual));
    }
    json_object_set_new(document, "usual_us", json_real(usual));
    json_object_set_new(document, "nodes", nodes);
    json_object_set_new(document, "links", links);
}

static const json_t *link_between(const json_t *document, size_t nodes, size_t a, size_t b)
{
    const size_t low = lg_min(a, b), high = lg_max(a, b);

    return json_array_get(json_object_get(document, "links"),
                          low * nodes - low * (low + 1) / 2 + high - low - 1);
}

void lg_pairs_print(const json_t *document, FILE *out)
{
    const json_t *nodes = json_object_get(document, "nodes");
    const size_t count = json_array_size(nodes);
    size_t slow_ends = 0;

    fputs("# Node", out);
    for (size_t b = 0; b < count; b++)
        fprintf(out, " %9zu ", b);
    fputs("  Host\n", out);
    for (size_t a = 0; a < count; a++) {
        fprintf(out, "%6zu", a);
        for (size_t b = 0; b < count; b++) {
            const json_t *link = a == b ? nullptr : link_between(document, count, a, b);
            const bool slow = json_is_true(json_object_get(link, "slow"));

            if (link)
                fprintf(out, " %9.2f%c", json_real_value(json_object_get(link, "p50_us")),
                        slow ? '*' : ' ');
            else
                fprintf(out, " %9s ", "-");
            slow_ends += slow;
        }
        fprintf(out, "  %s\n",
                json_string_value(json_object_get(json_array_get(nodes, a), "host")));
    }
    fprintf(out, "# Slow links (*), over %g times the usual %.2f us: %zu of %zu\n", SLOW_FACTOR,
            json_real_value(json_object_get(document, "usual_us")), slow_ends / 2,
            count * (count - 1) / 2);
}
