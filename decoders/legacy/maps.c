/* decoders/legacy/maps.c: parses the memory map at the end of a legacy profile. It is a copy of /proc/PID/maps, or has
 * the shorter lines of Google's servers. Symbolization needs it to turn an address into an offset in a file. */
#include <stdlib.h>

#include "core/text.h"
#include "decoders/legacy/records.h"

#define MAX_VARIABLES 16

/* A line "name=value" lets a later path start with "$name". */
struct variables {
    struct {
        struct bytes name, value;
    } items[MAX_VARIABLES];
    size_t count;
};

static bool scan_range(struct bytes *line, struct legacy_mapping *mapping)
{
    return scan_hex(line, &mapping->start) && scan_literal(line, "-") && scan_hex(line, &mapping->limit);
}

bool legacy_starts_maps(struct bytes line)
{
    return bytes_start_with(line, "MAPPED_LIBRARIES:") || bytes_start_with(line, "--- Memory map:") ||
           scan_range(&line, &(struct legacy_mapping){0});
}

/* Parses a line in either of these forms, and leaves `mapping->file` empty if the memory is not executable:
 *     START-LIMIT r-xp OFFSET DEVICE INODE PATH
 *     START-LIMIT: [r-xp] PATH [(@OFFSET)] [BUILD-ID] */
static bool parse_mapping(struct bytes line, struct legacy_mapping *mapping, int64_t *inode)
{
    uint64_t device;

    if (!scan_range(&line, mapping))
        return false;
    scan_literal(&line, ":");
    struct bytes after_mode = line, mode = scan_word(&after_mode);
    if (mode.size == 4 && strchr("r-", mode.data[0]) && strchr("w-", mode.data[1]) && strchr("x-", mode.data[2])) {
        if (mode.data[2] != 'x')
            return true;
        line = after_mode;
    }

    struct bytes full = line;
    uint64_t offset;
    if (scan_hex(&full, &offset) && scan_hex(&full, &device) && scan_literal(&full, ":") && scan_hex(&full, &device) &&
        scan_decimal(&full, inode)) {
        scan_end(&full);
        *mapping = (struct legacy_mapping){mapping->start, mapping->limit, offset, full};
        return true;
    }
    mapping->file = scan_word(&line);
    if (scan_literal(&line, "(@") && scan_hex(&line, &mapping->file_offset))
        scan_literal(&line, ")");
    mapping->build_id = scan_word(&line);
    if (bytes_start_with(mapping->build_id, "("))
        mapping->build_id.size = 0;
    return true;
}

/* Replaces a leading "$name" in `path`, which is not empty, by the latest value of that variable. */
static struct bytes expand(struct legacy *legacy, const struct variables *variables, struct bytes path)
{
    for (size_t i = variables->count; i > 0 && *path.data == '$'; i--) {
        struct bytes name = variables->items[i - 1].name, value = variables->items[i - 1].value;
        byte_array expanded = {0};
        if (path.size <= name.size || memcmp(path.data + 1, name.data, name.size) != 0)
            continue;
        byte_array_append(legacy->arena, &expanded, value.data, MIN(value.size, TEXT_MAX_BYTES));
        byte_array_append(legacy->arena, &expanded, path.data + 1 + name.size, path.size - 1 - name.size);
        return byte_array_view(&expanded);
    }
    return path;
}

static int compare_starts(const void *left, const void *right)
{
    return COMPARE(((const struct legacy_mapping *)left)->start, ((const struct legacy_mapping *)right)->start);
}

void legacy_parse_maps(struct legacy *legacy, struct bytes text)
{
    struct variables variables = {0};

    for (struct bytes line; scan_line(&text, &line);) {
        struct legacy_mapping mapping = {0};
        int64_t inode = 0;
        if (!parse_mapping(line, &mapping, &inode)) {
            if (variables.count < MAX_VARIABLES && memchr(line.data, '=', line.size)) {
                variables.items[variables.count].name = scan_until(&line, '=');
                variables.items[variables.count++].value = line;
            }
        } else if (mapping.file.size && mapping.start < mapping.limit) {
            if (!legacy->mappings.count)
                legacy->program_inode = inode;
            mapping.file = expand(legacy, &variables, mapping.file);
            array_add(legacy->arena, &legacy->mappings, mapping);
        }
    }
    if (legacy->mappings.count)
        qsort(legacy->mappings.items, legacy->mappings.count, sizeof *legacy->mappings.items, compare_starts);
}

static int compare_address(const void *address, const void *item)
{
    const struct legacy_mapping *mapping = item;

    return *(const uint64_t *)address < mapping->start ? -1 : *(const uint64_t *)address >= mapping->limit;
}

const struct legacy_mapping *legacy_find_mapping(const struct legacy *legacy, uint64_t address)
{
    return legacy->mappings.count ? bsearch(&address, legacy->mappings.items, legacy->mappings.count,
                                            sizeof *legacy->mappings.items, compare_address)
                                  : NULL;
}
