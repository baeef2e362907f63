/* storage/segment/function_totals.c: the digest starts with one byte for each window, which is its class, or 0 for
 * none. Each class then has a factor, an entry for each function, and a 0.
 *
 * An entry is the step from the previous function's name id, and the self and cumulative amounts. A value is stored as
 * its difference from the count times the factor, which is 0 for a timer's samples. */
#include "storage/segment/function_totals.h"

#include "core/function_totals.h"

#define MAX_CLASSES 16

struct class_key {
    uint32_t event, unit;
    int64_t period_ns;
};

struct window_class {
    struct class_key key;
    bool has_negative;
};

/* Returns each window's class, numbered from 1, or NULL if the arena fails. A window gets 0 if it is idle, is not a
 * delta, or would need a class beyond MAX_CLASSES. So do all windows of a class that has a negative sample. */
static uint8_t *classify(const struct profile *profile, struct arena *arena, size_t *class_count)
{
    uint8_t *numbers = arena_array(arena, profile->windows.count, 1);
    TABLE(struct window_class) classes = {0};

    for (size_t i = 0; numbers && i < profile->windows.count; i++) {
        const struct series *series = profile_window_series(profile, i);
        struct class_key key = {series->event, series->unit, profile->windows.items[i].period_ns};
        if (series->kind != KIND_DELTA || profile->windows.items[i].idle)
            continue;
        uint32_t id = classes.count < MAX_CLASSES ? table_intern(arena, &classes, &key) : table_find(&classes, &key);
        numbers[i] = id == NO_ID ? 0 : (uint8_t)(id + 1);
    }
    if (!numbers || !classes.items || arena->failure)
        return arena->failure ? NULL : numbers;
    for (const struct sample *sample = profile->samples.items; sample < profile->samples.items + profile->samples.count;
         sample++)
        if (numbers[sample->window] && (sample->count < 0 || sample->value < 0))
            classes.items[numbers[sample->window] - 1].has_negative = true;
    for (size_t i = 0; i < profile->windows.count; i++)
        if (numbers[i] && classes.items[numbers[i] - 1].has_negative)
            numbers[i] = 0;
    *class_count = classes.count;
    return numbers;
}

static void put_amount(struct arena *arena, byte_array *column, struct amount amount, uint64_t factor)
{
    column_put(arena, column, (uint64_t)amount.count);
    column_put_signed(arena, column, (uint64_t)amount.value - (uint64_t)amount.count * factor);
}

static void encode_class(const struct profile *profile, const uint8_t *numbers, size_t number,
                         const uint32_t *string_ids, struct arena *arena, byte_array *column)
{
    const struct call_tree *tree = &profile->tree;
    struct arena scratch = {0};
    size_t key_count = tree->strings.strings.count;
    struct amount *amounts = arena_array(&scratch, tree->nodes.count, sizeof *amounts), total = {0};
    struct function_sums *sums = arena_array(&scratch, key_count, sizeof *sums);
    uint32_t *keys = arena_array(&scratch, tree->frames.count, sizeof *keys);

    if (amounts && sums && keys) {
        for (size_t i = 0; i < tree->frames.count; i++)
            keys[i] = string_ids[tree->frames.items[i].name];
        for (const struct sample *sample = profile->samples.items;
             sample < profile->samples.items + profile->samples.count; sample++)
            if (numbers[sample->window] == number)
                amount_add(&amounts[sample->node], (struct amount){sample->value, sample->count});
        function_totals_add(tree, amounts, keys, sums, key_count, &scratch);
        total = amounts[0]; /* function_totals_add() has summed everything into the root. */
    }
    uint64_t factor = total.count && total.value % total.count == 0 ? (uint64_t)(total.value / total.count) : 0;
    column_put(arena, column, factor);
    for (size_t key = 0, next = 0; !scratch.failure && sums && key < key_count; key++) {
        if (amount_is_zero(sums[key].cumulative))
            continue;
        column_put(arena, column, key + 1 - next);
        put_amount(arena, column, sums[key].self, factor);
        put_amount(arena, column, sums[key].cumulative, factor);
        next = key + 1;
    }
    column_put(arena, column, 0);
    if (scratch.failure)
        arena->failure = scratch.failure;
    arena_release(&scratch);
}

void digest_encode(const struct profile *profile, const uint32_t *string_ids, struct arena *arena, byte_array *column)
{
    size_t class_count = 0;
    const uint8_t *numbers = classify(profile, arena, &class_count);

    if (numbers)
        byte_array_append(arena, column, numbers, profile->windows.count);
    for (size_t number = 1; numbers && number <= class_count; number++)
        encode_class(profile, numbers, number, string_ids, arena, column);
}

/* Sets `examples` to one selected window of each class, or NO_ID if the class has none. Returns false if the digest
 * cannot answer, because a class is only partly selected, or a selected window that is not idle has no class. */
static bool read_classes(struct column_reader *column, const id_array *windows, const struct profile *profile,
                         uint32_t examples[MAX_CLASSES + 1])
{
    bool is_left_out[MAX_CLASSES + 1] = {0};

    memset(examples, 0xff, (MAX_CLASSES + 1) * sizeof *examples); /* This sets each one to NO_ID. */
    for (size_t i = 0; i < windows->count; i++) {
        uint64_t number = column_take(column);
        if (number > MAX_CLASSES)
            return false;
        if (windows->items[i] == NO_ID)
            is_left_out[number] = true;
        else if (!profile->windows.items[windows->items[i]].idle)
            examples[number] = windows->items[i];
    }
    for (size_t number = 0; number <= MAX_CLASSES; number++)
        if (examples[number] != NO_ID && (!number || is_left_out[number]))
            return false;
    return !column->failed;
}

bool digest_can_answer(struct column_reader column, const id_array *windows, const struct profile *profile)
{
    uint32_t examples[MAX_CLASSES + 1];

    return read_classes(&column, windows, profile, examples);
}

static struct amount take_amount(struct column_reader *column, uint64_t factor)
{
    uint64_t count = column_take(column);

    return (struct amount){(int64_t)(column_take_signed(column) + count * factor), (int64_t)count};
}

void digest_decode(struct column_reader *column, const id_array *windows, const id_array *strings,
                   struct profile *profile)
{
    uint32_t examples[MAX_CLASSES + 1];

    read_classes(column, windows, profile, examples);
    for (size_t number = 1; number <= MAX_CLASSES && column->next < column->end; number++) {
        uint64_t factor = column_take(column);
        for (uint64_t next = 0, step; (step = column_take(column)) && !column->failed;) {
            struct function_total total = {examples[number], .sums.self = take_amount(column, factor)};
            total.sums.cumulative = take_amount(column, factor);
            next += step;
            column->failed |= next - 1 >= strings->count;
            if (total.window == NO_ID || column->failed)
                continue;
            total.name = strings->items[next - 1];
            array_add(profile->arena, &profile->function_totals, total);
        }
    }
}
