/* The service's log: a line for each event on standard error, with a priority under journald. */
#pragma once

#include <syslog.h>

/* `priority` is LOG_ERR, LOG_WARNING, LOG_NOTICE or LOG_INFO. */
void lg_log(int priority, const char *format, ...) __attribute__((format(printf, 2, 3)));
