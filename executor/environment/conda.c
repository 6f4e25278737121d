/* conda.c: environments from an environment.yml or an explicit lock file. The lock is conda's explicit
 * format. What that format lacks is in comments, of which "# pip" is also conda-lock's. */
#include "executor/environment/build.h"
#include "executor/environment/conda_specification.h"
#include "executor/environment/resolution.h"
#include "executor/trace/paths.h"
#include "support/files.h"
#include "support/json_read.h"
#include "support/shell_quote.h"

#define EXPLICIT_MARKER "@EXPLICIT"
#define PLATFORM_PREFIX "# platform: "
#define SPECIFICATION_PREFIX "# specification: "
#define PIP_PREFIX "# pip "
#define EDITABLE_PREFIX "# editable "
#define VARIABLE_PREFIX "# variable "

/* Hard links would let an edit in one environment change the others and the package cache. */
#define TOOL_VARIABLES "CONDA_ALWAYS_COPY=true", "MAMBA_ALWAYS_COPY=true", "CONDA_CREATE_DEFAULT_PACKAGES="

static GStrv split_lines(const char *text)
{
    GStrv lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++)
        g_strstrip(*line);
    return lines;
}

static const char *skip_prefix(const char *line, const char *prefix)
{
    return g_str_has_prefix(line, prefix) ? line + strlen(prefix) : NULL;
}

/* Returns LOCATION[#HASH] if `line` names a package that is a single file; otherwise NULL. */
static const char *find_location(const char *line)
{
    const char *separator = g_str_has_prefix(line, PIP_PREFIX) ? strstr(line, " @ ") : NULL;
    if (separator)
        return g_regex_match_simple("^ @ (git|hg|svn|bzr)\\+", separator, G_REGEX_RAW, 0) ? NULL
                                                                                          : separator + 3;
    return *line && *line != '#' && *line != '@' ? line : NULL;
}

static void list_packages(const char *lock, const Environment *environment G_GNUC_UNUSED, GArray *packages)
{
    g_auto(GStrv) lines = split_lines(lock);
    for (char **line = lines; *line; line++) {
        const char *text = find_location(*line);
        if (!text)
            continue;
        g_autofree char *location = g_strndup(text, strcspn(text, "#"));
        const char *fragment = text + strlen(location);
        size_t length = strlen(fragment);
        locked_packages_add(packages, location,
                            length > DIGEST_HEX_LENGTH ? fragment + length - DIGEST_HEX_LENGTH : NULL);
    }
}

/* Sets `conda_lock` and `requirements` from `lock`, with the locations in `local_paths` replaced. */
static void split_lock(const char *lock, GHashTable *local_paths, GString *conda_lock, GString *requirements)
{
    g_auto(GStrv) lines = split_lines(lock);
    g_string_append(conda_lock, EXPLICIT_MARKER "\n");
    for (char **line = lines; *line; line++) {
        const char *text = find_location(*line), *requirement = skip_prefix(*line, PIP_PREFIX);
        if (!text && !requirement)
            continue;
        g_autofree char *location = text ? g_strndup(text, strcspn(text, "#")) : NULL;
        const char *path = location ? g_hash_table_lookup(local_paths, location) : NULL;
        const char *start = requirement ? requirement : *line;
        GString *out = requirement ? requirements : conda_lock;
        g_autofree char *url = path ? g_filename_to_uri(path, NULL, NULL) : NULL;
        if (url)
            g_string_append_printf(out, "%.*s%s%s\n", (int)(text - start), start, url,
                                   text + strlen(location));
        else
            g_string_append_printf(out, "%s\n", start);
    }
}

static void append_export(GString *script, const char *name, const char *value)
{
    g_autofree char *assignment = g_strconcat(name, "=", value, NULL);
    shell_append_quoted(g_string_append(script, "export "), assignment);
    g_string_append_c(script, '\n');
}

