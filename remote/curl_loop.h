/* remote/curl_loop.h: drives a libcurl multi handle from a libuv loop. Private to this folder. */
#pragma once

#include <curl/curl.h>
#include <uv.h>

#include "remote/http_client.h"

struct http_client {
    CURLM *multi;
    uv_timer_t timer;
    void (*on_transfer_done)(CURL *easy, CURLcode code);
};

/* NULL if memory runs out. */
struct http_client *curl_loop_open(uv_loop_t *loop, void (*on_transfer_done)(CURL *easy, CURLcode code));
