/* remote/curl.h: libcurl, which is loaded when it is first used (core/lazy_library.h). Include this in place of its own
 * header. A function that is missing here fails to link. */
#pragma once

#include <curl/curl.h>

#include "core/arena.h"

#ifdef STACKWELL_LAZY_LIBRARIES
#include "core/lazy_library.h"

/* libcurl has macros of these names that check the types of options. A build that links it keeps those. */
#undef curl_easy_getinfo
#undef curl_easy_setopt
#undef curl_multi_setopt

#define LIBCURL "libcurl.so.4"
#define curl_easy_cleanup(...) LAZY_FUNCTION(LIBCURL, curl_easy_cleanup)(__VA_ARGS__)
#define curl_easy_getinfo(...) LAZY_FUNCTION(LIBCURL, curl_easy_getinfo)(__VA_ARGS__)
#define curl_easy_header(...) LAZY_FUNCTION(LIBCURL, curl_easy_header)(__VA_ARGS__)
#define curl_easy_init(...) LAZY_FUNCTION(LIBCURL, curl_easy_init)(__VA_ARGS__)
#define curl_easy_setopt(...) LAZY_FUNCTION(LIBCURL, curl_easy_setopt)(__VA_ARGS__)
#define curl_easy_strerror(...) LAZY_FUNCTION(LIBCURL, curl_easy_strerror)(__VA_ARGS__)
#define curl_free(...) LAZY_FUNCTION(LIBCURL, curl_free)(__VA_ARGS__)
#define curl_global_cleanup(...) LAZY_FUNCTION(LIBCURL, curl_global_cleanup)(__VA_ARGS__)
#define curl_global_init(...) LAZY_FUNCTION(LIBCURL, curl_global_init)(__VA_ARGS__)
#define curl_multi_add_handle(...) LAZY_FUNCTION(LIBCURL, curl_multi_add_handle)(__VA_ARGS__)
#define curl_multi_assign(...) LAZY_FUNCTION(LIBCURL, curl_multi_assign)(__VA_ARGS__)
#define curl_multi_cleanup(...) LAZY_FUNCTION(LIBCURL, curl_multi_cleanup)(__VA_ARGS__)
#define curl_multi_info_read(...) LAZY_FUNCTION(LIBCURL, curl_multi_info_read)(__VA_ARGS__)
#define curl_multi_init(...) LAZY_FUNCTION(LIBCURL, curl_multi_init)(__VA_ARGS__)
#define curl_multi_perform(...) LAZY_FUNCTION(LIBCURL, curl_multi_perform)(__VA_ARGS__)
#define curl_multi_poll(...) LAZY_FUNCTION(LIBCURL, curl_multi_poll)(__VA_ARGS__)
#define curl_multi_remove_handle(...) LAZY_FUNCTION(LIBCURL, curl_multi_remove_handle)(__VA_ARGS__)
#define curl_multi_setopt(...) LAZY_FUNCTION(LIBCURL, curl_multi_setopt)(__VA_ARGS__)
#define curl_multi_socket_action(...) LAZY_FUNCTION(LIBCURL, curl_multi_socket_action)(__VA_ARGS__)
#define curl_slist_append(...) LAZY_FUNCTION(LIBCURL, curl_slist_append)(__VA_ARGS__)
#define curl_slist_free_all(...) LAZY_FUNCTION(LIBCURL, curl_slist_free_all)(__VA_ARGS__)
#define curl_url(...) LAZY_FUNCTION(LIBCURL, curl_url)(__VA_ARGS__)
#define curl_url_cleanup(...) LAZY_FUNCTION(LIBCURL, curl_url_cleanup)(__VA_ARGS__)
#define curl_url_get(...) LAZY_FUNCTION(LIBCURL, curl_url_get)(__VA_ARGS__)
#define curl_url_set(...) LAZY_FUNCTION(LIBCURL, curl_url_set)(__VA_ARGS__)
#define curl_url_strerror(...) LAZY_FUNCTION(LIBCURL, curl_url_strerror)(__VA_ARGS__)
#endif

/* Copies a part of `url` into `arena`. A missing port is the default of the scheme. Any other missing part is "", as is
 * every part of a URL that failed to parse. */
static inline const char *url_copy_part(CURLU *url, CURLUPart which, struct arena *arena)
{
    char *part = NULL;

    curl_url_get(url, which, &part, which == CURLUPART_PORT ? CURLU_DEFAULT_PORT : 0);
    const char *copy = arena_printf(arena, "%s", part ? part : "");
    curl_free(part);
    return copy;
}
