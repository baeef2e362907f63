/* decoders/jfr/stacks.h: turns the keys of stacks and threads into nodes and strings of a call tree, each once. */
#pragma once

#include "core/call_tree.h"
#include "decoders/jfr/pools.h"
#include "decoders/options.h"

struct jfr_name {
    uint32_t id;
    bool is_incomplete; /* It has a placeholder for something that the chunk does not define. */
};

struct named_constant {
    struct constant_key {
        uint64_t type_id, key;
        uint64_t purpose; /* Nothing stops a chunk from using one constant as a stack and as a thread. */
    } key;
    struct jfr_name name;
};

struct named_frame {
    struct frame_key {
        uint64_t method, line, frame_type;
    } key;
    struct jfr_name name;
};

/* Start with the first four members set. It is good for as long as the pools and their metadata do not change. */
struct jfr_names {
    struct jfr_pools *pools;
    const struct decode_options *options;
    struct call_tree *tree;
    struct arena *scratch;
    TABLE(struct named_constant) constants;
    TABLE(struct named_frame) frames;
    struct jfr_plan frame_plan;
    ARRAY(struct frame_key) keys; /* Scratch, as are the next two. */
    id_array stack;
    byte_array text;
};

/* `field` is the one that held `key`, and may be NULL. */
struct jfr_name jfr_names_stack(struct jfr_names *names, const struct jfr_field *field, uint64_t key);
struct jfr_name jfr_names_thread(struct jfr_names *names, const struct jfr_field *field, uint64_t key);
/* The text of a constant such as a thread's state; "" if there is none. */
const char *jfr_names_text(struct jfr_names *names, const struct jfr_field *field, uint64_t key);

/* Removes, in place, the numbers and addresses from the names of lambdas, hidden classes, reflection accessors and
 * proxies. `name` has dots between its packages. */
void jfr_class_name_fold(char *name);
