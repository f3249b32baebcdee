/* `lugger pingpong --all-pairs`: the latency between every two nodes, through the daemon. */
#pragma once

#include "tools/measure/crew.h"

#include <jansson.h>

#define LG_MOST_PAIRED_NODES 1024

/* On one host, each rank counts as a node. */
int32_t lg_pairs_nodes(const struct lg_crew *crew);

/* All ranks call it. Rank 0 gets nodes × nodes medians in microseconds, to be freed. */
double *lg_pairs_measure(const struct lg_crew *crew, struct lg_trial trial);

/* Rank 0 adds the nodes and links to the document, and marks the slow links. */
void lg_pairs_describe(const struct lg_crew *crew, const double *us, json_t *document);
void lg_pairs_print(const json_t *document, FILE *out);
