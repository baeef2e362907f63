/* core/error.h: an error is a message that gains context as it rises. */
#pragma once

#include <stdbool.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

enum error_kind {
    ERROR_INPUT = 1,
    ERROR_SYSTEM, /* Worth a retry. */
    ERROR_MEMORY, /* Likewise: other work has taken the memory budget. */
    ERROR_DAMAGE, /* In the database. */
    ERROR_USAGE,  /* The command line is wrong. */
};

struct error {
    enum error_kind kind;
    char message[512];
};

void error_format(struct error *err, enum error_kind kind, const char *format, ...) PRINTF_LIKE(3);
/* Prepends "context: ". A message that grows too long loses its middle, so the cause at its end survives. */
void error_prepend(struct error *err, const char *format, ...) PRINTF_LIKE(2);
/* Sets "action: strerror(errno)", as an ERROR_SYSTEM. */
void error_format_errno(struct error *err, const char *action);

static inline bool error_result(void)
{
    return false;
}

/* Each is false, so that `return error_set(...)` reads well. As macros they show that to the static analyser too. */
#define error_set(...) (error_format(__VA_ARGS__), error_result())
#define error_wrap(...) (error_prepend(__VA_ARGS__), error_result())
#define error_errno(err, action) (error_format_errno(err, action), error_result())
