/* cli/graphviz.c: runs `dot` from the PATH, with no shell. Its input and output are files and not pipes, so neither
 * process can block the other. */
#include "cli/graphviz.h"

#include <errno.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

bool graphviz_draw(FILE *dot, FILE *svg, struct error *err)
{
    char *command[] = {"dot", "-Tsvg", NULL};
    posix_spawn_file_actions_t actions;
    pid_t child;
    int status;

    rewind(dot);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(dot), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fileno(svg), STDOUT_FILENO);
    int code = posix_spawnp(&child, command[0], &actions, NULL, command, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (code == ENOENT)
        return error_set(err, ERROR_SYSTEM,
                         "SVG needs Graphviz's dot, which is not installed; install graphviz, or use --format dot");
    errno = code;
    if (code != 0 || waitpid(child, &status, 0) < 0)
        return error_errno(err, "run Graphviz's dot");
    return status == 0 || error_set(err, ERROR_SYSTEM, "Graphviz's dot failed");
}
