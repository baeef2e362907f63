/* server/microhttpd.h: libmicrohttpd, which is loaded when it is first used (core/lazy_library.h). Include this in
 * place of its own header. A function that is missing here fails to link. */
#pragma once

#include <microhttpd.h>

#ifdef STACKWELL_LAZY_LIBRARIES
#include "core/lazy_library.h"

#define LIBMICROHTTPD "libmicrohttpd.so.12"
#define MHD_add_response_header(...) LAZY_FUNCTION(LIBMICROHTTPD, MHD_add_response_header)(__VA_ARGS__)
#define MHD_basic_auth_get_username_password(...) \
    LAZY_FUNCTION(LIBMICROHTTPD, MHD_basic_auth_get_username_password)(__VA_ARGS__)
#define MHD_create_post_processor(...) LAZY_FUNCTION(LIBMICROHTTPD, MHD_create_post_processor)(__VA_ARGS__)
#define MHD_create_response_from_buffer(...) LAZY_FUNCTION(LIBMICROHTTPD, MHD_create_response_from_buffer)(__VA_ARGS__)
#define MHD_create_response_from_callback(...) \
    LAZY_FUNCTION(LIBMICROHTTPD, MHD_create_response_from_callback)(__VA_ARGS__)
#define MHD_destroy_post_processor(...) LAZY_FUNCTION(LIBMICROHTTPD, MHD_destroy_post_processor)(__VA_ARGS__)
#define MHD_destroy_response(...) LAZY_FUNCTION(LIBMICROHTTPD, MHD_destroy_response)(__VA_ARGS__)
#define MHD_free(...) LAZY_FUNCTION(LIBMICROHTTPD, MHD_free)(__VA_ARGS__)
#define MHD_get_connection_info(...) LAZY_FUNCTION(LIBMICROHTTPD, MHD_get_connection_info)(__VA_ARGS__)
#define MHD_get_connection_values(...) LAZY_FUNCTION(LIBMICROHTTPD, MHD_get_connection_values)(__VA_ARGS__)
#define MHD_get_daemon_info(...) LAZY_FUNCTION(LIBMICROHTTPD, MHD_get_daemon_info)(__VA_ARGS__)
#define MHD_get_timeout(...) LAZY_FUNCTION(LIBMICROHTTPD, MHD_get_timeout)(__VA_ARGS__)
#define MHD_lookup_connection_value(...) LAZY_FUNCTION(LIBMICROHTTPD, MHD_lookup_connection_value)(__VA_ARGS__)
#define MHD_post_process(...) LAZY_FUNCTION(LIBMICROHTTPD, MHD_post_process)(__VA_ARGS__)
#define MHD_queue_response(...) LAZY_FUNCTION(LIBMICROHTTPD, MHD_queue_response)(__VA_ARGS__)
#define MHD_resume_connection(...) LAZY_FUNCTION(LIBMICROHTTPD, MHD_resume_connection)(__VA_ARGS__)
#define MHD_run(...) LAZY_FUNCTION(LIBMICROHTTPD, MHD_run)(__VA_ARGS__)
#define MHD_start_daemon(...) LAZY_FUNCTION(LIBMICROHTTPD, MHD_start_daemon)(__VA_ARGS__)
#define MHD_stop_daemon(...) LAZY_FUNCTION(LIBMICROHTTPD, MHD_stop_daemon)(__VA_ARGS__)
#define MHD_suspend_connection(...) LAZY_FUNCTION(LIBMICROHTTPD, MHD_suspend_connection)(__VA_ARGS__)
#endif
