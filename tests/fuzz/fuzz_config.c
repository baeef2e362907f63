/* tests/fuzz/fuzz_config.c: the input is a configuration file. Each target in it must be found by its identity. */
#include "daemon/config.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes text = {data, size};
    struct error err;
    struct config *config = config_new(NULL, &err);

    REQUIRE(config);
    fuzz_accepts(config_parse(config, "file", text, &err), &err);
    for (size_t i = 0; i < config->targets.all.count; i++) {
        const struct target_config *target = &config->targets.all.items[i];
        REQUIRE(target->type && target_list_find(&config->targets, target->identity) == target);
    }
    config_unref(config);
    return 0;
}
