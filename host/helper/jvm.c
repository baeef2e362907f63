/* host/helper/jvm.c: a JVM is a process that has mapped libjvm.so, whatever its executable is called.
 *
 * Its options come from its command line and its environment. Its perf data, the file that jps and jstat read, also
 * shows the options that came from files. That data can be turned off, so nothing here depends on it. */
#include "host/helper/jvm.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>

#include "core/scanner.h"
#include "core/text.h"
#include "host/helper/hostile_files.h"

#define ARGUMENTS_MAX_BYTES (8 * MIB)
#define PERF_DATA_MAX_BYTES (2 * MIB)

/* What it has loaded, and its threads */

static bool read_mappings(const struct proc *proc, struct arena *arena, struct jvm *jvm)
{
    FILE *maps = proc_open_lines(proc, "maps");
    bool has_library = false;
    char *line = NULL;

    for (size_t capacity = 0; maps && getline(&line, &capacity, maps) > 0;) {
        const char *perf_path = strstr(line, "/hsperfdata_");
        has_library |= strstr(line, "/libjvm.so") != NULL;
        jvm->is_openj9 |= strstr(line, "/libj9vm") != NULL;
        if (perf_path && !jvm->perf_path.size) /* A tool such as jps maps those of other JVMs too, but only to read. */
            jvm->perf_path = bytes_of(
                strstr(line, " rw-s ") ? arena_printf(arena, "%.*s", (int)strcspn(perf_path + 1, "\n"), perf_path + 1)
                                       : "");
    }
    free(line);
    if (maps)
        fclose(maps);
    return has_library;
}

/* The kernel cuts a thread's name to 15 bytes. */
static void read_threads(const struct proc *proc, struct jvm *jvm)
{
    DIR *threads = proc_open_entries(proc, "task");

    if (!threads)
        return;
    for (const struct dirent *entry; (entry = readdir(threads));) {
        struct arena arena = {0};
        if (*entry->d_name == '.')
            continue;
        struct bytes name = proc_read(dirfd(threads), arena_printf(&arena, "%s/comm", entry->d_name), KIB, &arena);
        jvm->has_service_thread |= bytes_start_with(name, "Service Thread");
        jvm->has_signal_thread |= bytes_start_with(name, "Signal Dispatch");
        jvm->has_recorder_thread |= bytes_start_with(name, "JFR Recorder Th");
        arena_release(&arena);
    }
    closedir(threads);
}

/* Its options */

static void take_option(struct jvm *jvm, struct bytes option)
{
    if (scan_contains(option, "-XX:+DisableAttachMechanism"))
        jvm->disables_attach = true;
    if (scan_contains(option, "-XX:-DisableAttachMechanism"))
        jvm->disables_attach = false;
    jvm->starts_recording |= scan_contains(option, "-XX:StartFlightRecording");
    if (!scan_literal(&option, "-XX:FlightRecorderOptions=") && !scan_literal(&option, "-XX:FlightRecorderOptions:"))
        return;
    while (option.size) {
        struct bytes setting = scan_until(&option, ',');
        jvm->has_stack_depth |= bytes_start_with(setting, "stackdepth=");
        jvm->has_chunk_size |= bytes_start_with(setting, "maxchunksize=");
        if (scan_literal(&setting, "repository="))
            jvm->repository = setting;
    }
}

static void take_options(struct jvm *jvm, struct bytes words)
{
    while (!scan_end(&words))
        take_option(jvm, scan_word(&words));
}

/* The `java` launcher takes the value of each of these from the next argument. */
static bool has_separate_value(struct bytes option)
{
    static const char *const names[] = {"-cp",           "-classpath",
                                        "--class-path",  "-p",
                                        "--module-path", "--upgrade-module-path",
                                        "--add-modules", "--limit-modules",
                                        "--add-exports", "--add-opens",
                                        "--add-reads",   "--patch-module",
                                        "--source",      "--enable-native-access"};

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (bytes_equal(option, bytes_of(names[i])))
            return true;
    return false;
}

/* The first argument that is no option names the program, and the rest are the program's own. After an @file of
 * arguments, or with another launcher, the program cannot be identified. */
static void take_arguments(struct jvm *jvm, struct bytes arguments, bool is_java_launcher)
{
    bool can_name_program = is_java_launcher;

    scan_until(&arguments, '\0');
    while (arguments.size) {
        struct bytes argument = scan_until(&arguments, '\0');
        can_name_program &= !bytes_start_with(argument, "@");
        if (can_name_program && (scan_literal(&argument, "--module=") || !bytes_start_with(argument, "-"))) {
            jvm->program = argument;
            return;
        }
        take_option(jvm, argument);
        if (has_separate_value(argument))
            scan_until(&arguments, '\0');
    }
}