/* What `conda activate` does, in its order. */
static char *build_activation_script(const char *prefix, const char *lock)
{
    GString *script = g_string_new(NULL);
    append_export(script, "CONDA_PREFIX", prefix);
    g_string_append(script, "export PATH=\"$CONDA_PREFIX/bin:$PATH\"\n");
    g_autofree char *directory = g_build_filename(prefix, "etc/conda/env_vars.d", NULL);
    g_autoptr(GPtrArray) names = files_list_directory(directory);
    for (guint i = 0; names && i < names->len; i++) {
        g_autofree char *path = g_build_filename(directory, names->pdata[i], NULL);
        json_auto_t *variables = json_load_file(path, 0, NULL);
        const char *name = NULL;
        json_t *value = NULL;
        json_object_foreach(variables, name, value)
            append_export(script, name, json_string_value(value));
    }
    g_auto(GStrv) lines = split_lines(lock);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) parts = skip_prefix(*line, VARIABLE_PREFIX)
                                  ? g_strsplit(skip_prefix(*line, VARIABLE_PREFIX), "=", 2)
                                  : NULL;
        if (parts)
            append_export(script, parts[0], parts[1]);
    }
    g_string_append(script, "for _script in \"$CONDA_PREFIX\"/etc/conda/activate.d/*.sh; do\n"
                            "if [ -f \"$_script\" ]; then . \"$_script\"; fi\ndone");
    return g_string_free(script, FALSE);
}

static bool build_conda(Build *build, GError **err)
{
    g_autofree char *lock = build_read_source(build, ROLE_LOCK, err);
    if (!lock)
        return false;
    g_autoptr(GArray) packages = locked_packages_new();
    list_packages(lock, build->environment, packages);
    g_autoptr(GHashTable) local_paths = build_localize_packages(build, packages, err);
    if (!local_paths)
        return false;
    g_autoptr(GString) conda_lock = g_string_new(NULL), requirements = g_string_new(NULL);
    split_lock(lock, local_paths, conda_lock, requirements);
    g_autofree char *lock_path = g_build_filename(build->scratch_directory, "explicit.txt", NULL);
    g_autofree char *requirements_path = g_build_filename(build->scratch_directory, "requirements.txt", NULL);
    g_autofree char *python = g_build_filename(build->prefix, "bin/python", NULL);
    const ToolCommand create = {
        .arguments = STRINGS(build->tool, "create", "--yes", "--prefix", build->prefix, "--file", lock_path),
        .variables = STRINGS(TOOL_VARIABLES)};
    const ToolCommand install = {.arguments =
                                     STRINGS(python, "-I", "-m", "pip", "install", "--no-deps", "--no-input",
                                             "--no-user", "--requirement", requirements_path)};
    if (!files_write(lock_path, conda_lock->str, conda_lock->len, err) ||
        !files_write(requirements_path, requirements->str, requirements->len, err) ||
        !build_run_command(build, &create, err) ||
        (requirements->len && !build_run_command(build, &install, err)))
        return false;
    g_autofree char *script = build_activation_script(build->prefix, lock);
    return build_capture_activation(build, script, err);
}

/* A file in the project gets a relative path, so that the lock works in every clone. */
static char *make_portable_location(const Resolution *resolution, const char *url)
{
    g_autofree char *path = g_filename_from_uri(url, NULL, NULL);
    if (!path || !is_path_within(path, resolution->options->root))
        return remove_url_credentials(url);
    if (is_path_within(path, resolution->directory))
        return g_strconcat(".", path + strlen(resolution->directory), NULL);
    return build_relative_path(resolution->directory, path);
}

static bool append_solved_package(const Resolution *resolution, const json_t *actions, const json_t *package,
                                  GString *lock, GError **err)
{
    const char *name = json_get_string_field(package, "name");
    const json_t *downloads = json_object_get(actions, "FETCH");
    for (size_t i = 0; !json_get_string_field(package, "url") && i < json_array_size(downloads); i++)
        if (g_strcmp0(json_get_string_field(json_array_get(downloads, i), "name"), name) == 0)
            package = json_array_get(downloads, i);
    if (!json_get_string_field(package, "url"))
        return fail_with_code(err, ERROR_TASK, "the solver gave no URL for the package %s", name);
    g_autofree char *location = make_portable_location(resolution, json_get_string_field(package, "url"));
    const char *hash = json_get_string_field(package, "sha256");
    hash = hash && *hash ? hash : json_get_string_field(package, "md5");
    g_string_append_printf(lock, "%s%s%s\n", location, hash && *hash ? "#" : "", hash ? hash : "");
    return true;
}

