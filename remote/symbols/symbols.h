/* remote/symbols/symbols.h: the addresses that profiles want names for, and what is known of each. */
#pragma once

#include "core/profile.h"
#include "core/times.h"

/* In the order in which they are tried. */
enum resolver_id { RESOLVER_ENDPOINT, RESOLVER_DEBUGINFOD, RESOLVER_FILES, RESOLVER_COUNT };

#define RESOLVER_BIT(id) (1U << (id))

enum symbol_quality { SYMBOL_UNKNOWN, SYMBOL_NAME, SYMBOL_LINES };

/* The most inlined frames that one address keeps. */
#define SYMBOL_MAX_FRAMES 256

/* One mapping of one build; with no build id, of one process. */
struct module {
    uint64_t key;
    uint64_t start, limit, file_offset, process; /* As in the latest profile that had it. */
    const char *file;
    const char *build_id; /* Empty if unknown. If the profile had none, it is that of a local file. */
    bool has_symbols;
};

struct symbol {
    struct symbol_key {
        uint64_t module; /* An index. */
        uint64_t offset; /* In its file. */
    } key;
    /* A line of "name <tab> file <tab> line <tab> the function's first line" for each frame, the innermost first. */
    const char *frames;
    enum symbol_quality quality;
    bool is_changed, is_improved;   /* By a resolver. */
    int64_t wanted_since_ms;        /* 0 until the cache knows it. */
    int64_t due_ms[RESOLVER_COUNT]; /* When each may be asked again. */
};

/* Start with {.arena = arena}. A failure shows in the arena. */
struct symbols {
    struct arena *arena;
    TABLE(struct module) modules;
    TABLE(struct symbol) all;
};

/* Adds all mappings of `tree`, and its improvable frames. `process` stands for the run of the process, or is 0. */
void symbols_collect(struct symbols *symbols, const struct call_tree *tree, uint64_t process);
/* These two return NULL if the arena fails. The result is valid until the next is added. */
struct module *symbols_add_module(struct symbols *symbols, const struct module *module);
struct symbol *symbols_add(struct symbols *symbols, size_t module, uint64_t offset);
/* What `mapping`, which is in `tree`, comes to. Its strings are the tree's. */
struct module module_of(const struct call_tree *tree, uint32_t mapping, uint64_t process);
/* NULL if the frame was not collected. */
const struct symbol *symbols_find(const struct symbols *symbols, const struct module *module, uint64_t address);

/* Takes a copy of `frames` if they say more than is known. Accepts "", for none. */
void symbol_learn(struct symbol *symbol, const char *frames, struct arena *arena);
/* When one of `resolvers`, a set of RESOLVER_BIT(), should be asked for it. TIME_MAX_MS if none can add anything. */
int64_t symbol_due_ms(const struct symbol *symbol, unsigned resolvers);

static inline uint64_t module_address(const struct module *module, uint64_t offset)
{
    return offset - module->file_offset + module->start;
}
