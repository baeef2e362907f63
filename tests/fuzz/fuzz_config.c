/* The configuration file, and a discovered list of targets. */
#include "config/config.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct discovery_config discovery = {.pattern = &(struct target_config){.origin.service = "api"}};
    struct bytes text = {data, size};
    struct config config;
    struct error err;

    config_init(&config);
    fuzz_accepts(config_parse(&config, "file", text, &err), &err);
    for (size_t i = 0; i < config.targets.count; i++)
        REQUIRE(config_find_target(&config, target_identity(&config.targets.items[i])) &&
                target_fingerprint(&config.targets.items[i]));
    config_release(&config);

    config_init(&config);
    fuzz_accepts(config_add_discovered(&config, &discovery, "list", text, &err), &err);
    config_release(&config);
    return 0;
}
