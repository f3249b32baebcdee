/* Sets two saved reports side by side. */
#include "tools/lugger/bench/report.h"

#include <string.h>

static const char *const sides[] = {"A", "B"};

static json_t *find_contender(const json_t *report, const char *id)
{
    json_t *contender;
    size_t i;

    json_array_foreach(json_object_get(report, "contenders"), i, contender)
        if (strcmp(lg_text_in(contender, "id"), id) == 0)
            return contender;
    return nullptr;
}

/* The result's place in an index of a report. */
static json_t *key_of(const json_t *result)
{
    return json_sprintf("%s %" JSON_INTEGER_FORMAT, lg_text_in(result, "test"),
                        (json_int_t)lg_result_bytes(result));
}

static json_t *index_results(const json_t *report)
{
    json_t *index = json_object(), *result;
    size_t i;

    json_array_foreach(json_object_get(report, "results"), i, result) {
        json_t *key = key_of(result);

        json_object_set(index, json_string_value(key), result);
        json_decref(key);
    }
    return index;
}

static json_t *value_in(const json_t *result, const char *id)
{
    return json_object_get(json_object_get(result, "values"), id);
}

/* The results that this contender has in both reports. */
static json_t *pair_results(json_t *const reports[2], const char *id, const json_t *columns)
{
    json_t *index = index_results(reports[1]), *results = json_array(), *result;
    size_t i;

    json_array_foreach(json_object_get(reports[0], "results"), i, result) {
        json_t *key = key_of(result), *a = value_in(result, id), *paired;
        json_t *b = value_in(json_object_get(index, json_string_value(key)), id);

        json_decref(key);
        if (!a || !b)
            continue;
        paired = json_copy(result);
        json_object_set_new(paired, "values",
                            json_pack("{sO sO}", lg_text_in(json_array_get(columns, 0), "id"), a,
                                      lg_text_in(json_array_get(columns, 1), "id"), b));
        json_array_append_new(results, paired);
    }
    json_decref(index);
    return results;
}

/* The files, and what differs in how they were measured. */
static json_t *differences(json_t *const reports[2], const char *const paths[2])
{
    json_t *setup =
        json_pack("{so so}", "A file", lg_json_text(paths[0]), "B file", lg_json_text(paths[1]));
    const json_t *value;
    const char *key;

    json_object_foreach(json_object_get(reports[0], "setup"), key, value) {
        const json_t *other = json_object_get(json_object_get(reports[1], "setup"), key);

        for (int side = 0; side < 2 && other && !json_equal(value, other); side++) {
            json_t *name = json_sprintf("%s %s", sides[side], key);

            json_object_set(setup, json_string_value(name), (json_t *)(side ? other : value));
            json_decref(name);
        }
    }
    return setup;
}

static json_t *compare_contender(json_t *const reports[2], const char *id, json_t *setup)
{
    const char *name = lg_text_in(find_contender(reports[0], id), "name");
    json_t *columns = json_array(), *report;

    for (int side = 0; side < 2; side++) {
        json_t *column = json_copy(find_contender(reports[side], id));

        json_object_set_new(column, "id", json_sprintf("%s-%s", id, sides[side]));
        json_object_set_new(column, "name", json_sprintf("%s in %s", name, sides[side]));
        json_array_append_new(columns, column);
    }
    report = json_pack(
        "{ss+ so sO so so sO sO}", "title", "Two runs of lugger bench: ", name, "caption",
        json_sprintf("A: %s. B: %s.", lg_text_in(setup, "A file"), lg_text_in(setup, "B file")),
        "setup", setup, "contenders", columns, "results", pair_results(reports, id, columns),
        "baseline", json_object_get(json_array_get(columns, 0), "id"), "subject",
        json_object_get(json_array_get(columns, 1), "id"));
    lg_report_add_ratios(report);
    return report;
}

static json_t *compare(json_t *const reports[2], const char *const paths[2])
{
    json_t *comparisons = json_array(), *setup = differences(reports, paths), *contender;
    size_t i;

    json_array_foreach(json_object_get(reports[0], "contenders"), i, contender) {
        const char *id = lg_text_in(contender, "id");
        json_t *one =
            find_contender(reports[1], id) ? compare_contender(reports, id, setup) : nullptr;

        if (json_array_size(json_object_get(one, "results")) > 0)
            json_array_append(comparisons, one);
        json_decref(one);
    }
    json_decref(setup);
    return comparisons;
}

int lg_reports_compare(const char *const paths[2], json_t **comparisons, struct lg_error *err)
{
    json_t *reports[2] = {nullptr, nullptr}, *found = nullptr;
    int rc = lg_report_read(paths[0], &reports[0], err);

    if (rc == 0)
        rc = lg_report_read(paths[1], &reports[1], err);
    if (rc == 0 && json_array_size(found = compare(reports, paths)) == 0)
        rc = lg_fail(err, EPROTO,
                     "%s and %s have no figure in common; measure the same tests and sizes",
                     paths[0], paths[1]);
    json_decref(reports[0]);
    json_decref(reports[1]);
    if (rc < 0)
        json_decref(found);
    else
        *comparisons = found;
    return rc;
}
