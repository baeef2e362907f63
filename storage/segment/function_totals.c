/* storage/segment/function_totals.c: either column starts with one byte for each window, which is its class, or 0 for
 * none. Each class then has a factor, an entry for each function, and a 0.
 *
 * An entry is the step from the previous function's name id, and the self and cumulative amounts. A value is stored as
 * its difference from the count times the factor, which is 0 for a timer's samples. */
#include "storage/segment/function_totals.h"

struct class_key {
    uint32_t event, unit;
    uint32_t kind, series;
    int64_t period_ns;
};

struct classes classes_make(const struct profile *profile, bool by_series, struct arena *arena)
{
    uint8_t *numbers = arena_array(arena, profile->windows.count, 1);
    TABLE(struct class_key) keys = {0};

    for (size_t i = 0; numbers && i < profile->windows.count; i++) {
        const struct window *window = &profile->windows.items[i];
        const struct series *series = profile_window_series(profile, i);
        struct class_key key = {series->event, series->unit, series->kind, by_series ? window->series : 0,
                                profile_window_scale_ns(profile, i)};
        if (window->idle || (!window->is_thinned && series->kind != KIND_DELTA && series->kind != KIND_GAUGE))
            continue;
        uint32_t id = keys.count < MAX_CLASSES ? table_intern(arena, &keys, &key) : table_find(&keys, &key);
        numbers[i] = id == NO_ID ? 0 : (uint8_t)(id + 1);
    }
    return (struct classes){numbers, keys.count};
}

static void put_amount(struct arena *arena, byte_array *column, struct amount amount, uint64_t factor)
{
    column_put(arena, column, (uint64_t)amount.count);
    column_put_signed(arena, column, (uint64_t)amount.value - (uint64_t)amount.count * factor);
}

/* Returns the factor of the first function that has one. For a timer's samples, that is the factor of them all. */
static uint64_t guess_factor(const struct function_sums *sums, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct amount amount = sums[i].cumulative;
        if (amount.count > 0 && amount.value > 0)
            return amount.value % amount.count ? 0 : (uint64_t)(amount.value / amount.count);
    }
    return 0;
}

void function_totals_put(const struct function_sums *sums, const uint32_t *string_ids, size_t count,
                         struct arena *arena, byte_array *column)
{
    struct arena scratch = {0};
    uint32_t *names = arena_array(&scratch, count, sizeof *names); /* This gives the strings in the block's order. */
    uint64_t factor = guess_factor(sums, count);

    for (uint32_t name = 0; names && name < count; name++)
        if (string_ids[name])
            names[string_ids[name]] = name;
    column_put(arena, column, factor);
    for (size_t key = 0, next = 0; names && key < count; key++) {
        const struct function_sums *function = &sums[names[key]];
        if ((key && !names[key]) || (amount_is_zero(function->self) && amount_is_zero(function->cumulative)))
            continue;
        column_put(arena, column, key + 1 - next);
        put_amount(arena, column, function->self, factor);
        put_amount(arena, column, function->cumulative, factor);
        next = key + 1;
    }
    column_put(arena, column, 0);
    if (scratch.failure)
        arena->failure = scratch.failure;
    arena_release(&scratch);
}

void cut_totals_encode(const struct profile *profile, const uint32_t *string_ids, struct arena *arena,
                       byte_array *column)
{
    size_t count = profile->tree.strings.strings.count;
    struct classes classes = classes_make(profile, false, arena);
    struct function_sums *sums = arena_array(arena, count, sizeof *sums);

    if (!classes.of_window || !sums || !profile->function_totals.count)
        return;
    byte_array_append(arena, column, classes.of_window, profile->windows.count);
    for (size_t number = 1; number <= classes.count; number++) {
        memset(sums, 0, count * sizeof *sums);
        for (size_t i = 0; i < profile->function_totals.count; i++) {
            const struct function_total *total = &profile->function_totals.items[i];
            if (classes.of_window[total->window] != number)
                continue;
            amount_add(&sums[total->name].self, total->sums.self);
            amount_add(&sums[total->name].cumulative, total->sums.cumulative);
        }
        function_totals_put(sums, string_ids, count, arena, column);
    }
}

struct class_selection classes_read(struct column_reader *column, const id_array *windows,
                                    const struct profile *profile)
{
    struct class_selection selection = {0};

    memset(selection.examples, 0xff, sizeof selection.examples); /* This sets each one to NO_ID. */
    for (size_t i = 0; i < windows->count && !column->failed; i++) {
        uint64_t number = column_take(column);
        if (number > MAX_CLASSES)
            column->failed = true;
        else if (windows->items[i] == NO_ID)
            selection.is_left_out[number] = true;
        else if (!profile->windows.items[windows->items[i]].idle)
            selection.examples[number] = windows->items[i];
    }
    return selection;
}

const uint8_t *classes_of_selection(struct column_reader column, const id_array *windows, const struct profile *profile,
                                    struct arena *arena)
{
    struct column_reader again = column;
    struct class_selection selection = classes_read(&column, windows, profile);

    for (size_t number = 0; number <= MAX_CLASSES; number++)
        if (selection.examples[number] != NO_ID && (!number || selection.is_left_out[number]))
            return NULL;

    uint8_t *classes = column.failed ? NULL : arena_array(arena, profile->windows.count, 1);
    for (size_t i = 0; classes && i < windows->count; i++) {
        uint8_t number = (uint8_t)column_take(&again);
        if (windows->items[i] != NO_ID)
            classes[windows->items[i]] = number;
    }
    return classes;
}

static struct amount take_amount(struct column_reader *column, uint64_t factor)
{
    uint64_t count = column_take(column);

    return (struct amount){(int64_t)(column_take_signed(column) + count * factor), (int64_t)count};
}

void function_totals_decode(struct column_reader *column, const id_array *windows, const id_array *strings,
                            struct profile *profile)
{
    struct class_selection selection = classes_read(column, windows, profile);

    for (size_t number = 1; number <= MAX_CLASSES && column_has_more(column); number++) {
        uint64_t factor = column_take(column);
        for (uint64_t next = 0, step; (step = column_take(column)) && !column->failed;) {
            struct function_total total = {selection.examples[number], .sums.self = take_amount(column, factor)};
            total.sums.cumulative = take_amount(column, factor);
            next += step;
            column->failed |= next - 1 >= strings->count;
            if (total.window == NO_ID || selection.is_left_out[number] || column->failed)
                continue;
            total.name = strings->items[next - 1];
            array_add(profile->arena, &profile->function_totals, total);
        }
    }
}
