/* pixi.c: environments from a pixi.toml, or from a pyproject.toml with [tool.pixi]. */
#include "executor/environment/build.h"
#include "executor/environment/resolution.h"
#include "executor/environment/toml_scanner.h"
#include "support/files.h"

#define LOCK_NAME "pixi.lock"

static const char *get_environment_name(const Environment *environment)
{
    const char *name = key_value_list_get_value(environment->options, "name");
    return name ? name : "default";
}

static const char *skip_line(const char *line)
{
    const char *end = strchrnul(line, '\n');
    return end + (*end != '\0');
}

/* pixi writes its lock with a fixed indentation. Returns the first line below the key `name`, which is looked
 * up among those at `indent` from the line `block` on; or NULL. */
static const char *find_block(const char *block, size_t indent, const char *name)
{
    for (const char *line = block; line && *line && strspn(line, " ") >= indent; line = skip_line(line))
        if (strncmp(line + indent, name, strlen(name)) == 0 &&
            g_str_has_prefix(line + indent + strlen(name), ":\n"))
            return skip_line(line);
    return NULL;
}

static const char *find_package_lines(const char *lock, const Environment *environment)
{
    const char *block = find_block(find_block(lock, 0, "environments"), 2, get_environment_name(environment));
    return find_block(find_block(block, 4, "packages"), 6, get_conda_platform());
}

static bool is_in_package_lines(const char *line)
{
    return line && (g_str_has_prefix(line, "      - ") || g_str_has_prefix(line, "        "));
}

/* The location in a line such as "- conda: URL"; NULL for any other line. */
static char *read_location(const char *line)
{
    line += strspn(line, " ");
    if (!g_str_has_prefix(line, "- conda: ") && !g_str_has_prefix(line, "- pypi: "))
        return NULL;
    const char *value = strchr(line, ':') + 2;
    value += g_str_has_prefix(value, "direct+") ? strlen("direct+") : 0;
    return g_strndup(value, strcspn(value, "\n"));
}

static bool is_source_directory(const char *location)
{
    for (const char *const *suffix = STRINGS(".conda", ".whl", ".tar.bz2", ".tar.gz", ".zip"); *suffix;
         suffix++)
        if (g_str_has_suffix(location, *suffix))
            return false;
    return !location_is_url(location);
}

/* The value of `key` in the package's record that starts at the line `record`, or NULL. */
static char *read_field(const char *record, const char *key)
{
    for (const char *line = skip_line(record); g_str_has_prefix(line, "  "); line = skip_line(line))
        if (g_str_has_prefix(line + 2, key))
            return g_strndup(line + 2 + strlen(key), strcspn(line + 2 + strlen(key), "\n"));
    return NULL;
}

static void list_packages(const char *lock, const Environment *environment, GArray *packages)
{
    g_autoptr(GHashTable) selected = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (const char *line = find_package_lines(lock, environment); is_in_package_lines(line);
         line = skip_line(line)) {
        g_autofree char *location = read_location(line);
        if (location && !is_source_directory(location) && !g_str_has_prefix(location, "git+"))
            g_hash_table_add(selected, g_steal_pointer(&location));
    }
    for (const char *record = lock; (record = strstr(record, "\n- "));) {
        g_autofree char *location = read_location(++record);
        if (!location || !g_hash_table_remove(selected, location))
            continue;
        g_autofree char *hash = read_field(record, "sha256: ");
        locked_packages_add(packages, location, hash);
    }
}

/* The lock does not cover activation. */
static bool add_activation(Resolution *resolution, GError **err)
{
    g_autofree char *manifest = resolution_read_file(resolution, resolution->file_name, err);
    if (!manifest)
        return false;
    g_auto(TomlScanner) scanner = {.next = manifest};
    g_autoptr(GString) environments = g_string_new(NULL);
    bool has_activation = false;
    while (toml_scanner_next(&scanner)) {
        if (scanner.key && strstr(scanner.key, "environments")) /* their features have activations */
            g_string_append_printf(environments, "%s = %s\n", scanner.key, scanner.value);
        if (!scanner.key || !strstr(scanner.key, "activation"))
            continue;
        has_activation = true;
        g_string_append_printf(resolution->identity, "%s = %s\n", scanner.key, scanner.value);
        for (const char *cursor = scanner.value; !strstr(scanner.key, "activation.env");) {
            g_autofree char *script = toml_read_next_string(&cursor);
            if (!script)
                break;
            const char *path = script + (g_str_has_prefix(script, "./") ? 2 : 0);
            if (resolution_has_file(resolution, path) &&
                !resolution_add_file(resolution, ROLE_SUPPORT, path, true, err))
                return false;
        }
    }
    g_string_append(resolution->identity, has_activation ? environments->str : "");
    resolution_add_option(resolution, OPTION_DIRECTORY, resolution_get_project_path(resolution, "."),
                          has_activation);
    return true;
}

