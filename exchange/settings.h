/* exchange/settings.h: the keys for sending to other servers, and for taking what they send. Private to this folder. */
#pragma once

#include "config/document.h"

extern const struct key push_keys[];
parse_function parse_forwards; /* struct config */
