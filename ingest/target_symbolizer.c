#include "ingest/target_symbolizer.h"

#include <xxhash.h>

#include "ingest/deferred_symbolizer.h"
#include "remote/symbols/apply.h"
#include "storage/unsymbolized.h"

static uint64_t fresh_mark(void)
{
    return hash_seed ^ (uint64_t)time_monotonic_ms();
}

void target_symbolizer_init(struct target_symbolizer *names, const struct feed *feed, struct symbolizer *symbolizer,
                            const struct symbol_endpoint *endpoint, const struct http_settings *http)
{
    *names = (struct target_symbolizer){
        .feed = feed,
        .symbolizer = symbolizer,
        .since_doubt = fresh_mark(),
        .arena.limit_bytes = feed->pipeline->job_bytes,
        .due.arena = &names->arena,
        .endpoint = endpoint_resolver_make(endpoint, symbolizer->settings),
    };
    names->endpoint.http = endpoint->is_on_target ? http : NULL;
}

void target_symbolizer_release(struct target_symbolizer *names)
{
    arena_release(&names->arena);
    names->due = (struct symbols){&names->arena};
}

void target_symbolizer_note_restart(struct target_symbolizer *names)
{
    names->since_restart = names->since_doubt = fresh_mark();
}

void target_symbolizer_note_absence(struct target_symbolizer *names)
{
    names->since_doubt = fresh_mark();
}

/* Never 0. With random addresses it is the same after a restart of the daemon. */
static uint64_t identify_process(struct target_symbolizer *names, const struct snapshot *snapshot)
{
    const char *source = names->feed->health.source;

    if (snapshot->process_hash != names->last_process_hash) /* The mappings tell this restart on their own. */
        names->since_restart = 0;
    names->last_process_hash = snapshot->process_hash;
    return XXH3_64bits_withSeed(source, strlen(source),
                                snapshot->process_hash +
                                    (snapshot->has_random_addresses ? names->since_restart : names->since_doubt)) |
           1;
}

static unsigned resolvers_of(const struct target_symbolizer *names)
{
    return symbolizer_resolvers(names->symbolizer, names->endpoint.address->url);
}

void target_symbolizer_want(struct target_symbolizer *names, const struct snapshot *snapshot,
                            struct wanted_symbols *wanted)
{
    int64_t began_ms = time_now_ms();

    if (!resolvers_of(names) || !call_tree_needs_symbols(&snapshot->profile.tree, 0))
        return;
    *wanted = (struct wanted_symbols){.arena.limit_bytes = names->feed->pipeline->job_bytes,
                                      .symbols.arena = &wanted->arena,
                                      .process = identify_process(names, snapshot)};
    symbols_collect(&wanted->symbols, &snapshot->profile.tree, wanted->process);
    symbol_cache_load(&names->symbolizer->cache, &wanted->symbols);
    if (!names->may_ask)
        return;
    for (size_t i = 0; i < wanted->symbols.modules.count; i++)
        symbols_add_module(&names->due, &wanted->symbols.modules.items[i]);
    names->asked_at_ms = began_ms;
    symbol_cache_load_due(&names->symbolizer->cache, &names->due,
                          symbolizer_resolvers(names->symbolizer, names->endpoint.address->url &&
                                                                      backoff_is_due(&names->endpoint.backoff)));
    wanted->was_asked_for = names->due.all.count;
    if (!wanted->was_asked_for)
        target_symbolizer_release(names);
}

struct outcome {
    const struct target_symbolizer *names;
    struct resolution resolution;
    int64_t stored_since_ms; /* When the first address was wanted that is now named, and has been stored without. */
};

static bool write_outcome(struct store *store, void *context, struct error *err)
{
    const struct outcome *outcome = context;
    const struct origin *origin = &outcome->names->feed->origin;

    symbolizer_write_gaps(outcome->names->symbolizer, &outcome->resolution, origin, store);
    /* The window that wanted it ended a little earlier, and may be of another service with the same module. */
    store_wake_unsymbolized(store, outcome->stored_since_ms - HOUR_MS);
    return true;
}

bool target_symbolizer_resolve(struct target_symbolizer *names)
{
    struct outcome outcome = {
        names, {&names->due, names->endpoint.address->url ? &names->endpoint.resolver : NULL}, TIME_MAX_MS};
    bool has_failed = false;
    struct error ignored;

    symbolizer_resolve(names->symbolizer, &outcome.resolution);
    for (size_t i = 0; i < names->due.all.count; i++) {
        const struct symbol *symbol = &names->due.all.items[i];
        if (symbol->is_improved && symbol->wanted_since_ms <= MAX(names->stored_at_ms, names->asked_at_ms - 1))
            outcome.stored_since_ms = MIN(outcome.stored_since_ms, symbol->wanted_since_ms);
    }
    for (size_t i = 0; i < RESOLVER_COUNT; i++)
        has_failed |= outcome.resolution.failures[i].reason != NULL;
    if (has_failed || outcome.stored_since_ms < TIME_MAX_MS)
        writer_run(&names->feed->pipeline->writer, write_outcome, &outcome, &ignored);
    target_symbolizer_release(names);
    return outcome.stored_since_ms < TIME_MAX_MS;
}

struct profile *target_symbolizer_apply(struct target_symbolizer *names, struct wanted_symbols *wanted,
                                        struct profile *profile, struct profile *named)
{
    struct error ignored;

    if (!wanted->process)
        return profile;
    names->stored_at_ms = time_now_ms();
    if (wanted->was_asked_for)
        symbol_cache_load(&names->symbolizer->cache, &wanted->symbols);
    return symbols_apply(&wanted->symbols, profile, wanted->process, names->feed->options.max_stack_depth,
                         &wanted->arena, named, &ignored)
               ? named
               : profile;
}
