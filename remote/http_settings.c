#include "config/http_keys.h"

#include <ctype.h>

#define AT(member) offsetof(struct http_settings, member)

/* No message shows the value, as it may be a secret. */
bool parse_line(struct document *document, yaml_node_t *node, const struct key *key, void *field, struct error *err)
{
    if (!parse_text(document, node, key, field, err))
        return false;
    for (const char *at = *(const char **)field; *at; at++)
        if (iscntrl((unsigned char)*at))
            return error_set(err, ERROR_INPUT, "it must be one line, with no control character");
    return true;
}

const struct key basic_auth_keys[] = {
    {"username", parse_line, AT(user.text)},
    {"username_file", parse_line, AT(user.file)},
    {"password", parse_line, AT(password.text)},
    {"password_file", parse_line, AT(password.file)},
    {0},
};

const struct key authorization_keys[] = {
    {"type", parse_line, AT(authorization_type)},
    {"credentials", parse_line, AT(credentials.text)},
    {"credentials_file", parse_line, AT(credentials.file)},
    {0},
};

const struct key tls_keys[] = {
    {"ca_file", parse_line, AT(ca_file)},
    {"cert_file", parse_line, AT(cert_file)},
    {"key_file", parse_line, AT(key_file)},
    {"server_name", parse_line, AT(server_name)},
    {"insecure_skip_verify", parse_boolean, AT(skips_verification)},
    {0},
};

/* "Name: value", or as Prometheus has it, "Name: {values: [a, b]}". */
static bool parse_header(struct document *document, const yaml_node_pair_t *pair, const char **header,
                         struct error *err)
{
    static const struct key keys[] = {
        {"values", parse_list, 0, 1, HTTP_MAX_HEADERS}, {"secrets", parse_list, 0, 1, HTTP_MAX_HEADERS}, {0}};
    yaml_node_t *value = yaml_document_get_node(&document->yaml, pair->value);
    struct string_list values = {0};
    const char *name;

    if (!parse_line(document, yaml_document_get_node(&document->yaml, pair->key), NULL, &name, err) ||
        !(value->type == YAML_MAPPING_NODE ? document_read_keys(document, value, keys, &values, err)
                                           : parse_list(document, value, keys, &values, err)))
        return false;
    *header = arena_printf(document->arena, "%s:", name);
    for (size_t i = 0; i < values.count; i++)
        *header = arena_printf(document->arena, "%s%s %s", *header, i ? "," : "", values.items[i]);
    return (!strpbrk(name, ": ") && !strpbrk(*header, "\r\n")) ||
           error_set(err, ERROR_INPUT, "a header is a name with no colon or space, and a value of one line");
}

bool parse_headers(struct document *document, yaml_node_t *node, const struct key *key, void *field, struct error *err)
{
    struct string_list *headers = field;

    if (node->type != YAML_MAPPING_NODE ||
        node->data.mapping.pairs.top - node->data.mapping.pairs.start > HTTP_MAX_HEADERS)
        return error_set(err, ERROR_INPUT, "expected up to %d names with values, such as {X-Team: shop}",
                         HTTP_MAX_HEADERS);
    headers->items = arena_array(document->arena, HTTP_MAX_HEADERS, sizeof *headers->items);
    if (!headers->items)
        return arena_error(document->arena, err);
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start; pair < node->data.mapping.pairs.top; pair++)
        if (!parse_header(document, pair, &headers->items[headers->count++], err))
            return false;
    return true;
}

bool http_settings_check(const struct http_settings *settings, struct error *err)
{
    const struct secret secrets[] = {settings->user, settings->password, settings->credentials};

    for (size_t i = 0; i < COUNT_OF(secrets); i++)
        if (secrets[i].text && secrets[i].file)
            return error_set(err, ERROR_INPUT, "a secret is given both as text and as a file; keep one");
    if ((secret_is_set(settings->user) || secret_is_set(settings->password)) && secret_is_set(settings->credentials))
        return error_set(err, ERROR_INPUT, "basic_auth and authorization cannot go together; keep one");
    if (settings->key_file && !settings->cert_file)
        return error_set(err, ERROR_INPUT, "tls_config: key_file needs a cert_file");
    return !settings->proxy_url || !settings->unix_socket ||
           error_set(err, ERROR_INPUT, "proxy_url and unix_socket cannot go together; keep one");
}
