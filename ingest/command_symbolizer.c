/* ingest/command_symbolizer.c: the addresses of all profiles go into one set, so that an answer serves every later
 * profile too. They are collected even if no resolver is configured, so that the warning at the end can name the binary
 * that is needed. */
#include "ingest/command_symbolizer.h"

#include "core/log.h"
#include "core/threads.h"
#include "remote/symbols/apply.h"

void command_symbolizer_init(struct command_symbolizer *command, const struct symbol_settings *settings,
                             const struct symbol_endpoint *endpoint)
{
    *command = (struct command_symbolizer){.endpoint = endpoint_resolver_make(endpoint, settings),
                                           .symbols.arena = &command->arena};
    symbolizer_init(&command->symbolizer, settings, false);
}

static struct resolver *endpoint_of(struct command_symbolizer *command)
{
    return command->endpoint.address->url ? &command->endpoint.resolver : NULL;
}

/* A few addresses without symbols are normal, so this warns only if they are more than half of all frames. It names the
 * module that has the most. */
static void warn_of_unsymbolized(struct command_symbolizer *command)
{
    const struct symbols *symbols = &command->symbols;
    size_t *missing_counts = arena_array(&command->arena, symbols->modules.count, sizeof *missing_counts), total = 0,
           worst = 0;

    for (size_t i = 0; missing_counts && i < symbols->all.count; i++) {
        size_t module = symbols->all.items[i].key.module;
        missing_counts[module] += !symbols->all.items[i].frames;
        total += !symbols->all.items[i].frames;
        worst = missing_counts[module] > missing_counts[worst] ? module : worst;
    }
    if (!total || 2 * total <= symbols->all.count + command->symbolized_frame_count)
        return;
    const struct module *module = &symbols->modules.items[worst];
    log_warning("%zu addresses have no name, most of them in %s%s%s; %s", total,
                *module->file ? module->file : "no known file", *module->build_id ? " with build id " : "",
                module->build_id,
                symbolizer_resolvers(&command->symbolizer, endpoint_of(command))
                    ? "none of the sources given has symbols for that build"
                    : "--binary, --debuginfod or --symbols says where to find them");
}

void command_symbolizer_close(struct command_symbolizer *command)
{
    if (command->symbols.all.count)
        warn_of_unsymbolized(command);
    symbolizer_close(&command->symbolizer);
    arena_release(&command->arena);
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

bool command_symbolizer_apply(struct command_symbolizer *command, const struct profile **profile, size_t max_depth,
                              struct arena *arena, struct health_buffer *health, struct error *err)
{
    const struct profile *given = *profile;

    ASSERT_MAY_BLOCK();
    if (!command || !call_tree_needs_symbols(&given->tree, 0))
        return true;
    struct resolution resolution = {&command->symbols, endpoint_of(command)};
    symbols_collect(&command->symbols, &given->tree, 0);
    for (size_t i = 1; i < given->tree.frames.count; i++)
        command->symbolized_frame_count += !(given->tree.frames.items[i].flags & FRAME_UNSYMBOLIZED);
    if (!symbolizer_resolvers(&command->symbolizer, resolution.endpoint))
        return true;
    symbolizer_resolve(&command->symbolizer, &resolution);
    for (size_t i = 0; i < RESOLVER_COUNT; i++)
        if (resolution.failures[i].reason)
            report_failure(&resolution.failures[i], given, health);

    struct profile *symbolized = arena_array(arena, 1, sizeof *symbolized);
    *profile = symbolized;
    if (!symbolized)
        return arena_error(arena, err);
    return arena_check(&command->arena, err) &&
           symbols_apply(&command->symbols, given, 0, max_depth, arena, symbolized, err);
}
