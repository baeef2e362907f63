/* host/helper/attach.h: HotSpot's attach protocol, by which jcmd sends commands to a running JVM. The caller is a child
 * of the helper that has become the JVM's owner. */
#pragma once

#include "host/helper/jvm.h"

/* Says why the JVM cannot be attached to, or returns NULL. It changes nothing. `*is_starting` is set if the obstacle
 * should pass within seconds. */
const char *attach_find_obstacle(const struct proc *proc, const struct jvm *jvm, bool *is_starting);

struct attachment {
    const struct proc *proc;
    const struct jvm *jvm;
    int trigger;        /* This is the file that asks the JVM to listen, or -1. It is locked. */
    bool is_unanswered; /* The JVM was signalled and did not listen, so the file must stay. */
};

/* Makes the JVM listen, if that is safe. No other Stackwell attaches to it until attach_end(), which the caller calls
 * in either case. */
bool attach_begin(struct attachment *attachment, const struct proc *proc, const struct jvm *jvm, struct error *err);
/* Sends one command, and yields what it has printed. */
bool attach_ask(const struct attachment *attachment, const char *command, const char *argument, struct arena *arena,
                struct bytes *output, struct error *err);
/* Sets an error that quotes the output of a command that has failed. Returns false. */
bool attach_quote_failure(struct bytes output, struct error *err);
void attach_end(struct attachment *attachment);
