/* exchange/settings.h: the settings for receiving pushed profiles and forwarding stored ones. They borrow strings. */
#pragma once

#include "remote/http_settings.h"

#define CONFIG_MAX_FORWARDS 4

struct exporter;

/* A server that gets a copy of what is stored. */
struct forward_config {
    const char *url;  /* Requests go to this URL, which ends in the exporter's path. It may hold credentials. */
    const char *name; /* The database keeps the destination's queue under this name. It is fit for logs. */
    const char *protocol, *tenant, *select; /* Each may be NULL. */
    int64_t timeout_ms;
    struct http_settings http;
    const struct exporter *exporter; /* This is its wire protocol, a row of exchange/protocols.h. */
};

typedef ARRAY(struct forward_config) forward_config_array;

/* The `push` section. docs/configuration.md explains each key. */
struct push_config {
    bool is_enabled, threads;
    int64_t max_request_bytes, max_bytes_per_second, max_series;
    struct string_list sample_labels, attributes;
};

#define PUSH_CONFIG_DEFAULT \
    ((struct push_config){.max_request_bytes = 16 * MIB, .max_bytes_per_second = 16 * MIB, .max_series = 10000})

extern const struct key push_keys[];
/* These two describe a KEY_ITEMS whose field is a forward_config_array. */
extern const struct key forward_keys[];
extern const struct item_type forward_items;
