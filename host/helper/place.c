/* host/helper/place.c: the path of a process's control group has its unit and its container's id. The names that go
 * with the id are in the files of the container runtime, so no runtime's socket is ever used. */
#include "host/helper/place.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <jansson.h>
#include <unistd.h>

#include "core/scanner.h"
#include "core/text.h"
#include "host/helper/hostile_files.h"

#define CONTAINER_ID_DIGITS 64
#define SHORT_ID_DIGITS 12
#define MAX_ANCESTORS 16
#define RUNTIME_FILE_MAX_BYTES (16 * MIB)

/* A runtime keeps a JSON file for each container, in a folder that is named after the id. */
static const struct runtime_file {
    const char *parent, *name;
} runtime_files[] = {
    {"/var/lib/docker/containers", "config.v2.json"},
    {"/var/snap/docker/common/var-lib-docker/containers", "config.v2.json"},
    {"/run/containerd/io.containerd.runtime.v2.task/k8s.io", "config.json"},
    {"/run/k3s/containerd/io.containerd.runtime.v2.task/k8s.io", "config.json"},
    {"/run/containers/storage/overlay-containers", "userdata/config.json"}, /* CRI-O */
};

/* Podman keeps lists of all its containers, in a folder that is named after its storage driver. */
static const char *const podman_drivers[] = {"overlay", "vfs", "btrfs", "zfs"};
static const char *const podman_lists[] = {"containers.json", "volatile-containers.json"};

/* These are the keys under which containerd, and then the kubelet, give the names. */
static const struct pod_keys {
    const char *container, *pod, *pod_namespace;
} pod_keys[] = {
    {"io.kubernetes.cri.container-name", "io.kubernetes.cri.sandbox-name", "io.kubernetes.cri.sandbox-namespace"},
    {"io.kubernetes.container.name", "io.kubernetes.pod.name", "io.kubernetes.pod.namespace"},
};

/* These units start unrelated programs, or have a new name at each run. */
static const char *shared_units[] = {
    "cron.service", "crond.service",    "atd.service",      "ssh.service",
    "sshd.service", "rc-local.service", "*getty@*.service", "run-[urp][0-9a-f]*.service"};
/* A program that one of these has started is still the one that its unit is for. */
static const char *wrappers[] = {"sh",   "bash",    "dash",  "ash",     "busybox", "ksh",  "zsh",     "su",
                                 "sudo", "runuser", "flock", "timeout", "tini",    "jsvc", "wrapper", "wrapper-*"};

static bool matches_any(const char *const *patterns, size_t count, const char *text)
{
    for (size_t i = 0; i < count; i++)
        if (fnmatch(patterns[i], text, 0) == 0)
            return true;
    return false;
}

/* The control group */

/* Returns the container's id in a name such as "docker-ID.scope", or no bytes. */
static struct bytes container_id_in(struct bytes name)
{
    scan_suffix(&name, ".scope");
    if (name.size < CONTAINER_ID_DIGITS)
        return bytes_of("");
    struct bytes id = {name.data + name.size - CONTAINER_ID_DIGITS, CONTAINER_ID_DIGITS};
    return scan_is_made_of(id, HEX_DIGITS) ? id : bytes_of("");
}

/* Goes down each path, so the innermost unit counts. A unit above a container is that of its runtime. Returns the
 * container's id, or no bytes. */
static struct bytes read_groups(struct bytes text, struct process_place *place)
{
    struct bytes id = bytes_of(""), path;

    while (scan_line(&text, &path)) {
        while (path.size) {
            struct bytes name = scan_until(&path, '/'), rest = name;
            if (container_id_in(name).size) {
                id = container_id_in(name);
                *place->unit = '\0';
            } else if (scan_literal(&rest, "lxc.payload.") ||
                       (scan_literal(&rest, "systemd-nspawn@") && scan_suffix(&rest, ".service"))) {
                text_printable(place->container, sizeof place->container, rest);
                place->has_container_name = true;
            } else if (scan_suffix(&rest, ".service") && !bytes_start_with(name, "user@")) {
                text_printable(place->unit, sizeof place->unit, name);
            }
        }
    }
    return id;
}

/* The container's names */

/* The caller frees the result with json_decref(). It is NULL if there is no such file. */
static json_t *read_json(int root, const char *folder_path, const char *name, struct arena *arena)
{
    int folder = hostile_open_folder(root, folder_path, true);

    if (folder < 0)
        return NULL;
    struct bytes text = proc_read_fd(hostile_open_file(folder, name, O_RDONLY), RUNTIME_FILE_MAX_BYTES, arena);
    close(folder);
    return json_loadb((const char *)text.data, text.size, 0, NULL);
}

