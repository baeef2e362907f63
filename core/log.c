/* core/log.c: a message is formatted, made printable, and written by one call of fprintf(), so that the lines of
 * different threads do not mix. */
#include "core/log.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/text.h"
#include "core/times.h"

#define LINE_MAX_BYTES 2048
#define ERASE_LINE "\r\033[K" /* A carriage return, and the terminal's code to clear the rest of the line. */

static bool show_times, is_muted, is_to_journal;
static atomic_bool progress_is_shown;

void log_detect_journal(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    char own[48] = "";

    /* systemd sets the variable to the device and inode of its stream. Standard error may have been redirected
     * since. */
    if (fstat(STDERR_FILENO, &status) == 0)
        snprintf(own, sizeof own, "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    is_to_journal = stream && strcmp(stream, own) == 0;
}

void log_show_times(void)
{
    show_times = true;
}

void log_mute(bool mute)
{
    is_muted = mute;
}

__attribute__((format(printf, 3, 0))) static void format_line(char *line, size_t line_size, const char *format,
                                                              va_list arguments)
{
    char raw[LINE_MAX_BYTES];

    vsnprintf(raw, sizeof raw, format, arguments);
    text_printable(line, line_size, bytes_of(raw));
}

void log_message(enum log_level level, const char *format, ...)
{
    static const char *const prefixes[] = {"", "warning: ", "error: "};
    static const int priorities[] = {6, 4, 3}; /* These are syslog's LOG_INFO, LOG_WARNING and LOG_ERR. */
    char line[LINE_MAX_BYTES];
    va_list arguments;

    if (is_muted)
        return;
    va_start(arguments, format);
    format_line(line, sizeof line, format, arguments);
    va_end(arguments);
    log_progress_end();
    if (is_to_journal)
        fprintf(stderr, "<%d>%s\n", priorities[level], line);
    else if (show_times)
        fprintf(stderr, "%s %s%s\n", time_label(time_now_ms()).text, prefixes[level], line);
    else
        fprintf(stderr, "%s%s\n", prefixes[level], line);
}

void log_progress(const char *format, ...)
{
    char line[80]; /* A line that wraps cannot be erased. */
    va_list arguments;

    if (!isatty(STDERR_FILENO))
        return;
    va_start(arguments, format);
    format_line(line, sizeof line, format, arguments);
    va_end(arguments);
    fprintf(stderr, ERASE_LINE "%s", line);
    progress_is_shown = true;
}

void log_progress_end(void)
{
    if (atomic_exchange(&progress_is_shown, false))
        fputs(ERASE_LINE, stderr);
}
