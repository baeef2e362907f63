/* sources/jfr/repository_watch.h: tells when a file comes or goes in the folder of a discovered JVM. The daemon may
 * lack the permission to watch that folder, so the helper adds the watch to an inotify instance of the daemon's. Loop
 * thread only. */
#pragma once

#include <uv.h>

#include "core/bytes.h"

/* The owner sets `on_change`. */
struct repository_watch {
    void (*on_change)(struct repository_watch *watch);
    int number; /* This is inotify's number for the watch, or -1. */
    struct repository_watch *next;
};

/* Returns the descriptor to pass to the helper, or -1. It stays open for as long as the process lives. */
int repository_watch_start(struct repository_watch *watch, uv_loop_t *loop);
/* Takes the number that the helper has answered with, which may be -1. Returns whether the watch is new. */
bool repository_watch_set(struct repository_watch *watch, int number);
void repository_watch_stop(struct repository_watch *watch);
