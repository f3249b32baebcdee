/* Every setting. One table in settings.c gives each its flag (--memory-budget), variable
 * (LUGGER_MEMORY_BUDGET), config key, default and help. The struct holds no pointers, so it can
 * pass from a rank to its engine. */
#pragma once

#include "core/base.h"
#include "core/error.h"
#include "core/value.h"

enum lg_copy {
    LG_COPY_AUTO,  /* process_vm_readv and process_vm_writev where allowed, else as below. */
    LG_COPY_PROCFS /* A /proc/self/mem descriptor that the rank passes. */
};

enum lg_native {
    LG_NATIVE_P2P = 1,
    LG_NATIVE_COLLECTIVES = 2,
    LG_NATIVE_REDUCTIONS = 4,
    LG_NATIVE_RMA = 8
};

enum lg_collectives {
    LG_COLLECTIVES_AUTO, /* Blocking ones stay native where that is faster. */
    LG_COLLECTIVES_ALL
};

struct lg_settings {
    char provider[64];         /* Empty: FI_PROVIDER, or else the best there is. */
    char interface[64];        /* Empty: one that reaches the other nodes. */
    struct lg_range ports;     /* For TCP. 0-0: any. */
    char engine_cpus[128];     /* A list such as 2,4-5 that the engine has to itself, or empty. */
    uint32_t ranks_per_engine; /* 0: automatic. */
    uint32_t copy;             /* enum lg_copy */
    uint64_t memory_budget;    /* Bytes of buffered messages for each engine. 0: automatic. */
    uint64_t heap_size;        /* Bytes of address space for the segment. 0: 4 times memory. */
    uint64_t peer_timeout_ns;  /* 60 s */
    uint64_t start_timeout_ns; /* 30 s */
    bool short_slice;          /* On: the engine asks the scheduler for a 100 us slice. */
    char service_socket[108];  /* /run/lugger/luggerd.sock */

    /* The MPI layer. */
    bool require, summary, host_buffers;
    uint32_t native;      /* enum lg_native bits */
    uint32_t collectives; /* enum lg_collectives */
    char stats[4096];

    /* The service. */
    char reserved_cpus[128];
    uint32_t engines_per_user; /* 0: no limit. */
    uint64_t memory_per_user;  /* 0: no limit. */

    uint64_t given; /* Bit i: row i of the table was set, and is not a default. */
};

/* Where a setting may be written. */
enum lg_scope {
    LG_SCOPE_JOB = 1,   /* As a variable, and as a flag of every command that starts a job. */
    LG_SCOPE_RUN = 2,   /* As a variable, and as a flag of `lugger run`. */
    LG_SCOPE_CONFIG = 4 /* In luggerd.conf. */
};

struct lg_setting {
    const char *name;     /* The flag without its dashes, and the config key. */
    const char *argument; /* Such as "SIZE". nullptr for a switch, whose flag alone means "yes". */
    const char *initial;  /* The default, as lg_setting_parse() takes it. */
    const char *help;     /* A sentence. */
    unsigned scopes;      /* enum lg_scope bits */
    enum lg_value_type type;
    size_t offset, bytes;     /* Of its field in struct lg_settings. */
    const char *const *words; /* The choices, ending in nullptr. */
};

#define LG_SETTING_NAME_BYTES 48

/* Walks the settings that have one of `scopes`. Start with nullptr; it ends with nullptr. */
const struct lg_setting *lg_setting_next(const struct lg_setting *previous, unsigned scopes);

/* Letter case does not matter, and `_` stands for `-`. The error suggests the nearest name. */
const struct lg_setting *lg_setting_find(const char *name, unsigned scopes, struct lg_error *err);

/* Gives "LUGGER_MEMORY_BUDGET" for memory-budget, in `variable`. */
const char *lg_setting_variable(const struct lg_setting *setting,
                                char variable[LG_SETTING_NAME_BYTES]);

/* An empty value restores the default. The error does not name the setting. */
int lg_setting_parse(const struct lg_setting *setting, const char *value,
                     struct lg_settings *settings, struct lg_error *err);

/* Writes the value in `text`, as lg_setting_parse() takes it, and returns `text`. */
const char *lg_setting_format(const struct lg_setting *setting, const struct lg_settings *settings,
                              char text[LG_VALUE_BYTES]);

bool lg_setting_is_given(const struct lg_setting *setting, const struct lg_settings *settings);

void lg_settings_defaults(struct lg_settings *settings);

/* Sets one setting, named like its flag without the dashes, from text. nullptr turns a switch on.
 */
int lg_settings_set(struct lg_settings *settings, const char *name, const char *value,
                    struct lg_error *err);

/* The defaults, overridden by the LUGGER_* variables. */
int lg_settings_from_environment(struct lg_settings *settings, struct lg_error *err);

/* Returns true, with a warning in `note`, if a LUGGER_* variable is no setting. Variables that
 * lugger's own processes pass to each other start with _LUGGER_. */
bool lg_settings_find_stray(struct lg_error *note);
#define LG_STRAY_NAMED "_LUGGER_STRAY_NAMED" /* Set once the user has had that warning. */

/* Copies the settings that were given in `from` and have one of `scopes`. */
void lg_settings_overlay(struct lg_settings *settings, const struct lg_settings *from,
                         unsigned scopes);

/* For a struct that came from another process: refuses values that no text could have given. */
int lg_settings_check(const struct lg_settings *settings, struct lg_error *err);

bool lg_provider_is_tcp(const char *provider);
