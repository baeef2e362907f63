#include "ingest/command_symbolizer.h"

#include "core/log.h"
#include "remote/symbols/apply.h"

void command_symbolizer_init(struct command_symbolizer *names, const struct symbol_settings *settings,
                             const struct symbol_endpoint *endpoint)
{
    *names = (struct command_symbolizer){.endpoint = endpoint_resolver_make(endpoint, settings),
                                         .symbols.arena = &names->arena};
    symbolizer_init(&names->symbolizer, settings, false);
}

static struct resolver *endpoint_of(struct command_symbolizer *names)
{
    return names->endpoint.address->url ? &names->endpoint.resolver : NULL;
}

static void warn_of_unnamed(struct command_symbolizer *names)
{
    const struct symbols *symbols = &names->symbols;
    size_t *unnamed = arena_array(&names->arena, symbols->modules.count, sizeof *unnamed), total = 0, worst = 0;

    for (size_t i = 0; unnamed && i < symbols->all.count; i++) {
        size_t module = symbols->all.items[i].key.module;
        unnamed[module] += !symbols->all.items[i].frames;
        total += !symbols->all.items[i].frames;
        worst = unnamed[module] > unnamed[worst] ? module : worst;
    }
    if (!total || 2 * total <= symbols->all.count + names->named_frame_count)
        return;
    const struct module *module = &symbols->modules.items[worst];
    log_warning("%zu addresses have no name, most of them in %s%s%s; %s", total,
                *module->file ? module->file : "no known file", *module->build_id ? " with build id " : "",
                module->build_id,
                symbolizer_resolvers(&names->symbolizer, endpoint_of(names))
                    ? "none of the sources given has symbols for that build"
                    : "--binary, --debuginfod or --symbols says where to find them");
}

void command_symbolizer_close(struct command_symbolizer *names)
{
    if (names->symbols.all.count)
        warn_of_unnamed(names);
    symbolizer_close(&names->symbolizer);
    arena_release(&names->arena);
}

static void report_failure(const struct resolver_failure *failure, const struct profile *profile,
                           struct health_buffer *health)
{
    int64_t end_ms = profile->windows.count ? profile->windows.items->end_ms : time_now_ms();

    if (health)
        health_buffer_add_gap(health, (struct gap){end_ms, end_ms, .reason = failure->reason, .count = 1,
                                                   .detail = failure->error.message});
    else
        log_warning("%s", failure->error.message);
}

bool command_symbolizer_apply(struct command_symbolizer *names, const struct profile **profile, size_t max_depth,
                              struct arena *arena, struct health_buffer *health, struct error *err)
{
    const struct profile *given = *profile;

    if (!names || !call_tree_needs_symbols(&given->tree, 0))
        return true;
    struct resolution resolution = {&names->symbols, endpoint_of(names)};
    symbols_collect(&names->symbols, &given->tree, 0);
    for (size_t i = 1; i < given->tree.frames.count; i++)
        names->named_frame_count += !(given->tree.frames.items[i].flags & FRAME_UNRESOLVED);
    if (!symbolizer_resolvers(&names->symbolizer, resolution.endpoint))
        return true;
    symbolizer_resolve(&names->symbolizer, &resolution);
    for (size_t i = 0; i < RESOLVER_COUNT; i++)
        if (resolution.failures[i].reason)
            report_failure(&resolution.failures[i], given, health);

    struct profile *named = arena_array(arena, 1, sizeof *named);
    *profile = named;
    return (named || arena_error(arena, err)) && arena_check(&names->arena, err) &&
           symbols_apply(&names->symbols, given, 0, max_depth, arena, named, err);
}