static bool resolve_pixi(Resolution *resolution, GError **err)
{
    const char *manifest = resolution->file_name, *name = get_environment_name(&resolution->environment);
    if (!g_str_equal(manifest, "pixi.toml") && !g_str_equal(manifest, "pyproject.toml"))
        return fail(err, "pixi needs the path of a pixi.toml or a pyproject.toml, not '%s'", manifest);
    if (!resolution_update_tool_lock(resolution, LOCK_NAME,
                                     STRINGS("lock", "--check", "--dry-run", "--manifest-path", manifest),
                                     STRINGS("lock", "--manifest-path", manifest), err))
        return false;
    if (resolution->is_outdated)
        return true;
    g_autofree char *lock = resolution_read_file(resolution, LOCK_NAME, err);
    if (!lock)
        return false;
    const char *line = find_package_lines(lock, &resolution->environment);
    if (!line)
        return fail(err, "%s has no packages for the environment '%s' on the platform %s",
                    resolution_get_project_path(resolution, LOCK_NAME), name, get_conda_platform());
    /* Only this environment's part of the lock counts, so a change to another one reruns nothing. */
    g_string_append_printf(resolution->identity, "%s\n", name);
    for (; is_in_package_lines(line); line = skip_line(line)) {
        g_autofree char *location = read_location(line);
        if (location && is_source_directory(location))
            resolution_add_editable_package(resolution, location);
        g_string_append_len(resolution->identity, line, skip_line(line) - line);
    }
    g_autoptr(GArray) packages = locked_packages_new();
    list_packages(lock, &resolution->environment, packages);
    for (guint i = 0; i < packages->len; i++)
        if (g_array_index(packages, LockedPackage, i).sha256)
            g_string_append(resolution->identity, g_array_index(packages, LockedPackage, i).sha256);
    return resolution_add_local_packages(resolution, packages, err) && add_activation(resolution, err);
}

/* Replaces the locations in `local_paths`, and drops editable packages from the environments. */
static GString *rewrite_lock(const char *lock, GHashTable *local_paths)
{
    GString *text = g_string_new(NULL);
    bool is_dropped = false;
    for (const char *line = lock; *line; line = skip_line(line)) {
        g_autofree char *location = read_location(line);
        const char *path = location ? g_hash_table_lookup(local_paths, location) : NULL;
        is_dropped = location ? *line == ' ' && is_source_directory(location)
                              : is_dropped && g_str_has_prefix(line, "        ");
        if (!path) {
            g_string_append_len(text, line, is_dropped ? 0 : skip_line(line) - line);
            continue;
        }
        g_string_append_printf(text, "%.*s: %s\n", (int)strcspn(line, ":"), line, path);
        /* pixi derives the platform only from a channel's URL. */
        g_autofree char *subdir = read_field(line, "subdir: ");
        if (g_str_has_prefix(line, "- conda") && !subdir)
            g_string_append_printf(text, "  subdir: %s\n",
                                   strstr(location, "/noarch/") ? "noarch" : get_conda_platform());
    }
    return text;
}

static bool build_pixi(Build *build, GError **err)
{
    g_autofree char *lock = build_read_source(build, ROLE_LOCK, err);
    if (!lock)
        return false;
    g_autoptr(GArray) packages = locked_packages_new();
    list_packages(lock, build->environment, packages);
    g_autoptr(GHashTable) local_paths = build_localize_packages(build, packages, err);
    if (!local_paths)
        return false;
    g_autoptr(GString) local_lock = rewrite_lock(lock, local_paths);
    g_autofree char *lock_path = build_get_source_path(build, ROLE_LOCK);
    g_autofree char *manifest = build_get_source_path(build, ROLE_SPECIFICATION);
    g_autofree char *configuration = g_build_filename(build->source_directory, ".pixi/config.toml", NULL);
    static const char settings[] = "detached-environments = false\n";
    const char *name = get_environment_name(build->environment);
    const char *const *variables =
        STRINGS(("PATH=" INHERITED_PATH), "PIXI_LOCKED", "PIXI_NO_INSTALL", "CONDA_PREFIX", "CONDA_SHLVL");
    g_autoptr(GString) script = g_string_new(NULL);
    /* Hard links would let an edit in one environment change the others and the package cache. */
    const ToolCommand install = {.arguments = STRINGS(build->tool, "install", "--frozen", "--no-hard-links",
                                                      "--manifest-path", manifest, "--environment", name),
                                 .variables = variables + 1};
    const ToolCommand hook = {.arguments = STRINGS(build->tool, "shell-hook", "--frozen", "--no-install",
                                                   "--shell", "bash", "--change-ps1", "false",
                                                   "--manifest-path", manifest, "--environment", name),
                              .variables = variables,
                              .output = script};
    return files_write(lock_path, local_lock->str, local_lock->len, err) &&
           files_write(configuration, settings, strlen(settings), err) &&
           build_run_command(build, &install, err) && build_run_command(build, &hook, err) &&
           build_capture_activation(build, script->str, err);
}

const EnvironmentKind pixi_kind = {
    .name = "pixi",
    .key = "pixi",
    .tools = STRINGS("pixi"),
    .install_hint = "pixi is one file and needs no root: https://pixi.sh",
    .options = STRINGS("name"),
    .prefix = "source/.pixi/envs",
    .resolve = resolve_pixi,
    .build = build_pixi,
    .list_packages = list_packages,
};
