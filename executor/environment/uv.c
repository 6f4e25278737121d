/* uv.c: Python environments from a pyproject.toml. The interpreter is outside the environment, so it is
 * traced like any other program. */
#include "executor/environment/build.h"
#include "executor/environment/resolution.h"
#include "executor/environment/toml_scanner.h"
#include "support/files.h"
#include "support/shell_quote.h"

#include <sys/utsname.h>

#define LOCK_NAME "uv.lock"
#define PACKAGE_HEADER "\n[[package]]\n"

static bool is_wheel_for_machine(const char *location)
{
    struct utsname system;
    uname(&system);
    const char *platform = strrchr(location, '-');
    return platform && (g_str_has_prefix(platform, "-any.") ||
                        (strstr(platform, "linux") && !g_str_has_prefix(platform, "-musl") &&
                         strstr(platform, system.machine)));
}

/* `table` is the inline table of a wheel or of a source distribution. */
static void add_distribution(GArray *packages, const char *source, const char *table, bool is_wheel)
{
    g_autofree char *registry = toml_find_string(source, "registry"), *path = toml_find_string(table, "path");
    g_autofree char *location = registry && path
                                    ? g_build_filename(path[0] == '/' ? "" : registry, path, NULL)
                                    : toml_find_string(table, "url");
    location = location ? location : toml_find_string(source, "path");
    location = location ? location : toml_find_string(source, "url");
    g_autofree char *hash = toml_find_string(table, "hash");
    if (location && (!is_wheel || is_wheel_for_machine(location)))
        locked_packages_add(packages, location,
                            hash && g_str_has_prefix(hash, "sha256:") ? hash + strlen("sha256:") : NULL);
}

static void list_packages(const char *lock, const Environment *environment G_GNUC_UNUSED, GArray *packages)
{
    g_auto(TomlScanner) scanner = {.next = lock};
    g_autofree char *source = g_strdup(""), *source_distribution = NULL;
    guint first_index = packages->len;
    for (bool has_statement = true; has_statement;) {
        has_statement = toml_scanner_next(&scanner);
        if (!scanner.key) {
            if (source_distribution && packages->len == first_index)
                add_distribution(packages, source, source_distribution, false);
            g_clear_pointer(&source_distribution, g_free);
            first_index = packages->len;
        } else if (g_str_equal(scanner.key, "package.source")) {
            g_free(source);
            source = g_steal_pointer(&scanner.value);
        } else if (g_str_equal(scanner.key, "package.sdist")) {
            g_free(source_distribution);
            source_distribution = g_steal_pointer(&scanner.value);
        } else if (g_str_equal(scanner.key, "package.wheels")) {
            g_auto(GStrv) tables = g_strsplit(scanner.value, "}", -1);
            for (char **table = tables; *table; table++)
                if (strchr(*table, '{'))
                    add_distribution(packages, source, *table, true);
        }
    }
}

/* The [[package]] tables whose source is no URL. The rest of a large lock would take milliseconds to scan. */
static char *extract_local_packages(const char *lock)
{
    GString *tables = g_string_new(NULL);
    for (const char *table = strstr(lock, PACKAGE_HEADER), *next = NULL; table; table = next) {
        next = strstr(table + 1, PACKAGE_HEADER);
        size_t length = next ? (size_t)(next - table) : strlen(table);
        const char *source = g_strstr_len(table, (gssize)length, "\nsource = ");
        if (source && !g_strstr_len(source + 1, (gssize)strcspn(source + 1, "\n"), "://"))
            g_string_append_len(tables, table, (gssize)length);
    }
    return g_string_free(tables, FALSE);
}

/* The directory of a package that is built from the project's own files, or NULL. */
static char *find_source_directory(const TomlScanner *scanner)
{
    if (g_strcmp0(scanner->key, "package.source") != 0)
        return NULL;
    char *path = toml_find_string(scanner->value, "editable");
    return path ? path : toml_find_string(scanner->value, "directory");
}

/* The lock covers every group and extra, so what selects among them counts as well. */
static bool add_selection(Resolution *resolution, GError **err)
{
    g_autofree char *project = resolution_read_file(resolution, resolution->file_name, err);
    if (!project)
        return false;
    g_auto(TomlScanner) scanner = {.next = project};
    while (toml_scanner_next(&scanner))
        if (scanner.key && g_str_has_prefix(scanner.key, "tool.uv."))
            g_string_append_printf(resolution->identity, "%s = %s\n", scanner.key, scanner.value);
    KeyValueList options = resolution->environment.options;
    for (size_t i = 0; i < options.count; i++)
        g_string_append_printf(resolution->identity, "%s = %s\n", options.items[i].name,
                               options.items[i].value);
    return !resolution_has_file(resolution, ".python-version") ||
           resolution_add_file(resolution, ROLE_SUPPORT, ".python-version", true, err);
}

