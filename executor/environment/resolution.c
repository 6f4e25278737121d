#include "executor/environment/resolution.h"

#include "executor/cas/file_state.h"
#include "executor/trace/paths.h"
#include "support/files.h"

#include <unistd.h>

enum { RUN_DIGEST_LENGTH = 16 };

char *resolution_get_path(const Resolution *resolution, const char *path)
{
    return g_canonicalize_filename(path, resolution->directory);
}

const char *resolution_get_project_path(const Resolution *resolution, const char *path)
{
    g_autofree char *absolute_path = resolution_get_path(resolution, path);
    const char *root = resolution->options->root;
    /* A sibling of the project moves with it. */
    bool is_sibling = path[0] != '/' && resolution->environment.specification[0] != '/' &&
                      !is_path_within(absolute_path, root);
    g_autofree char *normalized =
        is_sibling ? build_relative_path(root, absolute_path) : normalize_path(root, ".", absolute_path);
    return arena_strdup(resolution->arena, normalized);
}

bool resolution_has_file(const Resolution *resolution, const char *path)
{
    g_autofree char *absolute_path = resolution_get_path(resolution, path);
    return g_file_test(absolute_path, G_FILE_TEST_IS_REGULAR);
}

char *resolution_read_file(const Resolution *resolution, const char *path, GError **err)
{
    const char *name = resolution_get_project_path(resolution, path);
    if (!resolution_has_file(resolution, path)) {
        error_set(err, ERROR_INPUT, "there is no file '%s'", name);
        return NULL;
    }
    g_autofree char *absolute_path = resolution_get_path(resolution, path);
    return read_normalized_text(absolute_path, name, err);
}

char *format_file_identity(const char *role, const Digest *digest)
{
    return g_strdup_printf("%s %s\n", role, digest_format_hex(digest).text);
}

bool resolution_add_file(Resolution *resolution, const char *role, const char *path, bool is_identity,
                         GError **err)
{
    g_autofree char *absolute_path = resolution_get_path(resolution, path);
    ActionFile file = {.name = role,
                       .path = arena_strdup(resolution->arena, path),
                       .source = resolution_get_project_path(resolution, path)};
    FileState state;
    if (!resolution_has_file(resolution, path))
        return fail(err, "there is no file '%s'", file.source);
    if (!file_state_read(resolution->options->digest_cache, absolute_path, &state, err))
        return false;
    file.content = state.content;
    g_array_append_val(resolution->files, file);
    g_autofree char *identity = format_file_identity(role, &file.content.digest);
    g_string_append(resolution->identity, is_identity ? identity : "");
    return true;
}

bool resolution_add_local_packages(Resolution *resolution, const GArray *packages, GError **err)
{
    for (guint i = 0; i < packages->len; i++) {
        const char *location = g_array_index(packages, LockedPackage, i).location;
        if (!location_is_url(location) && !resolution_add_file(resolution, ROLE_PACKAGE, location, true, err))
            return fail_with_context(err, "for a package of the lock file");
    }
    return true;
}

void resolution_add_editable_package(Resolution *resolution, const char *path)
{
    g_autofree char *source_path = g_build_filename(path, "src", NULL);
    g_autofree char *absolute_path = resolution_get_path(resolution, source_path);
    g_autofree char *marker = g_build_filename(source_path, "__init__.py", NULL);
    bool has_src_layout =
        g_file_test(absolute_path, G_FILE_TEST_IS_DIR) && !resolution_has_file(resolution, marker);
    g_string_append_printf(resolution->python_path, "%s%s", resolution->python_path->len ? ":" : "",
                           resolution_get_project_path(resolution, has_src_layout ? source_path : path));
}

void resolution_add_option(Resolution *resolution, const char *name, const char *value, bool is_keyed)
{
    if (value && !key_value_list_get_value(resolution->environment.options, name))
        g_array_append_vals(resolution->added_options,
                            &(KeyValue){name, arena_strdup(resolution->arena, value)}, 1);
    if (value && is_keyed)
        g_string_append_printf(resolution->run_identity, "%s %s\n", name, value);
}

bool resolution_plan_update(Resolution *resolution, const char *lock_name, bool *should_update, GError **err)
{
    const char *path = resolution_get_project_path(resolution, lock_name);
    LockMode mode = resolution->options->mode;
    *should_update = mode == LOCK_UPDATE;
    resolution->is_outdated = mode == LOCK_CHECK;
    if (*should_update)
        listener_report_notice(&resolution->options->listener, "locking %s into %s; commit that file",
                               resolution->environment.specification, path);
    return mode != LOCK_FROZEN || resolution_has_file(resolution, lock_name) ||
           fail(err, "there is no lock file %s; run without --frozen to create it", path);
}

bool resolution_run_tool(const Resolution *resolution, const ToolCommand *command, GError **err)
{
    g_autofree char *tool = kind_find_tool(resolution->kind, err);
    if (!tool)
        return false;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, tool);
    g_strv_builder_addv(builder, (const char **)command->arguments);
    g_auto(GStrv) arguments = g_strv_builder_end(builder);
    ToolCommand full_command = *command;
    full_command.arguments = (const char *const *)arguments;
    full_command.directory = resolution->directory;
    return tool_run_command(&resolution->tool_context, &full_command, err);
}

