/* query/function_names.h: the parts of a function's name, by the rules that pprof's users know. */
#pragma once

#include "core/arena.h"

/* Without its Go directories, Java packages or C++ namespaces. Returns `name`, or text in `arena`. */
const char *function_short_name(const char *name, struct arena *arena);
/* "net/http" of "net/http.Serve", and "org" of "org.shop.Cart.add". Empty if there is none. */
struct bytes function_package(const char *name);
/* What follows the first "." or "::" in `name`; NULL if that is nothing. */
const char *function_name_tail(const char *name);
