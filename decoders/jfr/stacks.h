/* decoders/jfr/stacks.h: resolves the keys of stacks and threads to the nodes and strings of a call tree. It borrows
 * the pools and the tree, and its caches live in the scratch arena of one pass. */
#pragma once

#include "core/call_tree.h"
#include "decoders/jfr/pools.h"
#include "decoders/options.h"

struct jfr_resolved {
    uint32_t id;        /* It is the id of a node, a frame or a string in the tree. */
    bool is_incomplete; /* It has a placeholder for something that the chunk does not define. */
};

struct resolved_constant {
    struct constant_key {
        uint64_t type_id, key;
        uint64_t purpose; /* It is the resolving function, since one constant could serve as a stack and a thread. */
    } key;
    struct jfr_resolved resolved;
};

struct resolved_frame {
    struct frame_key {
        uint64_t method;
        uint32_t line, frame_type;
    } key;
    struct jfr_resolved resolved;
};

/* Start with the first four members set. It is valid as long as the pools and their metadata do not change. */
struct jfr_stacks {
    struct jfr_pools *pools;
    const struct decode_options *options;
    struct call_tree *tree;
    struct arena *scratch;
    TABLE(struct resolved_constant) constants;
    TABLE(struct resolved_frame) frames;
    struct jfr_plan frame_plan;
    /* These three are buffers, which each stack or text uses again. */
    ARRAY(struct frame_key) keys;
    id_array stack;
    byte_array text;
};

/* These return the node of a stack, and the name of a thread. `field` is the field that held `key`. It is NULL if the
 * event has no such field, and the result is then a placeholder. */
struct jfr_resolved jfr_stacks_node(struct jfr_stacks *stacks, const struct jfr_field *field, uint64_t key);
struct jfr_resolved jfr_stacks_thread(struct jfr_stacks *stacks, const struct jfr_field *field, uint64_t key);
/* Returns a class as Java source spells it, a thread's name, or any other text. It lasts until the next call here. */
struct bytes jfr_stacks_spell(struct jfr_stacks *stacks, struct jfr_value value);
/* Returns the text of a constant such as a thread's state, or "" if there is none. */
const char *jfr_stacks_text(struct jfr_stacks *stacks, const struct jfr_field *field, uint64_t key);

/* Gives a generated class the same name in every run of a program. It removes, in place, the numbers and addresses from
 * the names of lambdas, hidden classes, reflection accessors and proxies. `name` has dots between its packages. */
void jfr_class_name_fold(char *name);