/* The lock also covers the dependencies of each local package, such as a member of a workspace. */
static GString *read_local_projects(const Resolution *resolution)
{
    GString *text = g_string_new(NULL);
    g_autofree char *lock = resolution_read_file(resolution, LOCK_NAME, NULL);
    g_autofree char *local_tables = extract_local_packages(lock ? lock : "");
    g_auto(TomlScanner) scanner = {.next = local_tables};
    while (toml_scanner_next(&scanner)) {
        g_autofree char *directory = find_source_directory(&scanner);
        bool is_other = directory && !g_str_equal(directory, ".");
        g_autofree char *path = is_other ? g_build_filename(directory, "pyproject.toml", NULL) : NULL;
        g_autofree char *project = path ? resolution_read_file(resolution, path, NULL) : NULL;
        g_string_append(text, project ? project : "");
    }
    return text;
}

static bool resolve_uv(Resolution *resolution, GError **err)
{
    if (!g_str_equal(resolution->file_name, "pyproject.toml"))
        return fail(err, "uv needs the path of a pyproject.toml, not '%s'", resolution->file_name);
    g_autoptr(GString) local_projects = read_local_projects(resolution);
    resolution->other_specifications = local_projects;
    if (!resolution_update_tool_lock(resolution, LOCK_NAME, STRINGS("lock", "--check"), STRINGS("lock"), err))
        return false;
    if (resolution->is_outdated)
        return true;
    g_autofree char *lock = resolution_read_file(resolution, LOCK_NAME, err);
    if (!lock)
        return false;
    const ActionFile *lock_file = &g_array_index(resolution->files, ActionFile, resolution->files->len - 1);
    g_string_append_printf(resolution->identity, "%s\n", digest_format_hex(&lock_file->content.digest).text);
    g_autofree char *local_tables = extract_local_packages(lock);
    g_auto(TomlScanner) scanner = {.next = local_tables};
    while (toml_scanner_next(&scanner)) {
        g_autofree char *directory = find_source_directory(&scanner);
        if (directory)
            resolution_add_editable_package(resolution, directory);
    }
    g_autoptr(GArray) packages = locked_packages_new();
    list_packages(local_tables, &resolution->environment, packages);
    return resolution_add_local_packages(resolution, packages, err) && add_selection(resolution, err);
}

/* A worker requests only the wheels of its own interpreter. */
static bool remove_foreign_wheels(const Build *build, GArray *packages, GError **err)
{
    g_autoptr(GString) python = g_string_new(NULL), tag = g_string_new(NULL);
    if (!build_run_command(
            build, &(ToolCommand){.arguments = STRINGS(build->tool, "python", "find"), .output = python},
            NULL))
        return true; /* `uv sync` downloads an interpreter, or explains why it cannot */
    const char *code = "import sys; print('-cp%d%d' % sys.version_info[:2], end='')";
    if (!build_run_command(
            build,
            &(ToolCommand){.arguments = STRINGS(g_strchomp(python->str), "-I", "-c", code), .output = tag},
            err))
        return false;
    for (guint i = packages->len; i-- > 0;) {
        const char *location = g_array_index(packages, LockedPackage, i).location;
        if (location_is_url(location) && g_str_has_suffix(location, ".whl") && !strstr(location, "-none-") &&
            !strstr(location, "-abi3-") && !strstr(location, tag->str))
            g_array_remove_index(packages, i);
    }
    return true;
}

static gboolean replace_location(const GMatchInfo *match, GString *result, gpointer replacements)
{
    g_autofree char *key = g_match_info_fetch(match, 1), *quoted = g_match_info_fetch(match, 2);
    g_autofree char *value = toml_read_next_string(&(const char *){quoted});
    const char *path = g_hash_table_lookup(replacements, value);
    g_autofree char *location = !path         ? NULL
                                : *key == 'u' ? g_filename_to_uri(path, NULL, NULL)
                                              : g_strdup(path);
    g_autofree char *literal = location ? g_strconcat("'''", location, "'''", NULL) : NULL;
    g_string_append_printf(result, "%s = %s", key, literal ? literal : quoted);
    return FALSE;
}

