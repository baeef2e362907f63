/* remote/symbols/symbolizer.c: for each resolver, the addresses that are due are sorted by module, and each module
 * becomes one lookup. Every address that was asked about then gets the time at which that resolver may be asked
 * again. */
#include "remote/symbols/symbolizer.h"

#include <stdlib.h>

#include "core/threads.h"

/* A miss is retried after as long as the address has been wanted, but after at least this and at most `miss_expiry_ms`.
 * So the wait doubles without a struct backoff, which the cache would have to store for each address and resolver. */
#define FIRST_MISS_MS (5 * SECOND_MS)

/* The key is copied here, so that sorting does not follow a pointer for each comparison. */
struct due_symbol {
    struct symbol_key key;
    struct symbol *symbol;
};

void symbolizer_init(struct symbolizer *symbolizer, const struct symbol_settings *settings, bool uses_cache)
{
    *symbolizer =
        (struct symbolizer){.settings = settings, .files = file_resolver_make(settings), .uses_cache = uses_cache};
    debuginfod_resolver_init(&symbolizer->debuginfod, settings);
    symbol_cache_init(&symbolizer->cache, settings);
}

void symbolizer_close(struct symbolizer *symbolizer)
{
    symbol_cache_close(&symbolizer->cache);
}

unsigned symbolizer_resolvers(const struct symbolizer *symbolizer, bool has_endpoint)
{
    return (has_endpoint ? RESOLVER_BIT(RESOLVER_ENDPOINT) : 0) |
           (symbolizer->settings->debuginfod_urls.count ? RESOLVER_BIT(RESOLVER_DEBUGINFOD) : 0) |
           (symbolizer->settings->paths.count ? RESOLVER_BIT(RESOLVER_FILES) : 0);
}

static int64_t due_ms_of(const struct resolution *resolution, const struct symbol *symbol, unsigned resolvers)
{
    const struct module *module = &resolution->symbols->modules.items[symbol->key.module];
    /* Address 0 stands for an unknown address. */
    bool can_be_asked =
        (*module->build_id || !resolution->needs_build_id) && module_address(module, symbol->key.offset);

    return can_be_asked ? symbol_due_ms(symbol, resolvers) : TIME_MAX_MS;
}

int64_t symbolizer_due_ms(const struct symbolizer *symbolizer, const struct resolution *resolution)
{
    unsigned resolvers = symbolizer_resolvers(symbolizer, resolution->endpoint);
    int64_t due_ms = TIME_MAX_MS;

    for (size_t i = 0; i < resolution->symbols->all.count; i++)
        due_ms = MIN(due_ms, due_ms_of(resolution, &resolution->symbols->all.items[i], resolvers));
    return due_ms;
}

static int compare_keys(const void *left, const void *right)
{
    const struct symbol_key *a = left, *b = right;

    return a->module != b->module ? COMPARE(a->module, b->module) : COMPARE(a->offset, b->offset);
}

/* Stores the answers of a lookup in its symbols, and schedules the next lookup of each. */
static void store_answers(const struct symbolizer *symbolizer, const struct lookup *lookup, enum resolver_id id,
                          const struct due_symbol *symbols)
{
    int64_t now_ms = time_now_ms();

    for (size_t i = 0; i < lookup->count; i++) {
        struct symbol *symbol = symbols[i].symbol;
        enum symbol_quality before = symbol->quality;
        int64_t wait_ms =
            MIN(MAX(now_ms - symbol->wanted_since_ms, FIRST_MISS_MS), symbolizer->settings->miss_expiry_ms);
        symbol_improve(symbol, lookup_answer(lookup, i), lookup->symbols_arena);
        symbol->is_improved |= symbol->quality > before;
        symbol->is_changed = true;
        symbol->due_ms[id] = lookup->due_ms ? lookup->due_ms : now_ms + wait_ms;
    }
}

/* Asks one resolver about `symbols`, which are of one module and in order of offset. */
static void run_lookup(struct symbolizer *symbolizer, struct resolution *resolution, enum resolver_id id,
                       const struct due_symbol *symbols, size_t count)
{
    struct resolver *resolvers[RESOLVER_COUNT] = {resolution->endpoint, &symbolizer->debuginfod.resolver,
                                                  &symbolizer->files.resolver};
    struct arena *symbols_arena = resolution->symbols->arena, arena = {.limit_bytes = symbols_arena->limit_bytes};
    uint64_t *offsets = arena_array(&arena, count, sizeof *offsets);
    struct lookup lookup = {
        .module = &resolution->symbols->modules.items[symbols[0].key.module],
        .offsets = offsets,
        .count = count,
        .arena = &arena,
        .symbols_arena = symbols_arena,
        .cancelled = &symbolizer->cancelled,
        .answers = arena_array(&arena, count, sizeof *lookup.answers),
    };
    struct error err;

    if (offsets && lookup.answers) {
        for (size_t i = 0; i < count; i++)
            offsets[i] = symbols[i].key.offset;
        bool ok = resolvers[id]->prepare(resolvers[id], &lookup, &err);
        /* A lookup that was cancelled is neither a failure to report nor a miss to remember. */
        if (!ok && !symbolizer->cancelled)
            resolution->failures[id] = (struct resolver_failure){resolvers[id]->gap_reason, err};
        if (ok || !symbolizer->cancelled)
            store_answers(symbolizer, &lookup, id, symbols);
    }
    arena_release(&arena);
}

static void run_resolver(struct symbolizer *symbolizer, struct resolution *resolution, enum resolver_id id)
{
    struct symbols *symbols = resolution->symbols;
    ARRAY(struct due_symbol) due = {0};
    int64_t now_ms = time_now_ms();

    for (size_t i = 0; i < symbols->all.count; i++)
        if (due_ms_of(resolution, &symbols->all.items[i], RESOLVER_BIT(id)) <= now_ms)
            array_add(symbols->arena, &due, (struct due_symbol){symbols->all.items[i].key, &symbols->all.items[i]});
    if (!due.count)
        return;
    qsort(due.items, due.count, sizeof *due.items, compare_keys);
    for (size_t first = 0, end = 0; first < due.count && !symbolizer->cancelled; first = end) {
        while (end < due.count && due.items[end].key.module == due.items[first].key.module)
            end++;
        run_lookup(symbolizer, resolution, id, due.items + first, end - first);
        if (symbolizer->uses_cache)
            symbol_cache_save(&symbolizer->cache, symbols);
    }
    arena_free(symbols->arena, due.items);
}

void symbolizer_resolve(struct symbolizer *symbolizer, struct resolution *resolution)
{
    ASSERT_MAY_BLOCK();
    for (enum resolver_id id = 0; id < RESOLVER_COUNT; id++)
        if (symbolizer_resolvers(symbolizer, resolution->endpoint) & RESOLVER_BIT(id))
            run_resolver(symbolizer, resolution, id);
}
