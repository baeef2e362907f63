/* Makes a long history: copies one database's data into another, an hour earlier each time. */
#include <stdio.h>
#include <stdlib.h>

#include "storage/reader.h"
#include "storage/store.h"

struct repeater {
    struct consumer consumer;
    struct store *store;
    const struct profile *part;
    long hours;
};

static bool copy_part(struct store *store, void *context, struct error *err)
{
    const struct profile *part = ((struct repeater *)context)->part;

    return store_copy_windows(store, part, profile_string(part, profile_window_series(part, 0)->service), err);
}

static bool repeat_part(struct consumer *consumer, const struct profile *part, struct error *err)
{
    struct repeater *repeater = (struct repeater *)consumer;
    struct store_task task = {copy_part, repeater, true, err};

    repeater->part = part;
    for (long hour = 0; hour < repeater->hours && task.ok; hour++) {
        store_run(repeater->store, &task);
        for (struct window *window = part->windows.items; window < part->windows.items + part->windows.count;
             window++) {
            window->start_ms -= HOUR_MS;
            window->end_ms -= HOUR_MS;
            window->observed_start_ms -= HOUR_MS;
            window->observed_end_ms -= HOUR_MS;
        }
    }
    return task.ok;
}

int main(int argc, char **argv)
{
    struct error err;

    if (argc != 4) {
        fputs("usage: repeat_hour FROM-DATABASE TO-DATABASE HOURS\n", stderr);
        return 2;
    }
    struct reader *reader = reader_open(argv[1], &(struct reader_limits){0}, &err);
    struct repeater repeater = {
        {repeat_part}, reader ? store_open(argv[2], 64 * MIB, &err) : NULL, .hours = strtol(argv[3], NULL, 10)};
    bool ok = repeater.store && reader_read(reader, SEGMENT_WHOLE, &repeater.consumer, &err);

    if (!ok)
        fprintf(stderr, "%s\n", err.message);
    store_close(repeater.store);
    reader_close(reader);
    return !ok;
}
