/* tests/fuzz/fuzz_selector.c: the input's first line is a selector. The rest is a label's value to match it against. */
#include "core/labels.h"
#include "core/scanner.h"
#include "core/selector.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {0};
    struct bytes rest = {data, size};
    struct error err;
    struct selector *selector = selector_parse(arena_copy(&arena, scan_until(&rest, '\n')), &err);

    if (fuzz_accepts(selector, &err)) {
        bool all_hold = true;
        if (size % 2)
            fuzz_accepts(selector_settle_key(selector, "env", "prod", &all_hold, &err), &err);
        json_t *labels = json_object();
        labels_add(labels, "env", arena_copy(&arena, rest), &err);
        selector_matches(selector, &(struct origin){"api", "host:6060", labels_format(&arena, labels)});
        json_decref(labels);
        fuzz_accepts(selector_check(selector, &err), &err);
    }
    selector_free(selector);
    arena_release(&arena);
    return 0;
}
