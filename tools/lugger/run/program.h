/* Starts the user's program with a layer in front of its MPI. */
#pragma once

#include "core/error.h"

/* Refuses operands of `lugger COMMAND` that name no program, or a launcher. */
int lg_program_check(char *const argv[], const char *command, struct lg_error *err);

/* Sets the variables that make programs below this one load lugger-LAYER-ABI.so. */
int lg_program_preload(const char *layer, struct lg_error *err);

/* Replaces this process. If that fails it says why, and exits as a shell would: 127 or 126. */
[[noreturn]] void lg_program_exec(char *const argv[]);
