/* ingest/pipeline.h: where decoded profiles go. The daemon, `import` and reports on files all use it. Calls block. */
#pragma once

#include <stdatomic.h>

#include "decoders/options.h"
#include "ingest/health_buffer.h"
#include "storage/writer.h"

/* What one decoding may use when a person has started it, and no memory_limit applies. */
#define INTERACTIVE_JOB_BYTES (1024 * MIB)

struct pipeline {
    struct writer writer;
    struct consumer *consumer; /* If set, it gets the profiles, and the store only their watermarks. */
    size_t job_bytes;
    size_t baseline_limit_bytes; /* For the previous scrapes of all targets together. */
    atomic_size_t baseline_bytes;
    atomic_bool cancelled;
};

/* One target, or one import. */
struct feed {
    struct pipeline *pipeline;
    struct origin origin;
    struct decode_options options;
    struct health_buffer health;

    bool tells_jvms_apart; /* Each folder of a repository is an instance. */
    bool is_pushed;        /* It is no target, but nobody watches it as one would an import. */
    _Atomic uint64_t tries, failures, read_bytes;

    /* Of what it has added. */
    int64_t first_ms, last_ms;
};

/* Borrows what its arguments point to. The feed must not move until feed_release(). `source` is as in a journal. */
void feed_init(struct feed *feed, struct pipeline *pipeline, const struct origin *origin,
               const struct decode_options *options, const char *source);
void feed_release(struct feed *feed);

/* One commit. Any member may be left out. */
struct batch {
    struct profile *profile;
    bool may_overlap; /* As in store_options. */
    /* Runs first, in the same transaction: it checks and moves watermarks, and may drop windows of the profile. */
    bool (*prepare)(struct store *store, struct batch *batch, struct error *err);
    struct feed *feed; /* Set by feed_commit(). */
};

/* Commits all of `batch` and the feed's journal, or nothing. */
bool feed_commit(struct feed *feed, struct batch *batch, struct error *err);
/* Commits the journal. If that fails, the journal keeps what it has for the next commit. */
void feed_flush(struct feed *feed);
