/* core/error.h: an error has a kind for programs and a message for people. The message gains context as the error rises
 * through its callers. Callers branch on the kind and on `system_code`, never on the message. */
#pragma once

#include <stdbool.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

enum error_kind {
    ERROR_INPUT = 1, /* The input is malformed, and would be refused again. */
    ERROR_LIMIT,     /* The input is larger than a documented limit, and would be refused again. */
    ERROR_SYSTEM,    /* The operating system, a library or a server failed. Another try may work. */
    ERROR_MEMORY,    /* Other work has taken the memory budget. Another try may work. */
    ERROR_DAMAGE,    /* The database is corrupt. */
    ERROR_USAGE,     /* The command line, or the parameters of a request, are wrong. */
};

/* An error that is all zeros means that nothing has failed. */
struct error {
    enum error_kind kind;
    int system_code; /* The errno of the system call that failed, or 0 if none did. */
    char message[512];
};

void error_format(struct error *err, enum error_kind kind, const char *format, ...) PRINTF_LIKE(3);
/* Prepends "context: ". A message that grows too long loses its middle, so the cause at its end survives. */
void error_prepend(struct error *err, const char *format, ...) PRINTF_LIKE(2);
/* Sets "action: strerror(errno)", as an ERROR_SYSTEM that keeps errno in `system_code`. */
void error_format_errno(struct error *err, const char *action);

/* Whether the input is at fault, so that it is useless to try the same input again. */
static inline bool error_is_about_input(const struct error *err)
{
    return err->kind == ERROR_INPUT || err->kind == ERROR_LIMIT;
}

static inline bool error_result(void)
{
    return false;
}

/* Each is false, so that `return error_set(...)` reads well. As macros they show that to the static analyser too. */
#define error_set(...) (error_format(__VA_ARGS__), error_result())
#define error_wrap(...) (error_prepend(__VA_ARGS__), error_result())
#define error_errno(err, action) (error_format_errno(err, action), error_result())
