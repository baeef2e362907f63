#include "decoders/jfr/class_names.h"

#include "core/bytes.h"

#define DIGITS "0123456789"

/* Where `marker` ends in `name`, or NULL. */
static char *after(char *name, const char *marker)
{
    char *found = strstr(name, marker);

    return found ? found + strlen(marker) : NULL;
}

/* A hidden class ends in its address, as "+0x7f51" or ".0x7f51", and perhaps then in a hash, as ".71587369". */
static void cut_hidden_suffix(char *name)
{
    for (char *hex = name; (hex = strstr(hex, "0x")); hex++) {
        if (hex == name || !strchr("+.", hex[-1]))
            continue;
        const char *end = hex + 2 + strspn(hex + 2, DIGITS "abcdef");
        if (*end == '.')
            end += 1 + strspn(end + 1, DIGITS);
        if (!*end) {
            hex[-1] = '\0';
            return;
        }
    }
}

void jfr_class_name_fold(char *name)
{
    static const char *const numbered[] = {
        "jdk.proxy",
        "$Proxy",
        "GeneratedMethodAccessor",
        "GeneratedConstructorAccessor",
        "GeneratedSerializationConstructorAccessor",
    };
    char *rest = after(name, "$$Lambda");

    if (rest && strchr("$.+", *rest))
        *rest = '\0';
    if ((rest = after(name, "LambdaForm$")))
        rest[strcspn(rest, ".+")] = '\0';
    cut_hidden_suffix(name);
    for (size_t i = 0; i < COUNT_OF(numbered); i++) {
        rest = after(name, numbered[i]);
        if (!rest)
            continue;
        const char *end = rest + strspn(rest, DIGITS);
        if (!*end || *end == '.')
            memmove(rest, end, strlen(end) + 1);
    }
}