/* With --json, the tools explain a failure on standard output. */
static bool report_solver_failure(const json_t *report, GError **err)
{
    const char *message = json_get_string_field(report, "message");
    const json_t *log = json_object_get(report, "log_history");
    for (size_t i = 0; !message && i < json_array_size(log); i++)
        if (g_strcmp0(json_get_string_field(json_array_get(log, i), "level"), "warning") != 0)
            message = json_get_string_field(json_array_get(log, i), "message");
    if (!message)
        message = json_string_value(json_array_get(json_object_get(report, "solver_problems"), 0));
    g_autofree char *masked = message ? remove_url_credentials(message) : NULL;
    return masked && fail_with_context(err, "%s", g_strstrip(masked));
}

static bool solve_conda_packages(const Resolution *resolution, const CondaSpecification *specification,
                                 const char *scratch_directory, GString *lock, GError **err)
{
    g_autofree char *prefix = g_build_filename(scratch_directory, "prefix", NULL);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "create", "--dry-run", "--json", "--yes", "--prefix", prefix, NULL);
    guint channel_count = 0;
    for (guint i = 0; i < specification->channels->len; i++) {
        const char *channel = specification->channels->pdata[i];
        g_autofree char *path = channel[0] == '.' ? resolution_get_path(resolution, channel) : NULL;
        if (g_str_equal(channel, "nodefaults"))
            continue;
        g_strv_builder_add_many(builder, "--channel", path ? path : channel, NULL);
        channel_count++;
    }
    if (channel_count > 0)
        g_strv_builder_add(builder, "--override-channels");
    for (guint i = 0; i < specification->dependencies->len; i++)
        g_strv_builder_add(builder, specification->dependencies->pdata[i]);
    if (specification->pip->len > 0)
        g_strv_builder_add(builder, "pip");
    g_auto(GStrv) arguments = g_strv_builder_end(builder);
    /* conda itself reports a package's URL only if its cache lacks the package. */
    g_autofree char *tool = kind_find_tool(resolution->kind, NULL);
    g_autofree char *empty_cache = tool && g_str_has_suffix(tool, "/conda")
                                       ? g_strconcat("CONDA_PKGS_DIRS=", scratch_directory, "/cache", NULL)
                                       : NULL;
    g_autoptr(GString) output = g_string_new(NULL);
    bool is_solved = resolution_run_tool(resolution,
                                         &(ToolCommand){.arguments = (const char *const *)arguments,
                                                        .variables = STRINGS(TOOL_VARIABLES, empty_cache),
                                                        .output = output},
                                         err);
    json_auto_t *report = json_loads(output->str, JSON_DISABLE_EOF_CHECK, NULL);
    if (!is_solved)
        return report_solver_failure(report, err);
    const json_t *actions = json_object_get(report, "actions"), *packages = json_object_get(actions, "LINK");
    for (size_t i = 0; i < json_array_size(packages); i++)
        if (!append_solved_package(resolution, actions, json_array_get(packages, i), lock, err))
            return false;
    return json_array_size(packages) > 0 ||
           fail_with_code(err, ERROR_TASK, "the output of %s lists no packages", tool);
}

static void append_pip_package(const Resolution *resolution, const json_t *package, GString *lock)
{
    const json_t *download = json_object_get(package, "download_info");
    const json_t *repository = json_object_get(download, "vcs_info");
    const char *url = json_get_string_field(download, "url");
    const char *name = json_get_string_field(json_object_get(package, "metadata"), "name");
    const char *hash =
        json_get_string_field(json_object_get(json_object_get(download, "archive_info"), "hashes"), "sha256");
    const char *subdirectory = json_get_string_field(download, "subdirectory");
    g_autofree char *location = make_portable_location(resolution, url ? url : "");
    if (json_object_get(download, "dir_info"))
        g_string_append_printf(lock, EDITABLE_PREFIX "%s",
                               skip_prefix(location, "file://") ? location + 7 : location);
    else if (repository)
        g_string_append_printf(lock, PIP_PREFIX "%s @ %s+%s@%s%s%s", name,
                               json_get_string_field(repository, "vcs"), location,
                               json_get_string_field(repository, "commit_id"),
                               subdirectory ? "#subdirectory=" : "", subdirectory ? subdirectory : "");
    else
        g_string_append_printf(lock, PIP_PREFIX "%s @ %s%s%s", name, location, hash ? "#sha256=" : "",
                               hash ? hash : "");
    g_string_append_c(lock, '\n');
}

