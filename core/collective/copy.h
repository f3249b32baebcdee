/* Where a rank's bytes lie in a slice, for each kind of call. Only task.c uses this. */
#pragma once

#include "core/collective/task.h"

/* These three are about the slice that the task puts next. */
uint64_t lg_copy_slice_bytes(const struct lg_task *task, const struct lg_team *team);
void lg_copy_list_edges(const struct lg_task *task, const struct lg_team *team, uint64_t *edges);
int lg_copy_in(const struct lg_task *task, const struct lg_team *team,
               const struct lg_memory *memory, struct lg_slice *slice,
               const struct lg_slice_shape *shape);

/* From the slice that it takes next. Both copies fail as lg_memory_read() does. */
int lg_copy_out(const struct lg_task *task, const struct lg_team *team,
                const struct lg_memory *memory, struct lg_slice *slice,
                const struct lg_slice_shape *shape);
