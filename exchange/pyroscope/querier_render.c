/* exchange/pyroscope/querier_render.c: turns the parameters into a request for SelectMergeStacktraces or Diff, and
 * writes the reply in the JSON form that Pyroscope calls a flamebearer. */
#include "exchange/pyroscope/querier_render.h"

#include "core/json.h"
#include "core/text.h"
#include "exchange/pyroscope/querier_catalog.h"
#include "exchange/pyroscope/querier_stacks.h"
#include "server/replies.h"

#define MEMBER(name) offsetof(struct render_request, name)

static const struct render_parameter {
    const char *key;
    size_t offset;
    enum { FOR_BOTH, FOR_ONE_GRAPH, FOR_DIFF } route;
} parameters[] = {
    {"query", MEMBER(sides[0].query), FOR_ONE_GRAPH}, {"from", MEMBER(sides[0].from), FOR_ONE_GRAPH},
    {"until", MEMBER(sides[0].until), FOR_ONE_GRAPH}, {"leftQuery", MEMBER(sides[0].query), FOR_DIFF},
    {"leftFrom", MEMBER(sides[0].from), FOR_DIFF},    {"leftUntil", MEMBER(sides[0].until), FOR_DIFF},
    {"rightQuery", MEMBER(sides[1].query), FOR_DIFF}, {"rightFrom", MEMBER(sides[1].from), FOR_DIFF},
    {"rightUntil", MEMBER(sides[1].until), FOR_DIFF}, {"format", MEMBER(format), FOR_BOTH},
    {"max-nodes", MEMBER(max_nodes), FOR_BOTH},       {"maxNodes", MEMBER(max_nodes), FOR_BOTH},
};

bool render_add_parameter(struct render_request *request, const char *key, const char *value, struct arena *arena,
                          struct error *err)
{
    for (const struct render_parameter *row = parameters; row < parameters + COUNT_OF(parameters); row++) {
        if (strcmp(key, row->key) != 0 || row->route == (request->is_diff ? FOR_ONE_GRAPH : FOR_DIFF))
            continue;
        const char **member = (const char **)((char *)request + row->offset);
        if (*member)
            return error_set(err, ERROR_USAGE, "%s is given twice", key);
        *member = arena_printf(arena, "%s", value ? value : "");
        return arena_check(arena, err);
    }
    return error_set(err, ERROR_USAGE, "Stackwell does not implement the parameter \"%.48s\"", key);
}

/* Takes what the command line does, and also Unix milliseconds and "now-1h". A time that is missing is now. */
static bool parse_time(const char *text, int64_t now_ms, int64_t *time_ms, struct error *err)
{
    enum { DIGITS_OF_MS = 13 };

    if (!text)
        text = "now";
    if (strspn(text, "0123456789") == DIGITS_OF_MS)
        return text_parse_integer(text, 0, TIME_MAX_MS, time_ms, err);
    return time_parse(bytes_start_with(bytes_of(text), "now-") ? text + strlen("now") : text, now_ms, time_ms, NULL,
                      err);
}

/* A query is a profile type, which a selector in braces may follow. */
static bool parse_side(const struct render_request *request, size_t index, struct arena *arena,
                       Pyro__FlameRequest *parsed, struct error *err)
{
    const struct render_side *side = &request->sides[index];
    int64_t now_ms = time_now_ms();

    if (!side->query)
        return error_set(err, ERROR_USAGE, "give %s, as in PROFILE_TYPE{service_name=\"api\"}",
                         request->is_diff ? "leftQuery and rightQuery" : "query");
    parsed->label_selector = strchrnul(side->query, '{');
    parsed->profile_typeid =
        (char *)arena_printf(arena, "%.*s", (int)(parsed->label_selector - side->query), side->query);
    if (request->max_nodes && !text_parse_integer(request->max_nodes, -1, INT64_MAX, &parsed->max_nodes, err))
        return error_wrap(err, "max-nodes");
    return parse_time(side->from, now_ms, &parsed->start, err) && parse_time(side->until, now_ms, &parsed->end, err) &&
           arena_check(arena, err);
}