static bool rewrite_lock(const Build *build, const char *lock, GHashTable *local_paths, GError **err)
{
    /* The lock names a wheel of a local index relative to that index. */
    g_autoptr(GHashTable) replacements = g_hash_table_new(g_str_hash, g_str_equal);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, local_paths);
    for (gpointer location = NULL, path = NULL; g_hash_table_iter_next(&iterator, &location, &path);) {
        g_hash_table_insert(replacements, location, path);
        for (char *slash = location; !location_is_url(location) && (slash = strchr(slash, '/'));)
            g_hash_table_insert(replacements, ++slash, path);
    }
    g_autoptr(GRegex) pattern =
        g_regex_new("\\b(url|path) = (\"(?:[^\"\\\\]|\\\\.)*\")", G_REGEX_RAW, 0, NULL);
    g_autofree char *text =
        g_regex_replace_eval(pattern, lock, -1, 0, 0, replace_location, replacements, err);
    g_autofree char *path = build_get_source_path(build, ROLE_LOCK);
    return text && files_write(path, text, strlen(text), err);
}

/* uv reads the indexes of find-links even for a frozen lock, and those may be out of reach. */
static bool remove_find_links(const Build *build, GError **err)
{
    g_autofree char *project = build_read_source(build, ROLE_SPECIFICATION, err);
    if (!project)
        return false;
    g_autoptr(GString) text = g_string_new(NULL);
    g_auto(TomlScanner) scanner = {.next = project};
    while (toml_scanner_next(&scanner))
        if (g_strcmp0(scanner.key, "tool.uv.find-links") != 0)
            g_string_append_len(text, scanner.start, scanner.next - scanner.start);
    g_autofree char *path = build_get_source_path(build, ROLE_SPECIFICATION);
    return files_write(path, text->str, text->len, err);
}

static void add_repeated_option(GStrvBuilder *arguments, const char *option, const char *values)
{
    g_auto(GStrv) items = g_strsplit(values ? values : "", "\n", -1);
    for (char **item = items; *item; item++)
        g_strv_builder_add_many(arguments, option, *item, NULL);
}

static bool build_uv(Build *build, GError **err)
{
    g_autofree char *lock = build_read_source(build, ROLE_LOCK, err);
    if (!lock || !remove_find_links(build, err))
        return false;
    g_autoptr(GArray) packages = locked_packages_new();
    list_packages(lock, build->environment, packages);
    if (build->supplier && !remove_foreign_wheels(build, packages, err))
        return false;
    g_autoptr(GHashTable) local_paths = build_localize_packages(build, packages, err);
    if (!local_paths || !rewrite_lock(build, lock, local_paths, err))
        return false;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    /* Hard links would let an edit in one environment change the others and the package cache. */
    g_strv_builder_add_many(builder, build->tool, "sync", "--frozen", "--link-mode", "copy",
                            "--no-install-workspace", NULL);
    add_repeated_option(builder, "--extra", key_value_list_get_value(build->environment->options, "extras"));
    add_repeated_option(builder, "--group", key_value_list_get_value(build->environment->options, "groups"));
    g_auto(TomlScanner) scanner = {.next = lock};
    g_autofree char *name = NULL;
    while (toml_scanner_next(&scanner)) {
        g_autofree char *directory = find_source_directory(&scanner);
        if (directory)
            add_repeated_option(builder, "--no-install-package", name);
        if (g_strcmp0(scanner.key, "package.name") == 0) {
            g_free(name);
            name = toml_read_next_string(&(const char *){scanner.value});
        }
    }
    g_auto(GStrv) arguments = g_strv_builder_end(builder);
    g_autofree char *target = g_strconcat("UV_PROJECT_ENVIRONMENT=", build->prefix, NULL);
    const ToolCommand sync = {.arguments = (const char *const *)arguments,
                              .variables =
                                  STRINGS(target, "UV_FIND_LINKS", "UV_LOCKED", "UV_PROJECT", "UV_NO_DEV")};
    g_autoptr(GString) script = g_string_new("export VIRTUAL_ENV=");
    shell_append_quoted(script, build->prefix);
    g_string_append(script, "\nexport PATH=\"$VIRTUAL_ENV/bin:$PATH\"");
    return build_run_command(build, &sync, err) && build_capture_activation(build, script->str, err);
}

const EnvironmentKind uv_kind = {
    .name = "uv",
    .key = "uv",
    .tools = STRINGS("uv"),
    .install_hint = "uv is one file and needs no root: https://docs.astral.sh/uv",
    .options = STRINGS("extras", "groups"),
    .prefix = "prefix",
    .required_file = "bin/python",
    .resolve = resolve_uv,
    .build = build_uv,
    .list_packages = list_packages,
};
