/* core/log.h: writes each message as one line on standard error. Any thread may log. Control characters are replaced,
 * so a message may safely quote untrusted input. */
#pragma once

#include "core/error.h"

enum log_level { LOG_LEVEL_INFO, LOG_LEVEL_WARNING, LOG_LEVEL_ERROR };

void log_message(enum log_level level, const char *format, ...) PRINTF_LIKE(2);
/* If stderr is journald's, each line starts with its priority and has no time. Call it before any thread starts. */
void log_detect_journal(void);
/* Starts each line with the time, as suits a daemon. Call it before any thread starts. */
void log_show_times(void);
/* Drops all messages while `mute` is set, such as during a trial run. No other thread may be logging meanwhile. */
void log_mute(bool mute);
/* Shows a line that the next message or progress report replaces. It does nothing unless stderr is a terminal. */
void log_progress(const char *format, ...) PRINTF_LIKE(1);
void log_progress_end(void);

#define log_info(...) log_message(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warning(...) log_message(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_error(...) log_message(LOG_LEVEL_ERROR, __VA_ARGS__)
