#include "core/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

struct printer {
    struct demangled *out;
    size_t size;
    jmp_buf when_full;
};

/* Back references let a short symbol stand for gigabytes, and a jump is the only way to stop the demangler. */
static void print(const char *piece, size_t size, void *context)
{
    struct printer *printer = context;
    size_t kept = MIN(size, sizeof printer->out->text - 1 - printer->size);

    memcpy(printer->out->text + printer->size, piece, kept);
    printer->size += kept;
    printer->out->text[printer->size] = '\0';
    if (kept < size)
        longjmp(printer->when_full, 1);
}

static bool try_style(int (*style)(const char *, int, demangle_callbackref, void *), const char *name,
                      struct demangled *out)
{
    struct printer printer = {.out = out};

    if (setjmp(printer.when_full))
        return true;
    return style(name, DMGL_PARAMS | DMGL_ANSI, print, &printer) && printer.size;
}

const char *demangle(const char *name, struct demangled *out)
{
    bool may_be_mangled = name[0] == '_' && (name[1] == 'Z' || name[1] == 'R' || name[1] == 'G');

    /* Rust's older symbols are valid C++ ones too. */
    return may_be_mangled &&
                   (try_style(rust_demangle_callback, name, out) || try_style(cplus_demangle_v3_callback, name, out))
               ? out->text
               : name;
}