/* An empty file at this path records that the tool found the two files to match. */
static char *build_match_marker_path(const Resolution *resolution, const char *lock_name)
{
    g_autofree char *specification = resolution_get_path(resolution, resolution->file_name);
    g_autofree char *lock = resolution_get_path(resolution, lock_name);
    const GString *others = resolution->other_specifications;
    Digest digests[] = {
        file_state_read_shallow(resolution->options->digest_cache, specification).content.digest,
        file_state_read_shallow(resolution->options->digest_cache, lock).content.digest,
        compute_digest(others ? others->str : "", others ? others->len : 0)};
    Digest combined = compute_digest(digests, sizeof digests);
    g_autofree char *base = environment_get_base_directory();
    return g_build_filename(base, CHECKED_DIRECTORY, digest_format_hex(&combined).text, NULL);
}

static bool update_tool_lock(Resolution *resolution, const char *lock_name, const char *const *check,
                             const char *const *update, GError **err)
{
    g_autofree char *marker = build_match_marker_path(resolution, lock_name);
    if (access(marker, F_OK) == 0)
        return true;
    bool should_update = false;
    if (resolution->options->mode == LOCK_FROZEN)
        return resolution_plan_update(resolution, lock_name, &should_update, err);
    g_autofree char *tool = kind_find_tool(resolution->kind, err);
    bool is_current = tool && resolution_has_file(resolution, lock_name) &&
                      resolution_run_tool(resolution, &(ToolCommand){.arguments = check}, NULL);
    if (!tool || (!is_current && !resolution_plan_update(resolution, lock_name, &should_update, err)) ||
        (should_update && !resolution_run_tool(resolution, &(ToolCommand){.arguments = update}, err)))
        return false;
    g_autofree char *new_marker = build_match_marker_path(resolution, lock_name);
    if (!resolution->is_outdated)
        files_write(new_marker, "", 0, NULL); /* without it, the next run only checks again */
    return true;
}

bool resolution_update_tool_lock(Resolution *resolution, const char *lock_name, const char *const *check,
                                 const char *const *update, GError **err)
{
    return resolution_add_file(resolution, ROLE_SPECIFICATION, resolution->file_name, false, err) &&
           update_tool_lock(resolution, lock_name, check, update, err) &&
           (resolution->is_outdated || resolution_add_file(resolution, ROLE_LOCK, lock_name, false, err));
}

static const Environment *finish_resolution(Resolution *resolution)
{
    Arena *arena = resolution->arena;
    if (resolution->python_path->len)
        resolution_add_option(resolution, OPTION_PYTHON_PATH, resolution->python_path->str, true);
    if (resolution->is_outdated)
        g_string_assign(resolution->identity, "outdated");
    Digest digest = compute_digest(resolution->identity->str, resolution->identity->len);
    g_autoptr(GString) id = g_string_new(NULL);
    g_string_printf(id, "%s:%s", resolution->kind->key, digest_format_hex(&digest).text);
    digest = compute_digest(resolution->run_identity->str, resolution->run_identity->len);
    if (resolution->run_identity->len)
        g_string_append_printf(id, "+%.*s", RUN_DIGEST_LENGTH, digest_format_hex(&digest).text);

    Environment *environment = arena_copy(arena, &resolution->environment, sizeof *environment);
    GArray *options = g_array_append_vals(resolution->added_options, environment->options.items,
                                          (guint)environment->options.count);
    g_array_sort(options, key_value_compare_names);
    environment->id = arena_strdup(arena, id->str);
    environment->options =
        (KeyValueList){arena_copy(arena, options->data, options->len * sizeof(KeyValue)), options->len};
    environment->file_count = resolution->files->len;
    environment->files =
        arena_copy(arena, resolution->files->data, resolution->files->len * sizeof(ActionFile));
    return environment;
}

const Environment *environment_resolve(Arena *arena, const Environment *declared,
                                       const ResolverOptions *options, GError **err)
{
    const EnvironmentKind *kind = kind_select(declared, err);
    if (!kind)
        return NULL;
    g_autofree char *expanded_path = g_str_has_prefix(declared->specification, "~/")
                                         ? g_strconcat(g_get_home_dir(), declared->specification + 1, NULL)
                                         : g_strdup(declared->specification);
    g_autofree char *path = g_canonicalize_filename(expanded_path, options->root);
    g_autofree char *directory = g_path_get_dirname(path), *file_name = g_path_get_basename(path);
    g_autofree char *label = g_strconcat("locking ", declared->specification, NULL);
    g_autoptr(GString) identity = g_string_new(NULL), run_identity = g_string_new(NULL),
                       python_path = g_string_new(NULL);
    g_autoptr(GArray) files = g_array_sized_new(FALSE, FALSE, sizeof(ActionFile), 1),
                      added_options = g_array_sized_new(FALSE, FALSE, sizeof(KeyValue), 1);
    Resolution resolution = {.kind = kind,
                             .options = options,
                             .environment = *declared,
                             .arena = arena,
                             .directory = directory,
                             .file_name = file_name,
                             .tool_context = {&options->listener, label, 0},
                             .identity = identity,
                             .files = files,
                             .added_options = added_options,
                             .run_identity = run_identity,
                             .python_path = python_path};
    return kind->resolve(&resolution, err) ? finish_resolution(&resolution) : NULL;
}