/* A reader divides samples by their rate, which is how nanoseconds of CPU time become seconds. */
static void write_metadata(struct json_writer *json, const struct type_texts *type, bool is_diff)
{
    static const char *counted[] = {"alloc_objects", "goroutine", "inuse_objects", "samples"};
    const char *name = type->of[TYPE_SAMPLE], *units = type->of[TYPE_UNIT];
    bool is_cpu_time = strcmp(name, "cpu") == 0;

    if (string_list_has((struct string_list){counted, COUNT_OF(counted)}, name))
        units = "objects";
    json_open_object(json, "metadata");
    json_write_string(json, "format", is_diff ? "double" : "single");
    json_write_string(json, "spyName", "");
    json_write_integer(json, "sampleRate", is_cpu_time ? SECOND_MS * NS_PER_MS : 100);
    json_write_string(json, "units", is_cpu_time ? "samples" : units);
    json_write_string(json, "name", name);
    json_close_object(json);
}

/* Leaves the outermost object open. */
static void write_flame(struct json_writer *json, const Pyro__DiffFlame *flame)
{
    json_open_object(json, NULL);
    json_write_integer(json, "version", 1);
    json_open_object(json, "flamebearer");
    json_open_array(json, "names");
    for (size_t i = 0; i < flame->n_names; i++)
        json_write_string(json, NULL, flame->names[i]);
    json_close_array(json);
    json_open_array(json, "levels");
    for (size_t i = 0; i < flame->n_levels; i++) {
        json_open_array(json, NULL);
        for (size_t j = 0; j < flame->levels[i]->n_values; j++)
            json_write_integer(json, NULL, flame->levels[i]->values[j]);
        json_close_array(json);
    }
    json_close_array(json);
    json_write_integer(json, "numTicks", flame->total);
    json_write_integer(json, "maxSelf", flame->max_self);
    json_close_object(json);
}

static bool render_diff(struct dataset *dataset, Pyro__FlameRequest *sides, struct json_writer *json, struct error *err)
{
    Pyro__DiffReply reply = {0};

    if (strcmp(sides[0].profile_typeid, sides[1].profile_typeid) != 0)
        return error_set(err, ERROR_USAGE, "leftQuery and rightQuery must have the same profile type");
    if (!answer_diff(dataset, &(Pyro__DiffRequest){.left = &sides[0], .right = &sides[1]}, &reply, err))
        return false;
    write_flame(json, reply.flamegraph);
    json_write_integer(json, "leftTicks", reply.flamegraph->leftticks);
    json_write_integer(json, "rightTicks", reply.flamegraph->rightticks);
    return true;
}

/* A graph of nothing has no boxes. */
static bool render_flame(struct dataset *dataset, const Pyro__FlameRequest *request, struct json_writer *json,
                         struct error *err)
{
    Pyro__FlameReply reply = {0};

    if (!answer_stacks(dataset, request, &reply, err))
        return false;

    Pyro__Flame flame = reply.flamegraph ? *reply.flamegraph : (Pyro__Flame){0};
    write_flame(json, &(Pyro__DiffFlame){flame.base, flame.n_names, flame.names, flame.n_levels, flame.levels,
                                         flame.total, flame.max_self});
    return true;
}

static bool render_graph(struct dataset *dataset, Pyro__FlameRequest *request, FILE *out, struct error *err)
{
    Pyro__FlameReply reply = {0};

    request->format = PYRO__FORMAT__PROFILE_FORMAT_DOT;
    if (!answer_stacks(dataset, request, &reply, err))
        return false;
    fputs(reply.dot ? reply.dot : "", out);
    return true;
}

bool render_answer(struct dataset *dataset, const struct render_request *request, FILE *out, const char **content_type,
                   struct error *err)
{
    Pyro__FlameRequest sides[] = {PYRO__FLAME_REQUEST__INIT, PYRO__FLAME_REQUEST__INIT};
    const char *format = request->format ? request->format : "json";
    struct json_writer json = {out};
    struct type_texts type;

    if (!parse_side(request, 0, &dataset->arena, &sides[0], err) ||
        (request->is_diff && !parse_side(request, 1, &dataset->arena, &sides[1], err)) ||
        !type_texts_parse(&type, sides[0].profile_typeid, &dataset->arena, err))
        return false;
    if (!request->is_diff && strcmp(format, "dot") == 0) {
        *content_type = "text/plain; charset=utf-8";
        return render_graph(dataset, &sides[0], out, err);
    }
    if (strcmp(format, "json") != 0)
        return error_set(err, ERROR_USAGE, "format must be %s", request->is_diff ? "json" : "json or dot");
    *content_type = JSON_TYPE;
    if (!(request->is_diff ? render_diff(dataset, sides, &json, err) : render_flame(dataset, &sides[0], &json, err)))
        return false;
    write_metadata(&json, &type, request->is_diff);
    return json_finish(&json, err);
}
