/* Runs the program as a child, so that whoever started this process cannot tell the difference:
 * each signal reaches the program once, and this process stops and ends as the program does. */
#pragma once

#include "core/error.h"

#include <sys/types.h>

struct lg_child {
    pid_t pid;
    int signals; /* Readable when lg_child_tend() has work. */
    bool ended;
    int status; /* As from waitpid(), once it has ended. */

    /* A second child that does nothing. A signal that it gets too went to the whole process group
     * or job, as launchers and terminals send them, so the program needs no second copy. */
    pid_t witness;
    int to_witness;

    bool stopped, asked_to_stop;
};

/* Like fork(): returns in both processes, and in the new one child->pid is 0. */
int lg_child_fork(struct lg_child *child, struct lg_error *err);

void lg_child_tend(struct lg_child *child);

/* Lets Ctrl-C end this process, for long work after the child's end. SIGTERM stays blocked, since
 * launchers send it to all that are left once one rank has returned an error. */
void lg_child_allow_interrupt(void);

/* Returns the exit status of a child that has ended. If a signal ended it, dies of that signal. */
int lg_child_follow(const struct lg_child *child);
