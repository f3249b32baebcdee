/* `lugger doctor`: each check looks at one thing on this node and adds its findings. */
#pragma once

#include "core/settings.h"

#include <jansson.h>
#include <sys/types.h>

enum lg_level {
    LG_LEVEL_OK,
    LG_LEVEL_NOTE,    /* All works, and could be faster. */
    LG_LEVEL_WARNING, /* Some jobs will fail, or run far below what the hardware allows. */
    LG_LEVEL_PROBLEM, /* lugger cannot work. */
    LG_LEVELS
};

struct lg_doctor {
    struct lg_settings settings; /* What a job started from here would get. */
    const char *check;           /* The name of the one that runs. */
    json_t *findings;
    unsigned counts[LG_LEVELS];
    bool quiet;
};

/* `fix` is nullptr for LG_LEVEL_OK, and for no other. */
void lg_doctor_find(struct lg_doctor *doctor, enum lg_level level, const char *fix,
                    const char *format, ...) __attribute__((format(printf, 4, 5)));

/* An attempt runs in a child, since it may change the process, crash or hang. */
struct lg_attempt {
    pid_t pid;
    int fd;
};

/* Says what it found in `out`, and returns 0 or a negative errno value. */
typedef int lg_attempt_fn(const void *arg, struct lg_error *out);

struct lg_attempt lg_attempt_start(lg_attempt_fn *function, const void *arg);
int lg_attempt_finish(struct lg_attempt attempt, struct lg_error *out);

/* fabric.c */
void lg_check_interfaces(struct lg_doctor *doctor);
void lg_check_providers(struct lg_doctor *doctor);
void lg_check_memlock(struct lg_doctor *doctor);

/* kernel.c */
void lg_check_copying(struct lg_doctor *doctor);
void lg_check_scheduler(struct lg_doctor *doctor);

/* installation.c */
void lg_check_service(struct lg_doctor *doctor);
void lg_check_mpi_layers(struct lg_doctor *doctor);

/* loopback.c */
void lg_check_ping_pong(struct lg_doctor *doctor);
