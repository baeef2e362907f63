/* query/runtime_frames.h: tells the functions of a language's runtime from those of the program, by their names. */
#pragma once

#include <stdbool.h>

enum runtime_level {
    RUNTIME_NONE,    /* It is the program's own function, or that of a library which the program chose. */
    RUNTIME_LIBRARY, /* It is in the runtime or the standard library, such as a queue or a connection. */
    RUNTIME_WAITING, /* Every wait of its kind passes through it, so it says nothing about the cause. */
};

enum runtime_level function_runtime_level(const char *name);
/* Whether a function is worth naming as a cause. That excludes more than the runtime: all of Go's standard library,
 * the wrappers that compilers generate, and the frames that stand for missing information. */
bool function_is_of_program(const char *name);

/* What a function of a thread pool says about the thread that is in it. */
enum idleness {
    IDLE_NEVER,
    IDLE_IF_WAITING, /* The thread waits for work if the next function has the level RUNTIME_WAITING. */
    IDLE_ALWAYS,
};

enum idleness function_idleness(const char *name);
