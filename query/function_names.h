/* query/function_names.h: the parts of a function's name, by the rules that pprof's users know. */
#pragma once

#include "core/arena.h"

/* Removes Go directories, Java packages or C++ namespaces. The result points into `name`, or lives in `arena`. */
const char *function_short_name(const char *name, struct arena *arena);
/* Returns "net/http" for "net/http.Serve", and "org" for "org.shop.Cart.add". It is empty if there is no package. */
struct bytes function_package(const char *name);
/* Returns what follows the first "." or "::" in `name`, or NULL if nothing does. */
const char *function_name_tail(const char *name);
