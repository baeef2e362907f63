/* A reload must notice a change of any key, and of nothing else. These tests walk the real tables of keys, so they
 * cover a key that is added later. */
#include "config/fingerprint.h"

#include "daemon/config.h"
#include "tests/support/support.h"

/* Gives the field of `key` in `object` a value, if the key is a plain one. Returns whether it was. */
static bool set_value(const struct key *key, char *object)
{
    static const char *one_item[] = {"x"};
    void *field = object + key->offset;

    if (key->type == KEY_SECTION || key->type == KEY_GROUP || key->type == KEY_ITEMS)
        return false;
    if (key->type == KEY_BOOLEAN)
        *(bool *)field = true;
    else if (key->type == KEY_INTEGER || key->type == KEY_DURATION || key->type == KEY_SIZE)
        *(int64_t *)field = 1;
    else if (key->type == KEY_LIST || key->type == KEY_LABEL_NAMES || key->type == KEY_HEADERS ||
             key->type == KEY_ATTRIBUTE_KEYS)
        *(struct string_list *)field = (struct string_list){one_item, 1};
    else
        *(const char **)field = "x";
    return true;
}

/* Changes each key of `keys`, which are at `offset` in a target, by itself. Returns how many there were. */
static size_t change_each_key(const struct key *keys, size_t offset)
{
    static const struct target_config unchanged;
    size_t count = 0;

    for (const struct key *key = keys; key->name; key++) {
        struct target_config target = unchanged;
        if (set_value(key, (char *)&target + offset)) {
            if (settings_fingerprint(target_keys, &target, 0) == settings_fingerprint(target_keys, &unchanged, 0))
                fail_msg("a change of %s is not noticed", key->name);
            assert_true(settings_has_value(key, (char *)&target + offset));
            assert_false(settings_has_value(key, (const char *)&unchanged + offset));
            count++;
        } else if (key->type != KEY_ITEMS) {
            for (size_t i = 0; key_table(key, i); i++)
                count += change_each_key(key_table(key, i), offset + key->offset);
        }
    }
    return count;
}

static void every_key_of_a_target_is_in_its_fingerprint(void **state)
{
    assert_true(change_each_key(target_keys, 0) >= 37);
}

static struct config *parse(const struct config *parent, const char *text)
{
    struct error err;
    struct config *config = config_new(parent, &err);

    assert_succeeds(config && config_parse(config, "s.yaml", bytes_of(text), &err), &err);
    return config;
}

static uint64_t fingerprint_of(const char *keys)
{
    struct arena arena = {0};
    struct config *config = parse(NULL, arena_printf(&arena, "targets: [{service: a, %s}]", keys));
    uint64_t fingerprint = config->targets.all.items[0].fingerprint;

    config_unref(config);
    arena_release(&arena);
    return fingerprint;
}

static void another_spelling_or_a_stated_default_is_no_change(void **state)
{
    uint64_t plain = fingerprint_of("pprof: 'h:1'");

    assert_true(plain == fingerprint_of("pprof: 'http://h:1/'"));
    assert_true(plain == fingerprint_of("pprof: 'h:1', interval: 15000ms, cpu_duration: 10s, timeout: 10s"));
    assert_true(plain == fingerprint_of("pprof: 'h:1', profiles: [goroutine, heap, cpu]"));
    assert_true(plain == fingerprint_of("pprof: 'h:1', paths: {heap: /debug/pprof/heap}"));
    assert_true(plain != fingerprint_of("pprof: 'h:1', paths: {heap: 'heap?gc=1'}"));
    assert_true(plain != fingerprint_of("pprof: 'h:1', symbols: off"));
    assert_true(plain != fingerprint_of("pprof: 'h:1', cpu_duration: 5s"));
    assert_true(plain != fingerprint_of("pprof: 'h:1', profiles: [heap, cpu]"));
    assert_true(plain != fingerprint_of("pprof: 'user:password@h:1'"));
    assert_true(plain != fingerprint_of("pprof: 'h:1', instance: 'h:1'"));
    assert_true(fingerprint_of("jfr: /x, extra_events: [a, b]") != fingerprint_of("jfr: /x, extra_events: [ab]"));
}

static void a_reload_lists_just_the_keys_that_need_a_restart(void **state)
{
    static const char *const cases[][2] = {
        {"{forward: [{url: hub}], storage: {retention: 1h}, http: {token: secret}, targets: [{service: a, jfr: /x}]}",
         ""},
        {"{forward: [{url: hub}], storage: {path: other.db}, listen: ':1'}", "storage.path, listen"},
        {"{forward: [{url: hub}], http: {cert_file: c}, memory_limit: 1GiB}", "memory_limit, http.cert_file"},
        {"{forward: [{url: hub, tls_config: {ca_file: ca}}], symbols: {timeout: 1s}}", "symbols, forward"},
        {"{push: {threads: true}}", "forward, push"},
    };
    struct config *running = parse(NULL, "forward: [{url: hub}]");

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct config *next = parse(running, cases[i][0]);
        char keys[128];
        config_keep_fixed_settings(next, running, keys, sizeof keys);
        assert_string_equal(keys, cases[i][1]);
        assert_int_equal(next->policy.memory_limit_bytes, running->policy.memory_limit_bytes);
        config_unref(next);
    }
    config_unref(running);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_key_of_a_target_is_in_its_fingerprint),
        cmocka_unit_test(another_spelling_or_a_stated_default_is_no_change),
        cmocka_unit_test(a_reload_lists_just_the_keys_that_need_a_restart),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
