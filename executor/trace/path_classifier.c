#include "executor/trace/path_classifier.h"

#include "executor/cas/tree.h"
#include "executor/trace/paths.h"

#include <unistd.h>

struct PathClassifier {
    char *root;
    GHashTable *prefixes; /* directory to PrefixKind; PREFIX_NONE once probed without success */
};

static const char *const system_directories[] = {
    "/usr", "/lib",  "/etc",  "/bin", "/sbin",         "/lib32",       "/lib64",         "/libx32",    "/nix",
    "/gnu", "/snap", "/proc", "/sys", "/var/lib/dpkg", "/var/lib/rpm", "/var/lib/texmf", "/var/lib/R", NULL};
/* Container images and some systems keep users' files below /usr. */
static const char *const data_directories[] = {"/usr/src", "/usr/home", "/usr/data", "/usr/local/data", NULL};
/* Below a prefix only these entries are software, so a data set beside them stays data. */
static const char *const installation_entries[] = {"bin", "lib", "lib64", "libexec", "sbin", "include", NULL};
static const char *const environment_entries[] = {
    "pyvenv.cfg", "conda-meta", "share", "etc", "ssl", "x86_64-conda-linux-gnu", "aarch64-conda-linux-gnu",
    NULL};
/* Package managers own these directories wherever they are. */
static const char *const package_directories[] = {
    "/site-packages",   "/dist-packages",   "/node_modules",     "-linux-gnu-library", "/renv/library",
    "/.julia/packages", "/.julia/compiled", "/.julia/artifacts", "/.pyenv/shims",      NULL};

static const char *const kernel_directories[] = {"/proc", "/sys", "/dev", "/run", "/var/run", NULL};
static const char *const mounted_directories[] = {"/dev/shm", "/run/media", "/run/user", NULL};
static const char *const system_tables[] = {
    "/etc/ld.so.cache", "/etc/ld.so.preload", "/etc/passwd", "/etc/group",     "/etc/nsswitch.conf",
    "/etc/hosts",       "/etc/resolv.conf",   "/etc/mtab",   "/etc/host.conf", NULL};
static const char *const cache_substrings[] = {
    "__pycache__",
    "/hsperfdata_",
    "cache/fontconfig",
    "/.cache/matplotlib",
    "/.jupyter/migrated", /* a marker that some later Jupyter process writes */
    NULL};

