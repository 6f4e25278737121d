#include "executor/environment/kind.h"

#include "support/files.h"
#include "support/vformat.h"

#include <stdlib.h>

enum { MAX_TEXT_FILE_BYTES = 64 << 20 };

#define ENVIRONMENT_KIND(kind) extern const EnvironmentKind kind;
#include "executor/environment/kinds.def"
#undef ENVIRONMENT_KIND

static const EnvironmentKind *const kinds[] = {
#define ENVIRONMENT_KIND(kind) &(kind),
#include "executor/environment/kinds.def"
#undef ENVIRONMENT_KIND
    NULL};

void listener_report_notice(const EnvironmentListener *listener, const char *format, ...)
{
    FORMAT_VARARGS(message, format);
    if (listener->on_notice)
        listener->on_notice(listener->user, message);
}

bool listener_check_cancellation(const EnvironmentListener *listener, GError **err)
{
    return !listener->is_cancelled || !listener->is_cancelled(listener->user) ||
           fail_with_code(err, ERROR_TRANSIENT, "preparing the environment was cancelled");
}

GStrv environment_list_kinds(void)
{
    g_autoptr(GStrvBuilder) keys = g_strv_builder_new();
    for (size_t i = 0; kinds[i]; i++)
        if (i == 0 || !g_str_equal(kinds[i]->key, kinds[i - 1]->key))
            g_strv_builder_add(keys, kinds[i]->key);
    return g_strv_builder_end(keys);
}

static const EnvironmentKind *find_by_key(const char *key)
{
    const EnvironmentKind *const *kind = kinds;
    while (*kind && !g_str_equal((*kind)->key, key))
        kind++;
    return *kind;
}

const EnvironmentKind *kind_find_by_name(const char *name)
{
    const EnvironmentKind *const *kind = kinds;
    while (*kind && g_strcmp0((*kind)->name, name) != 0)
        kind++;
    return *kind;
}

const char *const *environment_get_option_names(const char *kind)
{
    return find_by_key(kind) ? find_by_key(kind)->options : NULL;
}

bool environment_is_container(const Environment *environment)
{
    return !find_by_key(environment->kind)->prefix;
}

char *kind_find_tool(const EnvironmentKind *kind, GError **err)
{
    for (const char *const *name = kind->tools; *name; name++) {
        g_autofree char *path = g_find_program_in_path(*name);
        if (path)
            return g_canonicalize_filename(path, NULL);
    }
    g_autofree char *names = g_strjoinv(" or ", (char **)kind->tools);
    error_set(err, ERROR_SYSTEM, "the environment needs %s, which is not on PATH; %s", names,
              kind->install_hint);
    return NULL;
}

const EnvironmentKind *kind_select(const Environment *environment, GError **err)
{
    const EnvironmentKind *first = find_by_key(environment->kind);
    if (!first)
        error_set(err, ERROR_INPUT, "there is no kind of environment named '%s'", environment->kind);
    if (!first || first->prefix)
        return first;
    const char *runtime = key_value_list_get_value(environment->options, "runtime");
    const EnvironmentKind *requested = kind_find_by_name(runtime);
    if (runtime && (!requested || requested->prefix)) {
        error_set(err, ERROR_INPUT, "runtime is '%s'; expected apptainer or podman", runtime);
        return NULL;
    }
    if (!requested && g_str_has_suffix(environment->specification, ".sif"))
        requested = kind_find_by_name("apptainer");
    for (const EnvironmentKind *const *kind = kinds; !requested && *kind; kind++) {
        g_autofree char *tool = g_str_equal((*kind)->key, first->key) ? kind_find_tool(*kind, NULL) : NULL;
        requested = tool ? *kind : NULL;
    }
    return requested ? requested : first;
}

const ActionFile *environment_find_file(const Environment *environment, const char *role)
{
    for (size_t i = 0; i < environment->file_count; i++)
        if (g_str_equal(environment->files[i].name, role))
            return &environment->files[i];
    return NULL;
}

bool environment_parse_id(const char *id, Digest *digest)
{
    const char *colon = strchr(id, ':');
    g_autofree char *hex = colon ? g_strndup(colon + 1, strcspn(colon + 1, "+")) : NULL;
    return digest_parse_hex(hex, digest);
}

char *environment_get_base_directory(void)
{
    const char *configured = g_getenv(ENVIRONMENTS_VARIABLE);
    g_autofree char *path = configured && *configured
                                ? g_strdup(configured)
                                : g_build_filename(g_get_user_cache_dir(), "xpflow", "environments", NULL);
    char real_path[PATH_MAX];
    return realpath(path, real_path) ? g_strdup(real_path) : g_canonicalize_filename(path, NULL);
}

static void clear_package(gpointer data)
{
    g_free(((LockedPackage *)data)->location);
    g_free(((LockedPackage *)data)->sha256);
}

GArray *locked_packages_new(void)
{
    GArray *packages = g_array_new(FALSE, FALSE, sizeof(LockedPackage));
    g_array_set_clear_func(packages, clear_package);
    return packages;
}

void locked_packages_add(GArray *packages, const char *location, const char *sha256)
{
    g_array_append_vals(packages, &(LockedPackage){g_strdup(location), g_strdup(sha256)}, 1);
}

char *read_normalized_text(const char *path, const char *name, GError **err)
{
    g_autoptr(GBytes) bytes = files_read_with_limit(path, MAX_TEXT_FILE_BYTES, err);
    if (!bytes)
        return NULL;
    size_t size = 0;
    const char *data = g_bytes_get_data(bytes, &size);
    if (size > 0 && memchr(data, '\0', size)) {
        error_set(err, ERROR_INPUT, "%s contains NUL bytes; save it as UTF-8 text", name);
        return NULL;
    }
    size_t start = size >= 3 && memcmp(data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    char *text = g_strndup(size ? data + start : "", size - start), *end = strchr(text, '\r');
    for (const char *next = end; next && (*end = *next); next++, end++) {
        if (*next == '\r') {
            *end = '\n';
            next += next[1] == '\n';
        }
    }
    return text;
}

const char *get_conda_platform(void)
{
#if defined(__aarch64__)
    return "linux-aarch64";
#elif defined(__powerpc64__)
    return "linux-ppc64le";
#else
    return "linux-64";
#endif
}
