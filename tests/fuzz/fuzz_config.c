/* The configuration file, and a discovered list of targets. */
#include "daemon/config.h"
#include "sources/discovery/target_list.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct target_config pattern = {.origin.service = "api"};
    struct bytes text = {data, size};
    struct error err;
    struct config *config = config_new(NULL, &err);
    struct target_list *found = target_list_new(NULL);

    REQUIRE(config && found);
    fuzz_accepts(config_parse(config, "file", text, &err), &err);
    for (size_t i = 0; i < config->targets.all.count; i++) {
        const struct target_config *target = &config->targets.all.items[i];
        REQUIRE(target->type && target_list_find(&config->targets, target->identity) == target);
    }
    config_unref(config);

    fuzz_accepts(target_list_parse(found, &pattern, "list", text, &err), &err);
    config_snapshot_unref(found->snapshot);
    return 0;
}
