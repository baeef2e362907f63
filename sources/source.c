/* sources/source.c: the table of source types. Each row is defined beside the code of its type. */
#include "sources/source.h"

#include "core/threads.h"

extern const struct source_type pprof_source, jfr_files_source, jfr_http_source;

const struct source_type *const source_types[] = {&pprof_source, &jfr_files_source, &jfr_http_source};
const size_t source_type_count = COUNT_OF(source_types);

void source_init(struct source *source, struct source_context *context, const struct target_config *target,
                 struct decode_options options)
{
    ASSERT_LOOP_THREAD();
    source->target = target;
    source->context = context;
    options.max_stack_depth = (size_t)target->max_stack_depth;
    options.attributes = target->attributes;
    feed_init(&source->feed, &context->pipeline, &target->origin, &options, target->source);
}
