/* storage/segment/function_totals.c: either column starts with one byte for each window, which is its class, or 0 for
 * none. Each class then has a factor, an entry for each function, and a 0.
 *
 * An entry is the step from the previous function's name id, and the self and cumulative amounts. A value is stored as
 * its difference from the count times the factor, which is 0 for a timer's samples. */
#include "storage/segment/function_totals.h"

#include "core/function_totals.h"

/* A class's number must be a varint of one byte. A digest is only a shortcut, so it is kept smaller. */
#define MAX_CLASSES 127
#define DIGEST_MAX_CLASSES 16

struct class_key {
    uint32_t event, unit;
    int64_t period_ns, kind;
};

struct classes {
    uint8_t *of_window; /* This has each window's class, numbered from 1, or 0 for none. */
    size_t count;
};

/* A window gets no class if it is idle, or if there are too many. A digest also leaves out all but deltas. The result
 * has no array if the arena fails. */
static struct classes classify(const struct profile *profile, bool is_for_digest, struct arena *arena)
{
    uint8_t *numbers = arena_array(arena, profile->windows.count, 1);
    size_t most = is_for_digest ? DIGEST_MAX_CLASSES : MAX_CLASSES;
    TABLE(struct class_key) keys = {0};

    for (size_t i = 0; numbers && i < profile->windows.count; i++) {
        const struct series *series = profile_window_series(profile, i);
        struct class_key key = {series->event, series->unit, profile_window_scale_ns(profile, i), series->kind};
        if ((is_for_digest && series->kind != KIND_DELTA) || profile->windows.items[i].idle)
            continue;
        uint32_t id = keys.count < most ? table_intern(arena, &keys, &key) : table_find(&keys, &key);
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

/* Writes a class. `sums` has one item for each of the profile's `count` strings. */
static void put_class(const struct function_sums *sums, size_t count, const uint32_t *string_ids, struct arena *scratch,
                      struct arena *arena, byte_array *column)
{
    uint32_t *names = arena_array(scratch, count, sizeof *names); /* This gives the strings in the block's order. */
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
}

/* Adds the amounts of one class to `totals`. A failure shows in `scratch`. */
typedef void class_adder(const struct profile *profile, const uint8_t *of_window, size_t number,
                         struct name_totals *totals, struct arena *scratch);

static void encode_classes(const struct profile *profile, struct classes classes, class_adder *add,
                           const uint32_t *string_ids, struct arena *arena, byte_array *column)
{
    byte_array_append(arena, column, classes.of_window, profile->windows.count);
    for (size_t number = 1; number <= classes.count; number++) {
        struct arena scratch = {0};
        struct name_totals totals;
        if (name_totals_init(&totals, &profile->tree, &scratch)) {
            add(profile, classes.of_window, number, &totals, &scratch);
            put_class(totals.sums, profile->tree.strings.strings.count, string_ids, &scratch, arena, column);
        }
        if (scratch.failure)
            arena->failure = scratch.failure;
        arena_release(&scratch);
    }
}

struct stack_amount {
    uint64_t node;
    struct amount amount;
};

/* The samples are summed by stack first, so that each stack is walked only once. */
static void add_samples(const struct profile *profile, const uint8_t *of_window, size_t number,
                        struct name_totals *totals, struct arena *scratch)
{
    TABLE(struct stack_amount) stacks = {0};

    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct sample *sample = &profile->samples.items[i];
        uint64_t node = sample->node;
        uint32_t id = of_window[sample->window] == number ? table_intern(scratch, &stacks, &node) : NO_ID;
        if (id != NO_ID)
            amount_add(&stacks.items[id].amount, (struct amount){sample->value, sample->count});
    }
    for (size_t i = 0; i < stacks.count; i++)
        name_totals_add(totals, (uint32_t)stacks.items[i].node, 0, stacks.items[i].amount);
}

void digest_encode(const struct profile *profile, const uint32_t *string_ids, struct arena *arena, byte_array *column)
{
    struct classes classes = classify(profile, true, arena);
    bool has_negative[DIGEST_MAX_CLASSES + 1] = {0};

    if (!classes.of_window)
        return;
    /* A report treats negative values stack by stack, so a class that has one is left out. */
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct sample *sample = &profile->samples.items[i];
        has_negative[classes.of_window[sample->window]] |= sample->count < 0 || sample->value < 0;
    }
    for (size_t i = 0; i < profile->windows.count; i++)
        if (has_negative[classes.of_window[i]])
            classes.of_window[i] = 0;
    encode_classes(profile, classes, add_samples, string_ids, arena, column);
}

static void add_cut_totals(const struct profile *profile, const uint8_t *of_window, size_t number,
                           struct name_totals *totals, struct arena *scratch)
{
    for (size_t i = 0; i < profile->function_totals.count; i++) {
        const struct function_total *total = &profile->function_totals.items[i];
        if (of_window[total->window] != number)
            continue;
        amount_add(&totals->sums[total->name].self, total->sums.self);
        amount_add(&totals->sums[total->name].cumulative, total->sums.cumulative);
    }
}

void cut_totals_encode(const struct profile *profile, const uint32_t *string_ids, struct arena *arena,
                       byte_array *column)
{
    struct classes classes = classify(profile, false, arena);

    if (classes.of_window && profile->function_totals.count)
        encode_classes(profile, classes, add_cut_totals, string_ids, arena, column);
}

/* How a request meets the classes of a block. Both arrays are indexed by the class's number. */
struct class_selection {
    uint32_t examples[MAX_CLASSES + 1]; /* This is a selected window of the class that is not idle, or NO_ID. */
    bool is_left_out[MAX_CLASSES + 1];  /* Some window of the class is not selected. */
};

static struct class_selection read_classes(struct column_reader *column, const id_array *windows,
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

bool digest_can_answer(struct column_reader column, const id_array *windows, const struct profile *profile)
{
    struct class_selection selection = read_classes(&column, windows, profile);

    for (size_t number = 0; number <= MAX_CLASSES; number++)
        if (selection.examples[number] != NO_ID && (!number || selection.is_left_out[number]))
            return false;
    return !column.failed;
}

static struct amount take_amount(struct column_reader *column, uint64_t factor)
{
    uint64_t count = column_take(column);

    return (struct amount){(int64_t)(column_take_signed(column) + count * factor), (int64_t)count};
}

void function_totals_decode(struct column_reader *column, const id_array *windows, const id_array *strings,
                            struct profile *profile)
{
    struct class_selection selection = read_classes(column, windows, profile);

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
