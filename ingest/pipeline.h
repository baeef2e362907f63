/* ingest/pipeline.h: what ingest() works with. A pipeline is where profiles go: one for the daemon, or one for a
 * command. A feed is where they come from: one target, one push or one import. The calls block. */
#pragma once

#include <stdatomic.h>

#include "core/processes.h"
#include "decoders/options.h"
#include "ingest/delta.h"
#include "ingest/health_buffer.h"
#include "storage/writer.h"

/* The memory that one decoding may use in a command, where no memory_limit applies. */
#define INTERACTIVE_JOB_BYTES (1024 * MIB)
/* The usual time between two scrapes. A gauge that comes alone is taken to stand for this long. */
#define DEFAULT_INTERVAL_MS (15 * SECOND_MS)
/* Under overload scrapes are late. Gaps that are at most an interval and this much apart are still one incident. */
#define OVERLOAD_SLACK_MS MINUTE_MS

/* Any number of feeds may share a pipeline, each on its own thread. */
struct pipeline {
    struct writer writer;
    /* A report on files sets this. It then gets the profiles, and the store gets only their watermarks. */
    struct consumer *consumer;
    bool has_one_file;           /* That report reads only one, so a snapshot repeats nothing and needs no watermark. */
    size_t job_bytes;            /* This limits the memory of one decoding. */
    size_t baseline_limit_bytes; /* This limits the baselines of all scraped targets together. */
    atomic_size_t baseline_bytes; /* They take this much now. */
    atomic_bool cancelled;        /* The daemon is stopping, so long reads should end. */
};

/* How a feed gets its input. ingest.h says what follows from each kind. */
enum feed_kind {
    FEED_IMPORT, /* A user has named files, for `import` or for a report. */
    FEED_SCRAPE, /* The daemon asks a process for snapshots, at an interval. */
    FEED_TAIL,   /* The daemon follows recordings as they grow, on disk or behind a URL. */
    FEED_PUSH,   /* A sender has pushed one profile. */
};

struct feed {
    struct pipeline *pipeline;
    struct origin origin;
    struct decode_options options;
    struct health_buffer health;

    /* The owner may set these after feed_init(). */
    enum feed_kind kind;
    bool subtracts_counters; /* Its snapshots are successive ones of one process, so counters become differences. */
    bool tells_jvms_apart;   /* Each JVM's folder in a repository is an instance of its own. */
    struct target_symbolizer *target_symbolizer;   /* A scrape may have this. */
    struct command_symbolizer *command_symbolizer; /* An import may have this. */
    struct feed *next_to_flush;                    /* This is for feed_flush_all(). */

    /* These are private to ingest(). */
    struct named_baseline *baselines;
    bool is_waiting_for_symbols;
    uint64_t last_gauge_hash; /* These are the event and the time of the last file that had a gauge. */
    int64_t last_gauge_ms;
    struct extra_event *extra_events; /* It is NULL, or has what is known of each of the options' extra events. */

    /* These are for /metrics, so any thread may read them. */
    _Atomic uint64_t tries, failures, read_bytes;
    /* These describe what the feed has stored. The first time is after the last while it has stored nothing. */
    int64_t first_ms, last_ms;
    bool has_stored_cumulative;
    char stored_service[128];  /* This is the name of the first service, cut to fit. */
    bool has_several_services; /* OTLP names its own services. */
};

/* Makes a feed of the kind FEED_IMPORT. It borrows what its arguments point to, and must not move until feed_release().
 * `source` is the target's URL or path, or NULL if the feed is not a target's. */
void feed_init(struct feed *feed, struct pipeline *pipeline, const struct origin *origin,
               const struct decode_options *options, const char *source);
void feed_release(struct feed *feed);

/* What one commit stores. Any member may be left out. */
struct batch {
    struct profile *profile;
    bool may_overlap; /* The profile's gauges may overlap stored ones: see struct store_options. */
    /* This runs first, in the same transaction. It checks and moves watermarks, and may drop some of the profile's
     * windows, or the whole profile. */
    bool (*prepare)(struct store *store, struct batch *batch, struct error *err);
    struct batch *next; /* The batches of a list are committed together. */
    struct feed *feed;  /* feed_commit() sets this. */
};

/* Commits all of a list of batches together with the feed's health buffer, or nothing. */
bool feed_commit(struct feed *feed, struct batch *batch, struct error *err);
/* Commits only the health buffer. If that fails, the buffer keeps what it has for the next commit. */
void feed_flush(struct feed *feed);
/* Does the same for a list of one pipeline's feeds, which `next_to_flush` links, in one transaction. Returns whether
 * all their buffers are empty. It accepts NULL. */
bool feed_flush_all(struct feed *first);

/* The feed's baseline of that name, which is empty if the name is new. It stays in place until feed_release(). Returns
 * NULL and sets `err` if memory runs out. */
struct baseline *feed_baseline(struct feed *feed, const char *name, struct error *err);
/* Moves `next` into `baseline`, which is one of the feed's. If that would take the baselines of all scrapes past their
 * limit, it leaves both empty and returns false. */
bool feed_replace_baseline(struct feed *feed, struct baseline *baseline, struct baseline *next);
/* These empty one of the feed's baselines, or all of them. */
void feed_drop_baseline(struct feed *feed, struct baseline *baseline);
void feed_drop_baselines(struct feed *feed);