/* Returns false, and leaves `name` as it is, unless `value` is text. Docker puts a slash before its names. */
static bool copy_name(char name[PROCESS_NAME_BYTES], const json_t *value)
{
    const char *text = json_string_value(value);

    if (!text || !*text)
        return false;
    text_printable(name, PROCESS_NAME_BYTES, bytes_of(text + (*text == '/')));
    return true;
}

static bool take_names(const json_t *file, struct process_place *place)
{
    const json_t *annotations = json_object_get(file, "annotations");
    const json_t *labels = annotations ? annotations : json_object_get(json_object_get(file, "Config"), "Labels");

    for (const struct pod_keys *keys = pod_keys; keys < pod_keys + COUNT_OF(pod_keys); keys++) {
        if (copy_name(place->container, json_object_get(labels, keys->container))) {
            copy_name(place->pod, json_object_get(labels, keys->pod));
            copy_name(place->pod_namespace, json_object_get(labels, keys->pod_namespace));
            return true;
        }
    }
    return copy_name(place->container, json_object_get(file, "Name"));
}

static bool take_podman_name(const json_t *containers, const char *id, struct process_place *place)
{
    bool found = false;

    for (size_t i = 0; !found && i < json_array_size(containers); i++) {
        const json_t *container = json_array_get(containers, i);
        const char *own_id = json_string_value(json_object_get(container, "id"));
        found = own_id && strcmp(own_id, id) == 0 &&
                copy_name(place->container, json_array_get(json_object_get(container, "names"), 0));
    }
    return found;
}

static bool find_podman_name(int root, const char *id, struct arena *arena, struct process_place *place)
{
    bool found = false;

    for (size_t i = 0; i < COUNT_OF(podman_drivers); i++) {
        const char *folder = arena_printf(arena, "/var/lib/containers/storage/%s-containers", podman_drivers[i]);
        for (size_t j = 0; !found && j < COUNT_OF(podman_lists); j++) {
            json_t *containers = read_json(root, folder, podman_lists[j], arena);
            found = take_podman_name(containers, id, place);
            json_decref(containers);
        }
    }
    return found;
}

/* The files are looked up under the root of pid 1, so the helper needs no mounts if it is in a container itself. */
static bool find_names(const char *id, struct arena *arena, struct process_place *place)
{
    int root = open("/proc/1/root", O_PATH | O_CLOEXEC);
    bool found = false;

    if (root < 0)
        return false;
    for (size_t i = 0; !found && i < COUNT_OF(runtime_files); i++) {
        json_t *file =
            read_json(root, arena_printf(arena, "%s/%s", runtime_files[i].parent, id), runtime_files[i].name, arena);
        found = take_names(file, place);
        json_decref(file);
    }
    found = found || find_podman_name(root, id, arena, place);
    close(root);
    return found;
}

/* Whose unit it is */

/* Whether the process's ancestors within the unit are only wrappers. A launcher that runs its own executable again, as
 * Elasticsearch's does, counts as one. */
static bool is_main_program(const struct proc *proc, const char *unit, struct arena *arena)
{
    char own_name[PROCESS_NAME_BYTES], name[PROCESS_NAME_BYTES];
    int64_t pid = proc->stat.parent;
    struct proc ancestor;
    struct error ignored;

    proc_executable_name(proc, own_name);
    for (int depth = 0; depth < MAX_ANCESTORS && pid > 1 && proc_open(&ancestor, pid, &ignored); depth++) {
        struct process_place place = {0};
        read_groups(proc_read(ancestor.folder, "cgroup", MIB, arena), &place);
        proc_executable_name(&ancestor, name);
        pid = ancestor.stat.parent;
        proc_close(&ancestor);
        if (strcmp(place.unit, unit) != 0)
            break;
        if (!matches_any(wrappers, COUNT_OF(wrappers), name) && (depth > 0 || strcmp(name, own_name) != 0))
            return false;
    }
    return true;
}

bool place_find(const struct proc *proc, struct arena *arena, struct process_place *place)
{
    struct bytes id = read_groups(proc_read(proc->folder, "cgroup", MIB, arena), place);

    if (id.size) {
        text_printable(place->container, sizeof place->container, (struct bytes){id.data, SHORT_ID_DIGITS});
        place->has_container_name = find_names(arena_printf(arena, "%.*s", (int)id.size, id.data), arena, place);
    }
    return *place->unit && !matches_any(shared_units, COUNT_OF(shared_units), place->unit) &&
           is_main_program(proc, place->unit, arena);
}