/* An option, such as "-r requirements.txt", becomes two arguments. */
static GStrv split_pip_line(const char *line)
{
    GStrv arguments = g_strsplit(line, " ", line[0] == '-' ? 2 : 1);
    for (char **argument = arguments; *argument; argument++)
        g_strstrip(*argument);
    return arguments;
}

/* pip must see the conda packages to leave those out, so they are installed in a temporary prefix. */
static bool solve_pip_packages(const Resolution *resolution, const CondaSpecification *specification,
                               const char *scratch_directory, GString *lock, GError **err)
{
    g_autofree char *prefix = g_build_filename(scratch_directory, "prefix", NULL);
    g_autofree char *lock_path = g_build_filename(scratch_directory, "explicit.txt", NULL);
    g_autofree char *python = g_build_filename(prefix, "bin/python", NULL);
    g_autofree char *report_path = g_build_filename(scratch_directory, "report.json", NULL);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, python, "-I", "-m", "pip", "install", "--dry-run", "--no-input",
                            "--report", report_path, NULL);
    for (guint i = 0; i < specification->pip->len; i++) {
        g_auto(GStrv) arguments = split_pip_line(specification->pip->pdata[i]);
        g_strv_builder_addv(builder, (const char **)arguments);
    }
    g_auto(GStrv) arguments = g_strv_builder_end(builder);
    const ToolCommand create = {.arguments =
                                    STRINGS("create", "--yes", "--prefix", prefix, "--file", lock_path)};
    if (!files_write(lock_path, lock->str, lock->len, err) ||
        !resolution_run_tool(resolution, &create, err) ||
        !tool_run_command(
            &resolution->tool_context,
            &(ToolCommand){.arguments = (const char *const *)arguments, .directory = resolution->directory},
            err))
        return false;
    json_auto_t *report = json_load_file(report_path, 0, NULL);
    const json_t *packages = json_object_get(report, "install");
    for (size_t i = 0; i < json_array_size(packages); i++)
        append_pip_package(resolution, json_array_get(packages, i), lock);
    return packages ||
           fail_with_code(err, ERROR_TASK, "pip wrote no report; it must be version 22.2 or later");
}

/* Comments, the name and the order of dependencies do not count. */
static DigestHex hash_specification(const Resolution *resolution, const CondaSpecification *specification)
{
    g_autoptr(GPtrArray) dependencies = g_ptr_array_new();
    g_ptr_array_extend(dependencies, specification->dependencies, NULL, NULL);
    g_ptr_array_sort(dependencies, compare_strings);
    const GPtrArray *lists[] = {specification->channels, dependencies, specification->pip,
                                specification->variables};
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t list = 0; list < G_N_ELEMENTS(lists); list++)
        for (guint i = 0; i < lists[list]->len; i++)
            g_string_append_printf(text, "%zu %s\n", list, (const char *)lists[list]->pdata[i]);
    for (guint i = 0; i < specification->pip->len; i++) {
        g_auto(GStrv) arguments = split_pip_line(specification->pip->pdata[i]);
        bool names_file = arguments[1] &&
                          g_strv_contains(STRINGS("-r", "--requirement", "-c", "--constraint"), arguments[0]);
        g_autofree char *contents = names_file ? resolution_read_file(resolution, arguments[1], NULL) : NULL;
        g_string_append(text, contents ? contents : "");
    }
    Digest digest = compute_digest(text->str, text->len);
    return digest_format_hex(&digest);
}

