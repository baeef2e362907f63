/* ingest/parts.c: each part goes through the stages of a snapshot, as an input of its own. The profiler of a whole host
 * sends a small part for each process, and a commit for each would write far more than the parts hold. So they are
 * committed in groups. If a commit fails for a cause that may pass, the input fails, and can be given again: the parts
 * that were stored by then are repeats. */
#include "ingest/parts.h"

#include <stdio.h>

#include "core/log.h"
#include "ingest/snapshots.h"

#define GROUP_MAX_PARTS 128
/* A group is also full when it takes the memory limit of one job divided by this. */
#define GROUP_SHARE_OF_JOB 8

/* One part. Its input is a copy of the whole, whose callbacks it passes on. */
struct member {
    struct input input;
    struct input *whole;
    struct decoded_part decoded;
    size_t profile_count;
};

struct group {
    struct part_sink sink;
    struct feed *feed;
    struct input *input;
    int64_t shift_ms;
    size_t profile_count; /* The input has announced this many profiles so far. */
    struct member *members;
    size_t count, bytes;
    struct error refusal; /* This is why the first part was refused, if any was. */
};

static void release_member(struct member *member)
{
    if (member->input.decoded)
        snapshots_release(&member->input);
}

static void refuse(struct group *group, const struct member *member, const struct error *cause)
{
    if (group->input->refuse_part)
        group->input->refuse_part(group->input, member->decoded.snapshot->profile.origin.service, member->profile_count,
                                  cause);
    else if (!group->refusal.kind)
        group->refusal = *cause;
}

static bool commit_group(struct group *group, struct error *err)
{
    if (!group->count)
        return true;
    for (size_t i = 1; i < group->count; i++)
        group->members[i - 1].decoded.batch->next = group->members[i].decoded.batch;

    bool is_stored = feed_commit(group->feed, group->members->decoded.batch, err);
    bool is_refused = !is_stored && error_is_about_input(err);
    for (size_t i = 0; i < group->count; i++) {
        if (is_refused)
            refuse(group, &group->members[i], err);
        release_member(&group->members[i]);
    }
    group->input->accepted_parts += is_stored ? group->count : 0;
    group->count = group->bytes = 0;
    return is_stored || is_refused;
}

static bool admit_member(struct input *input, const struct origin *origin, const char *event, struct error *err)
{
    struct input *whole = CONTAINER_OF(input, struct member, input)->whole;

    return !whole->admit || whole->admit(whole, origin, event, err);
}

static bool take_part(struct part_sink *sink, struct snapshot_part *part, struct error *err)
{
    struct group *group = CONTAINER_OF(sink, struct group, sink);
    struct input *whole = group->input;
    struct member *member = &group->members[group->count];

    *member = (struct member){*whole, whole, .profile_count = part->profile_count};
    member->input.err = err;
    member->input.admit = admit_member;
    if (!snapshots_decode_part(group->feed, &member->input, part, group->shift_ms, &member->decoded)) {
        if (error_is_about_input(err))
            refuse(group, member, err);
        release_member(member);
        return error_is_about_input(err);
    }
    whole->states_time |= member->input.states_time;
    if (member->decoded.snapshot->warning)
        snprintf(whole->warning, sizeof whole->warning, "%s", member->decoded.snapshot->warning);
    group->bytes += member->decoded.bytes;
    return (++group->count < GROUP_MAX_PARTS && group->bytes < group->feed->pipeline->job_bytes / GROUP_SHARE_OF_JOB) ||
           commit_group(group, err);
}

static bool expect_profiles(struct part_sink *sink, size_t profile_count, struct error *err)
{
    struct group *group = CONTAINER_OF(sink, struct group, sink);
    size_t limit = group->input->max_profiles;

    group->profile_count += profile_count;
    return !limit || group->profile_count <= limit ||
           error_set(err, ERROR_LIMIT, "it has more profiles than the limit of %zu", limit);
}

/* A user may say when an input ends, and all its parts are then moved alike. That takes a pass to find the last. */
struct end_search {
    struct part_sink sink;
    const struct feed *feed;
    int64_t end_ms;
};

static bool note_end(struct part_sink *sink, struct snapshot_part *part, struct error *err)
{
    struct end_search *search = CONTAINER_OF(sink, struct end_search, sink);
    struct arena arena = {.limit_bytes = search->feed->pipeline->job_bytes};
    struct snapshot snapshot;
    struct error ignored;

    if (part->decode(part, &arena, &snapshot, &ignored))
        search->end_ms = MAX(search->end_ms, snapshot.end_ms);
    arena_release(&arena);
    return true;
}

bool parts_store(struct feed *feed, struct input *input, const struct content *content)
{
    struct arena arena = {0};
    struct group group = {{take_part, expect_profiles},
                          feed,
                          input,
                          .members = arena_resize(&arena, NULL, GROUP_MAX_PARTS * sizeof *group.members)};
    struct end_search search = {{note_end}, feed};
    struct error *err = input->err, later;

    if (!group.members)
        return arena_error(&arena, err);
    if (input->stated_end_ms) {
        content_split(content, &feed->options, &feed->origin, &search.sink, &later);
        group.shift_ms = input->stated_end_ms - search.end_ms;
    }
    /* The messages of a file that come before a bad one are stored, as the chunks of a recording are. */
    bool ok = content_split(content, &feed->options, &feed->origin, &group.sink, err);
    ok = commit_group(&group, ok ? err : &later) && ok;
    arena_release(&arena);
    if (*input->warning && feed->kind == FEED_IMPORT)
        log_warning("%s: %s", input->name, input->warning);
    if (ok && group.refusal.kind)
        *err = group.refusal;
    return ok && !group.refusal.kind;
}
