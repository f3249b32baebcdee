/* Errors. The code that knows the cause writes the message; callers pass it on. */
#pragma once

#include <stddef.h>

#define LG_ERROR_BYTES 400

struct lg_error {
    int code; /* A positive errno value. */
    char text[LG_ERROR_BYTES];
};

void lg_error_set(struct lg_error *err, int code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Fills `err` and gives -code. "%m" in the format stands for errno. */
#define lg_fail(err, code, ...) (lg_error_set(err, code, __VA_ARGS__), lg_error_result(err))

static inline int lg_error_result(const struct lg_error *err)
{
    const int result = -err->code;

    if (result >= 0)
        unreachable();
    return result;
}