static bool write_lock(const Resolution *resolution, const CondaSpecification *specification,
                       const char *header, const char *lock_name, GError **err)
{
    g_autofree char *scratch_directory = g_dir_make_tmp("xpflow-lock-XXXXXX", err);
    g_autoptr(GString) lock = g_string_new(NULL);
    g_string_printf(lock,
                    "# Locked by xpflow from %s. Delete this file to solve again.\n" PLATFORM_PREFIX "%s\n%s",
                    resolution->file_name, get_conda_platform(), header);
    for (guint i = 0; i < specification->variables->len; i++)
        g_string_append_printf(lock, VARIABLE_PREFIX "%s\n",
                               (const char *)specification->variables->pdata[i]);
    g_string_append(lock, EXPLICIT_MARKER "\n");
    g_autofree char *path = resolution_get_path(resolution, lock_name);
    bool is_written = scratch_directory &&
                      solve_conda_packages(resolution, specification, scratch_directory, lock, err) &&
                      (specification->pip->len == 0 ||
                       solve_pip_packages(resolution, specification, scratch_directory, lock, err)) &&
                      g_file_set_contents(path, lock->str, (gssize)lock->len, err);
    if (scratch_directory)
        files_remove(scratch_directory, NULL);
    return is_written;
}

static bool add_lock(Resolution *resolution, const char *lock_name, GError **err)
{
    g_autofree char *lock = resolution_read_file(resolution, lock_name, err);
    if (!lock)
        return false;
    const char *path = resolution_get_project_path(resolution, lock_name);
    g_auto(GStrv) lines = split_lines(lock);
    for (char **line = lines; *line; line++) {
        const char *platform = skip_prefix(*line, PLATFORM_PREFIX),
                   *editable = skip_prefix(*line, EDITABLE_PREFIX);
        if (platform && !g_str_equal(platform, get_conda_platform()))
            return fail(err, "%s is for the platform %s, and this machine is %s", path, platform,
                        get_conda_platform());
        if (find_location(*line) == *line && !strstr(*line, ".conda") && !strstr(*line, ".tar.bz2"))
            return fail(err, "%s:%td: expected the URL of a .conda or .tar.bz2 package", path,
                        line - lines + 1);
        if (editable)
            resolution_add_editable_package(resolution, editable);
        if (find_location(*line) || skip_prefix(*line, PIP_PREFIX) || skip_prefix(*line, VARIABLE_PREFIX))
            g_string_append_printf(resolution->identity, "%s\n", *line);
    }
    g_autoptr(GArray) packages = locked_packages_new();
    list_packages(lock, &resolution->environment, packages);
    return resolution_add_file(resolution, ROLE_LOCK, lock_name, false, err) &&
           resolution_add_local_packages(resolution, packages, err);
}

static bool resolve_conda(Resolution *resolution, GError **err)
{
    const char *file_name = resolution->file_name;
    g_autofree char *text = resolution_read_file(resolution, file_name, err);
    if (!text)
        return false;
    if (g_str_has_prefix(text, EXPLICIT_MARKER) || strstr(text, "\n" EXPLICIT_MARKER))
        return add_lock(resolution, file_name, err);
    g_auto(CondaSpecification) specification = {0};
    if (!conda_specification_parse(&specification, resolution->environment.specification, text, err) ||
        !resolution_add_file(resolution, ROLE_SPECIFICATION, file_name, false, err))
        return false;
    const char *extension = strrchr(file_name, '.');
    g_autofree char *stem =
        g_strndup(file_name, extension ? (gsize)(extension - file_name) : strlen(file_name));
    g_autofree char *lock_name = g_strdup_printf("%s.%s.lock", stem, get_conda_platform());
    g_autofree char *header =
        g_strdup_printf(SPECIFICATION_PREFIX "%s\n", hash_specification(resolution, &specification).text);
    g_autofree char *lock = resolution_read_file(resolution, lock_name, NULL);
    bool should_update = false;
    if (((!lock || !strstr(lock, header)) &&
         !resolution_plan_update(resolution, lock_name, &should_update, err)) ||
        (should_update && !write_lock(resolution, &specification, header, lock_name, err)))
        return false;
    return resolution->is_outdated || add_lock(resolution, lock_name, err);
}

const EnvironmentKind conda_kind = {
    .name = "conda",
    .key = "conda",
    .tools = STRINGS("micromamba", "mamba", "conda"),
    .install_hint = "micromamba is one file and needs no root: https://mamba.readthedocs.io",
    .options = (const char *const[]){NULL},
    .prefix = "prefix",
    .resolve = resolve_conda,
    .build = build_conda,
    .list_packages = list_packages,
};
