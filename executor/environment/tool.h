/* tool.h: runs a package manager or a container tool, with progress and cancellation. */
#pragma once

#include "executor/environment/environment.h"

typedef struct {
    const EnvironmentListener *listener;
    const char *label; /* starts each progress notice */
    /* The tool's processes inherit it, so a lock outlasts this process while any of them runs. 0 for none. */
    int lock_fd;
} ToolContext;

typedef struct {
    const char *const *arguments; /* the first is an absolute path */
    const char *directory;        /* or NULL */
    const char *const *variables; /* NAME=VALUE to set, or NAME to unset; or NULL */
    bool clears_variables;        /* only `variables` are passed */
    GString *output;              /* receives standard output; if NULL, that is progress too */
} ToolCommand;

#define STRINGS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Fails with the end of the tool's output unless it exits with 0. */
bool tool_run_command(const ToolContext *context, const ToolCommand *command, GError **err);
/* `text` without the passwords and channel tokens of its URLs. */
char *remove_url_credentials(const char *text);
/* The same, and without terminal escapes or invalid bytes. */
char *clean_tool_output(const char *text);