PathClassifier *path_classifier_new(const char *root)
{
    PathClassifier *classifier = g_new(PathClassifier, 1);
    *classifier =
        (PathClassifier){g_strdup(root), g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return classifier;
}

void path_classifier_free(PathClassifier *classifier)
{
    if (!classifier)
        return;
    g_hash_table_unref(classifier->prefixes);
    g_free(classifier->root);
    g_free(classifier);
}

void path_classifier_add_prefix(PathClassifier *classifier, const char *prefix, PrefixKind kind)
{
    g_hash_table_insert(classifier->prefixes, g_strdup(prefix), GINT_TO_POINTER(kind));
}

static bool is_within_any(const char *path, const char *const *directories)
{
    for (; *directories; directories++)
        if (path[0] == (*directories)[0] && is_path_within(path, *directories))
            return true;
    return false;
}

static bool is_in_package_directory(const char *path)
{
    for (const char *const *suffix = package_directories; *suffix; suffix++) {
        if (**suffix == '/' && is_path_within(path, *suffix + 1))
            return true;
        for (const char *match = path; (match = strstr(match, *suffix)); match++)
            if (is_path_within(match, *suffix))
                return true;
    }
    return false;
}

static bool is_shared_library(const char *path)
{
    const char *suffix = g_strrstr(path, ".so");
    return suffix && (!suffix[3] || (suffix[3] == '.' && !suffix[3 + strspn(suffix + 3, ".0123456789")]));
}

static bool is_system_path(const char *path)
{
    return is_within_any(path, system_directories) && !is_within_any(path, data_directories);
}

/* The component after `previous` (NULL to start) that could be an entry of a prefix; NULL after the last. */
static const char *find_next_entry(const char *path, const char *previous)
{
    for (const char *component = previous;;) {
        const char *slash = component ? strchr(component, '/') : NULL;
        if (component && !slash)
            return NULL;
        component = slash ? slash + 1 : path;
        if (is_within_any(component, installation_entries) || is_within_any(component, environment_entries))
            return component;
    }
}

static char *get_entry_directory(const char *path, const char *entry)
{
    return entry == path ? g_strdup(".") : g_strndup(path, (gsize)(entry - path - 1));
}

/* The outermost known prefix that `path` is installed in. */
static const char *find_prefix(const PathClassifier *classifier, const char *path, PrefixKind *kind)
{
    for (const char *entry = NULL; (entry = find_next_entry(path, entry));) {
        g_autofree char *directory = get_entry_directory(path, entry);
        gpointer prefix = NULL, value = NULL;
        g_hash_table_lookup_extended(classifier->prefixes, directory, &prefix, &value);
        *kind = (PrefixKind)GPOINTER_TO_INT(value);
        if (*kind == PREFIX_ENVIRONMENT ||
            (*kind == PREFIX_INSTALLATION && is_within_any(entry, installation_entries)))
            return prefix;
    }
    *kind = PREFIX_NONE;
    return NULL;
}

const char *path_classifier_get_environment(const PathClassifier *classifier, const char *path)
{
    PrefixKind kind = PREFIX_NONE;
    const char *prefix = find_prefix(classifier, path, &kind);
    return kind == PREFIX_ENVIRONMENT ? prefix : NULL;
}

PathClass classify_path(const PathClassifier *classifier, const char *path)
{
    if (is_path_within(path, STATE_DIRECTORY))
        return PATH_STATE;
    if (is_path_within(path, RESULTS_DIRECTORY))
        return PATH_RESULTS;
    if (is_system_path(path))
        return PATH_SYSTEM;
    PrefixKind kind = PREFIX_NONE;
    if (is_in_package_directory(path) || find_prefix(classifier, path, &kind))
        return PATH_ENVIRONMENT;
    if (is_project_relative_path(path))
        return PATH_PROJECT;
    bool is_kernel_path =
        is_within_any(path, kernel_directories) && !is_within_any(path, mounted_directories);
    return is_kernel_path || is_shared_library(path) ? PATH_SYSTEM : PATH_EXTERNAL;
}

static bool has_entry(const char *directory, const char *entry)
{
    g_autofree char *path = g_strconcat(directory, "/", entry, NULL);
    return access(path, F_OK) == 0;
}

static PrefixKind probe_prefix(const PathClassifier *classifier, const char *prefix)
{
    g_autofree char *directory = get_absolute_path(classifier->root, prefix);
    if (has_entry(directory, "pyvenv.cfg") || has_entry(directory, "conda-meta"))
        return PREFIX_ENVIRONMENT;
    /* ~/bin and ~/lib contain the user's own scripts, as do those of a repository. */
    bool is_installation =
        prefix[0] == '/' && g_strcmp0(prefix, g_getenv("HOME")) != 0 && has_entry(directory, "bin") &&
        (has_entry(directory, "lib") || has_entry(directory, "lib64")) && !has_entry(directory, ".git");
    return is_installation ? PREFIX_INSTALLATION : PREFIX_NONE;
}

PathClass probe_path_class(PathClassifier *classifier, const char *path)
{
    bool needs_probe = !is_system_path(path) && !is_path_within(path, STATE_DIRECTORY);
    for (const char *entry = NULL; needs_probe && (entry = find_next_entry(path, entry));) {
        g_autofree char *directory = get_entry_directory(path, entry);
        if (*directory && !g_hash_table_contains(classifier->prefixes, directory))
            path_classifier_add_prefix(classifier, directory, probe_prefix(classifier, directory));
    }
    return classify_path(classifier, path);
}

bool is_volatile_path(const char *path)
{
    for (const char *const *substring = cache_substrings; *substring; substring++)
        if (strstr(path, *substring))
            return true;
    return is_within_any(path, system_tables) ||
           (is_within_any(path, kernel_directories) && !is_within_any(path, mounted_directories));
}
