/* resolution.h: the steps that a kind takes to lock a specification. */
#pragma once

#include "executor/environment/kind.h"
#include "executor/environment/tool.h"

struct Resolution {
    const EnvironmentKind *kind;
    const ResolverOptions *options;
    Environment environment; /* as declared */
    Arena *arena;
    const char *directory, *file_name; /* of the specification; the first is absolute */
    ToolContext tool_context;
    GString *identity;             /* all that decides what is built */
    bool is_outdated;              /* with LOCK_CHECK: there is no current lock */
    GString *other_specifications; /* optional: the text of further files that the lock must match */
    GArray *files, *added_options;
    GString *run_identity, *python_path;
};

/* In these, `path` is relative to the specification. */
char *resolution_get_path(const Resolution *resolution, const char *path);
bool resolution_has_file(const Resolution *resolution, const char *path);
char *resolution_read_file(const Resolution *resolution, const char *path, GError **err);
/* With `is_identity`, the file's contents are part of the environment's digest. */
bool resolution_add_file(Resolution *resolution, const char *role, const char *path, bool is_identity,
                         GError **err);
/* What such a file adds to Resolution.identity. */
char *format_file_identity(const char *role, const Digest *digest);
/* Adds each of `packages` that is a file and not a URL. */
bool resolution_add_local_packages(Resolution *resolution, const GArray *packages, GError **err);
/* An editable package is not installed: tasks import it from the project, where it is traced. */
void resolution_add_editable_package(Resolution *resolution, const char *path);
/* With `is_keyed`, the option is part of the id, but not of the digest that names the installation. */
void resolution_add_option(Resolution *resolution, const char *name, const char *value, bool is_keyed);
/* `path` relative to the project, if it is inside it. The string lives in the arena. */
const char *resolution_get_project_path(const Resolution *resolution, const char *path);

/* Decides what to do about a lock file that does not match its specification. Sets `*should_update`, or else
 * `is_outdated` where that applies. */
bool resolution_plan_update(Resolution *resolution, const char *lock_name, bool *should_update, GError **err);
/* Runs the kind's tool in the specification's directory. `command->arguments` lack the tool itself. */
bool resolution_run_tool(const Resolution *resolution, const ToolCommand *command, GError **err);
/* For a tool that has its own lock file: runs it with the arguments `check` or `update`, unless this
 * specification and lock are known to match. Adds both files. */
bool resolution_update_tool_lock(Resolution *resolution, const char *lock_name, const char *const *check,
                                 const char *const *update, GError **err);
