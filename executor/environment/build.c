#include "executor/environment/build.h"

#include "executor/cas/entries.h"
#include "executor/trace/paths.h"
#include "support/files.h"

#include <fcntl.h>
#include <unistd.h>

char *format_package_artifact_name(const char *url)
{
    Digest digest = compute_digest(url, strlen(url));
    return g_strconcat(ARTIFACT_PACKAGE, digest_format_hex(&digest).text, NULL);
}

/* Conda tools take a package's name and platform from the last two components of its path. */
static char *build_package_path(const Build *build, const char *location)
{
    g_autofree char *path = g_strndup(location, strcspn(location, location_is_url(location) ? "?#" : ""));
    g_autofree char *decoded = location_is_url(location) ? g_uri_unescape_string(path, "/") : NULL;
    g_autofree char *canonical = g_canonicalize_filename(decoded ? decoded : path, "/packages");
    g_autofree char *parent = g_path_get_dirname(canonical);
    g_autofree char *platform = g_path_get_basename(parent), *name = g_path_get_basename(canonical);
    Digest digest = compute_digest(location, strlen(location));
    return g_strdup_printf("%s/%.16s/%s/%s", build->scratch_directory, digest_format_hex(&digest).text,
                           platform, name);
}

static char *build_staged_path(const Build *build, const ActionFile *file)
{
    return g_str_equal(file->name, ROLE_PACKAGE)
               ? build_package_path(build, file->path)
               : g_build_filename(build->source_directory, file->path, NULL);
}

static bool copy_project_file(const Build *build, const ActionFile *file, const char *destination,
                              GError **err)
{
    g_autofree char *source = get_absolute_path(build->root, file->source);
    g_auto(Fd) input = open(source, O_RDONLY | O_CLOEXEC);
    g_auto(Fd) output = input < 0 ? -1 : files_create(destination, O_WRONLY | O_TRUNC);
    Digest digest;
    if (output < 0 || !digest_hash_stream(input, output, &digest))
        return fail_errno(err, "cannot copy %s to %s", file->source, destination);
    return digest_equal(&digest, &file->content.digest) ||
           fail_with_code(err, ERROR_TASK, "%s changed during the run; run the workflow again", file->source);
}

static bool stage_files(const Build *build, GError **err)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) destinations = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < build->environment->file_count; i++) {
        const ActionFile *file = &build->environment->files[i];
        if (!g_str_equal(file->name, ROLE_PACKAGE) && !is_safe_relative_path(file->path))
            return fail(err, "the file '%s' must be below the directory of the specification", file->path);
        g_ptr_array_add(names, g_strdup_printf(ARTIFACT_FILE "%zu", i));
        g_ptr_array_add(destinations, build_staged_path(build, file));
        if (!build->supplier && !copy_project_file(build, file, destinations->pdata[i], err))
            return false;
    }
    return !build->supplier ||
           build->supplier->fetch_artifacts(build->supplier->user, names, destinations, err);
}

bool build_fetch_artifact(const Build *build, const char *name, const char *destination, GError **err)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new(), destinations = g_ptr_array_new();
    g_ptr_array_add(names, (gpointer)name);
    g_ptr_array_add(destinations, (gpointer)destination);
    return build->supplier->fetch_artifacts(build->supplier->user, names, destinations, err);
}

/* micromamba, pixi and uv are single files, so a worker that has none can try the coordinator's. */
static bool find_tool(Build *build, GError **err)
{
    g_autoptr(GError) error = NULL;
    if ((build->tool = kind_find_tool(build->kind, &error)))
        return true;
    g_autofree char *name = g_strconcat(ARTIFACT_TOOL, build->kind->tools[0], NULL);
    build->tool = g_build_filename(build->scratch_directory, name, NULL);
    if (build->supplier && build->prefix && build_fetch_artifact(build, name, build->tool, NULL) &&
        chmod(build->tool, S_IRWXU) == 0 &&
        build_run_command(build, &(ToolCommand){.arguments = STRINGS(build->tool, "--version")}, NULL))
        return true;
    g_propagate_error(err, g_steal_pointer(&error));
    return false;
}

