/* core/demangle.c: calls libiberty's demanglers in their callback form, which prints into our buffer and does not
 * allocate the result. */
#include "core/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

struct printer {
    struct demangled *out;
    size_t size;
    jmp_buf when_full;
};

/* Back references let a short symbol stand for gigabytes, and a jump is the only way to stop the demangler. */
static void print(const char *part, size_t size, void *context)
{
    struct printer *printer = context;
    size_t kept = MIN(size, sizeof printer->out->text - 1 - printer->size);

    memcpy(printer->out->text + printer->size, part, kept);
    printer->size += kept;
    printer->out->text[printer->size] = '\0';
    if (kept < size)
        longjmp(printer->when_full, 1);
}

/* Returns whether the demangler `style` recognized `name`. A result that was cut short counts as recognized. */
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
    /* "_Z" starts C++ and older Rust symbols, "_R" newer Rust ones, and "_GLOBAL_" C++'s static constructors. */
    if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R' && name[1] != 'G'))
        return name;
    /* Rust is tried first, because its older symbols are valid C++ ones too. */
    if (try_style(rust_demangle_callback, name, out) || try_style(cplus_demangle_v3_callback, name, out))
        return out->text;
    return name;
}