bool jvm_read_proc(const struct proc *proc, struct arena *arena, struct jvm *jvm)
{
    char executable[PROCESS_NAME_BYTES];

    *jvm = (struct jvm){-1, -1, .repository = bytes_of(""), .program = bytes_of(""), .version = bytes_of("")};
    if (!read_mappings(proc, arena, jvm))
        return false;
    read_threads(proc, jvm);
    proc_executable_name(proc, executable);
    /* This is the order in which the JVM takes them, so a later one wins. */
    struct bytes environment = proc_read(proc->folder, "environ", ARGUMENTS_MAX_BYTES, arena);
    take_options(jvm, proc_variable(environment, "JAVA_TOOL_OPTIONS"));
    take_options(jvm, proc_variable(environment, "JDK_JAVA_OPTIONS"));
    take_arguments(jvm, proc_read(proc->folder, "cmdline", ARGUMENTS_MAX_BYTES, arena),
                   strcmp(executable, "java") == 0);
    take_options(jvm, proc_variable(environment, "_JAVA_OPTIONS"));
    jvm->root = openat(proc->folder, "root", O_PATH | O_CLOEXEC);
    return true;
}

/* Its perf data */

/* These two are in the byte order of the host. An entry's offsets count from the entry's own start. */
struct perf_prologue {
    uint8_t magic[4], byte_order, major_version, minor_version, is_accessible;
    uint32_t used_bytes, overflow_bytes;
    uint64_t modified_ticks;
    uint32_t first_entry, entry_count;
};

struct perf_entry {
    uint32_t size, name_offset, element_count;
    uint8_t type, flags, unit, variability;
    uint32_t value_offset;
};

/* Returns the bytes from the start of the counter's value to the end of its entry, or no bytes. */
static struct bytes find_counter(struct bytes data, const char *name)
{
    struct perf_prologue prologue;
    struct perf_entry entry;

    if (data.size < sizeof prologue || !bytes_start_with(data, "\xca\xfe\xc0\xc0"))
        return bytes_of("");
    memcpy(&prologue, data.data, sizeof prologue);
    for (size_t at = prologue.first_entry; at + sizeof entry <= data.size; at += entry.size) {
        memcpy(&entry, data.data + at, sizeof entry);
        if (entry.size > data.size - at || entry.name_offset >= entry.size || entry.value_offset > entry.size)
            break;
        struct bytes rest = {data.data + at + entry.name_offset, entry.size - entry.name_offset};
        if (bytes_equal(scan_until(&rest, '\0'), bytes_of(name)))
            return (struct bytes){data.data + at + entry.value_offset, entry.size - entry.value_offset};
    }
    return bytes_of("");
}

static struct bytes find_text(struct bytes data, const char *name)
{
    struct bytes value = find_counter(data, name);

    return scan_until(&value, '\0');
}

void jvm_read_files(struct jvm *jvm, struct arena *arena)
{
    int64_t started_ms = 0;

    jvm->tmp = hostile_open_folder(jvm->root, "/tmp", true);
    if (jvm->tmp < 0 || !jvm->perf_path.size)
        return;
    struct bytes data = proc_read_fd(hostile_open_file(jvm->tmp, (const char *)jvm->perf_path.data, O_RDONLY),
                                     PERF_DATA_MAX_BYTES, arena);
    struct bytes command = find_text(data, "sun.rt.javaCommand");
    struct bytes capabilities = find_text(data, "sun.rt.jvmCapabilities"); /* The first of them is attach. */
    struct bytes end_of_start = find_counter(data, "sun.rt.createVmEndTime");

    jvm->version = find_text(data, "java.property.java.version");
    take_options(jvm, find_text(data, "java.rt.vmArgs"));
    if (capabilities.size)
        jvm->disables_attach = capabilities.data[0] == '0';
    if (!jvm->program.size)
        jvm->program = scan_word(&command);
    if (end_of_start.size >= sizeof started_ms) {
        memcpy(&started_ms, end_of_start.data, sizeof started_ms);
        jvm->start = started_ms ? JVM_STARTED : JVM_STARTING;
    }
}

/* Its name */

/* Cuts "orders-1.4.2-SNAPSHOT" before the first dash or underscore that a dotted number follows. */
static struct bytes without_version(struct bytes name)
{
    for (size_t i = 1; i + 1 < name.size; i++) {
        struct bytes rest = {name.data + i + 1, name.size - i - 1};
        int64_t number;
        scan_literal(&rest, "v");
        if ((name.data[i] == '-' || name.data[i] == '_') && scan_decimal(&rest, &number) && scan_literal(&rest, "."))
            return (struct bytes){name.data, i};
    }
    return name;
}

struct bytes jvm_program_name(const struct jvm *jvm)
{
    struct bytes name = jvm->program, after_slash = scan_after_last(&name, '/');

    /* What comes before a slash is a folder, or the module of a main class. */
    name = after_slash.size ? after_slash : name;
    if (scan_suffix(&name, ".jar") || scan_suffix(&name, ".war"))
        return without_version(name);
    scan_suffix(&name, ".java");
    return name;
}
