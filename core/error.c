/* core/error.c: an error's message lives in a fixed buffer, so reporting a failure never allocates, and cannot fail. */
#include "core/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_format(struct error *err, enum error_kind kind, const char *format, ...)
{
    va_list arguments;

    err->kind = kind;
    err->system_code = 0;
    va_start(arguments, format);
    vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
}

void error_prepend(struct error *err, const char *format, ...)
{
    char context[sizeof err->message];
    char whole[2 * sizeof err->message + 2];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);

    size_t length = (size_t)snprintf(whole, sizeof whole, "%s: %s", context, err->message);
    int half = (int)sizeof err->message / 2 - 2; /* Two halves leave space for the "..." and the NUL. */
    if (length < sizeof err->message)
        memcpy(err->message, whole, length + 1);
    else
        snprintf(err->message, sizeof err->message, "%.*s...%.*s", half, whole, half, whole + length - half);
}

void error_format_errno(struct error *err, const char *action)
{
    int code = errno;
    char buffer[128];

    error_format(err, ERROR_SYSTEM, "%s: %s", action, strerror_r(code, buffer, sizeof buffer));
    err->system_code = code;
}
