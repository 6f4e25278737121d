/* git_process.h: runs the git executable in one directory, ignoring GIT_DIR and related variables. */
#pragma once

#include "support/error.h"

#include <stdio.h>

#define GIT_ARGUMENTS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The standard output of `git ARGUMENTS`, with a NUL just past its end. `input` may be NULL.
 * If git fails, `err` has the first line of its standard error. */
GBytes *run_git(const char *directory, const char *const *arguments, GBytes *input, GError **err);
/* The same for a command that prints one line, which is returned without its newline. */
char *run_git_and_read_line(const char *directory, const char *const *arguments, GError **err);
/* The NUL-terminated record of `output` that follows `previous`, or the first for NULL; NULL at the end. */
const char *get_next_record(GBytes *output, const char *previous);

/* A git process that serves many requests, to avoid one spawn for each. All zero until started. */
typedef struct {
    GPid pid;
    FILE *replies;
} GitCoprocess;

/* Starts `git ARGUMENTS` if it is not running, and writes `size` bytes of `request` to it. */
bool coprocess_send_request(GitCoprocess *process, const char *directory, const char *const *arguments,
                            const char *request, size_t size);
/* The reply up to `delimiter`, without it. NULL if the process has exited; the next request restarts it. */
char *coprocess_read_field(GitCoprocess *process, char delimiter);
void coprocess_stop(GitCoprocess *process);
