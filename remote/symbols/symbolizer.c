#include "remote/symbols/symbolizer.h"

#include <stdlib.h>

/* A miss is tried again after as long as it has lasted, from this up to the expiry. */
#define FIRST_MISS_MS (5 * SECOND_MS)

/* The key stands here too, so that to sort many does not take a cache miss for each comparison. */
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

static void take_answers(const struct symbolizer *symbolizer, const struct lookup *lookup, enum resolver_id id,
                         const struct due_symbol *symbols)
{
    int64_t now_ms = time_now_ms();

    for (size_t i = 0; i < lookup->count; i++) {
        struct symbol *symbol = symbols[i].symbol;
        enum symbol_quality before = symbol->quality;
        int64_t wait_ms =
            MIN(MAX(now_ms - symbol->wanted_since_ms, FIRST_MISS_MS), symbolizer->settings->miss_expiry_ms);
        symbol_learn(symbol, lookup_answer(lookup, i), lookup->lasting);
        symbol->is_improved |= symbol->quality > before;
        symbol->is_changed = true;
        symbol->due_ms[id] = lookup->due_ms ? lookup->due_ms : now_ms + wait_ms;
    }
}

/* `symbols` are of one module, in order. */
static void inquire(struct symbolizer *symbolizer, struct resolution *resolution, enum resolver_id id,
                    const struct due_symbol *symbols, size_t count)
{
    struct resolver *resolvers[RESOLVER_COUNT] = {resolution->endpoint, &symbolizer->debuginfod.resolver,
                                                  &symbolizer->files.resolver};
    struct arena *lasting = resolution->symbols->arena, arena = {.limit_bytes = lasting->limit_bytes};
    uint64_t *offsets = arena_array(&arena, count, sizeof *offsets);
    struct lookup lookup = {&resolution->symbols->modules.items[symbols[0].key.module],
                            offsets,
                            count,
                            &arena,
                            lasting,
                            &symbolizer->cancelled,
                            arena_array(&arena, count, sizeof *lookup.answers)};
    struct error err;

    if (offsets && lookup.answers) {
        for (size_t i = 0; i < count; i++)
            offsets[i] = symbols[i].key.offset;
        bool ok = resolvers[id]->prepare(resolvers[id], &lookup, &err);
        if (!ok && !symbolizer->cancelled)
            resolution->failures[id] = (struct resolver_failure){resolvers[id]->gap_reason, err};
        if (ok || !symbolizer->cancelled)
            take_answers(symbolizer, &lookup, id, symbols);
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
        inquire(symbolizer, resolution, id, due.items + first, end - first);
        if (symbolizer->uses_cache)
            symbol_cache_save(&symbolizer->cache, symbols);
    }
    arena_free(symbols->arena, due.items);
}

void symbolizer_resolve(struct symbolizer *symbolizer, struct resolution *resolution)
{
    for (enum resolver_id id = 0; id < RESOLVER_COUNT; id++)
        if (symbolizer_resolvers(symbolizer, resolution->endpoint) & RESOLVER_BIT(id))
            run_resolver(symbolizer, resolution, id);
}