bool build_environment_directory(Build *build, GError **err)
{
    return files_create_directory(build->source_directory, err) &&
           files_create_directory(build->scratch_directory, err) && find_tool(build, err) &&
           stage_files(build, err) && build->kind->build(build, err) &&
           files_remove(build->scratch_directory, err);
}

char *build_get_source_path(const Build *build, const char *role)
{
    const ActionFile *file = environment_find_file(build->environment, role);
    return file ? build_staged_path(build, file) : NULL;
}

char *build_read_source(const Build *build, const char *role, GError **err)
{
    g_autofree char *path = build_get_source_path(build, role);
    if (!path)
        error_set(err, ERROR_INPUT, "the environment has no %s file", role);
    return path ? read_normalized_text(path, path, err) : NULL;
}

/* One probe stands for all packages of a server. */
static bool can_download(const Build *build, GHashTable *origins, const char *url)
{
    const char *host = strstr(url, "://") + strlen("://");
    g_autofree char *origin =
        g_strndup(url, *host == '/' ? strlen(url) : (gsize)(host - url) + strcspn(host, "/"));
    if (!g_hash_table_contains(origins, origin))
        g_hash_table_insert(origins, g_strdup(origin),
                            GINT_TO_POINTER(build->supplier->can_download(build->supplier->user, url)));
    return g_hash_table_lookup(origins, origin);
}

GHashTable *build_localize_packages(const Build *build, const GArray *packages, GError **err)
{
    g_autoptr(GHashTable) paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GHashTable) origins = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free), destinations = g_ptr_array_new();
    for (guint i = 0; i < packages->len; i++) {
        const char *location = g_array_index(packages, LockedPackage, i).location;
        if (g_hash_table_contains(paths, location) ||
            (location_is_url(location) && (!build->supplier || can_download(build, origins, location))))
            continue;
        char *path = build_package_path(build, location);
        g_hash_table_insert(paths, g_strdup(location), path);
        if (location_is_url(location)) {
            g_ptr_array_add(names, format_package_artifact_name(location));
            g_ptr_array_add(destinations, path);
        }
    }
    return !build->supplier || names->len == 0 ||
                   build->supplier->fetch_artifacts(build->supplier->user, names, destinations, err)
               ? g_steal_pointer(&paths)
               : NULL;
}

bool build_run_command(const Build *build, const ToolCommand *command, GError **err)
{
    ToolCommand full_command = *command;
    full_command.directory = build->source_directory;
    return tool_run_command(&build->tool_context, &full_command, err);
}

bool build_capture_activation(Build *build, const char *script, GError **err)
{
    static const char *const shell_variables[] = {"PWD", "OLDPWD", "SHLVL", "_", "HOME", "PS1", NULL};
    g_autofree char *code = g_strconcat("{\n", script, "\n} >&2\n/usr/bin/env -0", NULL);
    g_autofree char *home = g_strconcat("HOME=", g_get_home_dir(), NULL);
    g_autoptr(GString) output = g_string_new(NULL);
    if (!build_run_command(build,
                           &(ToolCommand){.arguments = STRINGS("/bin/bash", "--norc", "-c", code),
                                          .variables = STRINGS("PATH=" INHERITED_PATH, home),
                                          .clears_variables = true,
                                          .output = output},
                           err))
        return fail_with_context(err, "while activating the environment");
    for (const char *entry = output->str; entry < output->str + output->len; entry += strlen(entry) + 1) {
        g_auto(GStrv) parts = g_strsplit(entry, "=", 2);
        if (parts[0] && parts[1] && !g_strv_contains(shell_variables, parts[0]))
            json_object_set_new(build->variables, parts[0], json_string(parts[1]));
    }
    return json_object_get(build->variables, "PATH") ||
           fail_with_code(err, ERROR_TASK, "an activation script of the environment exits the shell");
}
