/* cli/discover.c: `stackwell discover`, which lists the JVMs and the Go programs of this host, as a table, as JSON, or
 * as a configuration that collects from them. */
#include <inttypes.h>

#include "cli/commands.h"
#include "core/json.h"
#include "core/log.h"
#include "host/client.h"
#include "report/columns.h"
#include "sources/processes/rules.h"
#include "sources/processes/survey.h"

static const char *place_text(const struct process_place *place, struct arena *arena)
{
    if (*place->pod)
        return arena_printf(arena, "%s/%s", place->pod, place->container);
    return *place->container ? place->container : place->unit;
}

static bool write_text(const struct survey *survey, struct arena *arena, struct error *err)
{
    struct columns table = {.arena = arena, .alignments = "rlllll"};

    COLUMNS_ADD(&table, "pid", "runtime", "service", "user", "container or unit", "state");
    for (size_t i = 0; i < survey->count; i++) {
        const struct process *process = &survey->candidates[i].process;
        COLUMNS_ADD(&table, arena_printf(arena, "%" PRId64, process->id.pid), runtime_name(process->runtime),
                    process->service, process_user_name(process, arena), place_text(&process->place, arena),
                    candidate_describe(&survey->candidates[i], arena));
    }
    if (survey->count)
        columns_write(&table, stdout);
    else
        puts("No JVM or Go program was found.");
    return true;
}

static void write_name(struct json_writer *json, const char *key, const char *name)
{
    json_write_string(json, key, *name ? name : NULL);
}

static const char *url_of(const struct candidate *candidate, struct arena *arena)
{
    const struct listener *listener = candidate_listener(candidate);

    return listener ? arena_printf(arena, "http://%s", listener_label(listener).text) : "";
}

static bool write_json(const struct survey *survey, struct arena *arena, struct error *err)
{
    struct json_writer json = {stdout};

    json_open_object(&json, NULL);
    json_open_array(&json, "processes");
    for (size_t i = 0; i < survey->count; i++) {
        const struct candidate *candidate = &survey->candidates[i];
        const struct process *process = &candidate->process;
        json_open_row(&json);
        json_write_integer(&json, "pid", process->id.pid);
        json_write_string(&json, "runtime", runtime_name(process->runtime));
        json_write_string(&json, "service", process->service);
        json_write_string(&json, "executable", process->executable);
        json_write_string(&json, "user", process_user_name(process, arena));
        write_name(&json, "unit", process->place.unit);
        write_name(&json, "container", process->place.container);
        write_name(&json, "pod", process->place.pod);
        write_name(&json, "namespace", process->place.pod_namespace);
        json_write_string(&json, "state", candidate_state_names[candidate_state(candidate)]);
        json_write_string(&json, "detail", candidate_describe(candidate, arena));
        write_name(&json, "java_version", process->java_version);
        write_name(&json, "jfr", process->repository);
        write_name(&json, "pprof", url_of(candidate, arena));
        json_close_object(&json);
    }
    json_close_array(&json);
    json_write_integer(&json, "unreadable", (int64_t)survey->unreadable_count);
    return json_finish(&json, err);
}

/* A string in JSON is also one in YAML. */
static bool write_quoted(const char *before, const char *text, const char *after, struct error *err)
{
    struct json_writer json = {stdout};

    fputs(before, stdout);
    json_write_string(&json, NULL, text);
    fputs(after, stdout);
    return json_check(&json, err);
}

/* Only a Go service on the host's own network has an address that any daemon can use, with no privilege. */
static bool has_fixed_address(const struct candidate *candidate)
{
    return candidate_state(candidate) == STATE_SERVES_PPROF && host_shares_network(&candidate->process);
}

static bool needs_discovery(const struct candidate *candidate)
{
    enum candidate_state state = candidate_state(candidate);

    return state == STATE_RECORDING || state == STATE_NEEDS_ATTACH || state == STATE_STARTING ||
           (state == STATE_SERVES_PPROF && !has_fixed_address(candidate));
}

static bool write_yaml(const struct survey *survey, struct arena *arena, struct error *err)
{
    struct string_list services = {arena_array(arena, survey->count, sizeof *services.items)};
    bool ok = true, attaches = false;

    if (!services.items)
        return arena_error(arena, err);
    puts("targets:");
    for (const struct candidate *each = survey->candidates; each < survey->candidates + survey->count; each++) {
        if (has_fixed_address(each))
            ok = ok && write_quoted("  - {service: ", each->process.service, ", ", err) &&
                 write_quoted("pprof: ", url_of(each, arena), "}\n", err);
        if (needs_discovery(each) && !string_list_has(services, each->process.service))
            services.items[services.count++] = each->process.service;
        attaches |= candidate_state(each) == STATE_NEEDS_ATTACH;
    }
    if (services.count)
        printf("discover:\n  enabled: true\n%s  include:\n",
               attaches ? "  attach: true # This starts a recording in each of these JVMs that has none.\n" : "");
    for (size_t i = 0; i < services.count; i++)
        ok = ok && write_quoted("    - ", rule_for_service(services.items[i], arena), "\n", err);
    return ok;
}

static const struct survey_format {
    const char *name;
    bool (*write)(const struct survey *survey, struct arena *arena, struct error *err);
} formats[] = {{"text", write_text}, {"json", write_json}, {"yaml", write_yaml}};

static bool discover(struct arguments *arguments, struct config *config, struct error *err)
{
    const struct survey_format *format = formats;
    struct arena *arena = &arguments->arena;
    struct survey survey;

    while (arguments->report.format && strcmp(format->name, arguments->report.format) != 0)
        if (++format == formats + COUNT_OF(formats))
            return error_set(err, ERROR_USAGE, "--format: it must be text, json or yaml");
    if (!refuse_files(arguments, err) || (arguments->config && !config_read_file(config, arguments->config, err)) ||
        !survey_make(&survey, 0, &config->discover, &config->targets, arena, err) ||
        !format->write(&survey, arena, err))
        return false;
    fflush(stdout);
    if (survey.unreadable_count)
        log_info(UNREADABLE_FORMAT, survey.unreadable_count);
    return arena_check(arena, err);
}

enum exit_status discover_main(struct arguments *arguments, struct error *err)
{
    struct config *config = config_new(NULL, err);
    bool ok = config && discover(arguments, config, err);

    config_unref(config);
    return exit_status_of(ok, err);
}
