#include "core/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

void lg_error_set(struct lg_error *err, int code, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    vsnprintf(err->text, sizeof(err->text), format, args);
    va_end(args);
    err->code = code > 0 ? code : EIO;
}
