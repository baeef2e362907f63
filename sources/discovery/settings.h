/* sources/discovery/settings.h: the settings of a discovery, which follows a list of targets that is kept elsewhere. */
#pragma once

#include "remote/http_settings.h"

#define CONFIG_MAX_DISCOVERIES 64

struct discovery_config {
    const struct discovery_type *type;
    int64_t refresh_ms;
    const char *shown; /* It names the list in logs, and tells at a reload whether the list is the same one. */
    /* Each target that is found is a copy of this, with its address in the place of the pattern's host. */
    const struct target_config *pattern;

    struct string_list files; /* This is for file_sd_configs, and the rest is for http_sd_configs. */
    const char *url, *refresh_header;
    struct http_settings http;
};

typedef ARRAY(struct discovery_config) discovery_config_array;

/* The keys of discovery type number `index`, or NULL past the last. They describe a discovery_config_array. */
const struct key *keys_of_discovery_type(size_t index);
