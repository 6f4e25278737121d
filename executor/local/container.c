#include "executor/local/container.h"

#include "executor/cas/tree.h"
#include "executor/local/capacity.h"
#include "executor/trace/path_classifier.h"
#include "executor/trace/paths.h"
#include "support/csv.h"
#include "support/files.h"
#include "support/install_path.h"

#include <dirent.h>
#include <stdlib.h>

enum { SYMLINK_SEARCH_DEPTH = 3, MAX_SEARCHED_ENTRY_COUNT = 2000 };

typedef struct {
    const char *root;
    GPtrArray *paths;
    PathClassifier *classifier;
    int remaining_entry_count;
} MountList;

/* A mount there would replace the image's own software. */
static bool is_system_directory(const MountList *list, const char *path)
{
    return g_str_equal(path, "/") || g_str_equal(path, "/opt") || g_str_equal(path, "/var") ||
           classify_path(list->classifier, path) == PATH_SYSTEM;
}

/* Adds `path` under its real name, and under its given name if a symlink leads there. */
static bool add_mount(MountList *list, const char *path, bool allows_system)
{
    char real_path[PATH_MAX];
    if (!path || !*path)
        return false;
    g_autofree char *absolute_path = g_canonicalize_filename(path, list->root);
    if (!realpath(absolute_path, real_path) || (!allows_system && is_system_directory(list, real_path)))
        return false;
    g_ptr_array_add(list->paths, g_strdup(real_path));
    g_ptr_array_add(list->paths, g_steal_pointer(&absolute_path));
    return true;
}

/* Projects commonly reach their data through a symlink, as in data -> /scratch/data. */
static void add_symlink_targets(MountList *list, const char *directory, int depth)
{
    DIR *stream = opendir(directory);
    g_autoptr(GPtrArray) subdirectories = g_ptr_array_new_with_free_func(g_free);
    for (const struct dirent *entry;
         stream && list->remaining_entry_count-- > 0 && (entry = readdir(stream));) {
        bool is_own =
            g_str_equal(entry->d_name, STATE_DIRECTORY) || g_str_equal(entry->d_name, RESULTS_DIRECTORY);
        if (entry->d_type == DT_REG || (entry->d_name[0] == '.' && !is_own))
            continue;
        g_autofree char *path = g_build_filename(directory, entry->d_name, NULL);
        g_autofree char *target = entry->d_type == DT_DIR ? NULL : g_file_read_link(path, NULL);
        g_autofree char *absolute_target = target ? g_canonicalize_filename(target, directory) : NULL;
        if (absolute_target)
            add_mount(list, absolute_target, false);
        else if (depth > 1 && !is_own)
            g_ptr_array_add(subdirectories, g_steal_pointer(&path));
    }
    if (stream)
        closedir(stream);
    for (guint i = 0; i < subdirectories->len; i++)
        add_symlink_targets(list, subdirectories->pdata[i], depth - 1);
}

static void add_external_inputs(MountList *list, const Action *action)
{
    for (const ActionFile *file = action->files; file < action->files + action->file_count; file++) {
        if (!file->source || is_path_within(file->source, RESULTS_DIRECTORY))
            continue;
        g_autofree char *real_path = resolve_symlinks(list->root, file->source);
        for (const char *const *path = STRINGS(file->source, real_path); *path; path++) {
            g_autofree char *directory = is_project_relative_path(*path) ? NULL : g_path_get_dirname(*path);
            if (directory && !add_mount(list, directory, false))
                add_mount(list, *path, true);
        }
    }
}

static bool add_requested_mounts(MountList *list, const Environment *environment, GError **err)
{
    const char *requested = key_value_list_get_value(environment->options, "mounts");
    g_auto(GStrv) paths = g_strsplit(requested ? requested : "", "\n", -1);
    for (char **path = paths; *path; path++) {
        g_autofree char *expanded =
            g_str_has_prefix(*path, "~/") ? g_strconcat(g_get_home_dir(), *path + 1, NULL) : g_strdup(*path);
        if (g_str_equal(expanded, "/") || !add_mount(list, expanded, true))
            return fail_with_code(
                err, ERROR_SYSTEM,
                "cannot mount '%s' in the container: expected an existing path other than /", *path);
    }
    return true;
}

GStrv container_list_mounts(const Job *job, const char *root, GError **err)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(PathClassifier) classifier = path_classifier_new(root);
    MountList list = {root, paths, classifier, MAX_SEARCHED_ENTRY_COUNT};
    add_mount(&list, root, true);
    const char *const directories[] = {"/tmp", "/var/tmp", g_getenv("TMPDIR"), g_getenv("HOME")};
    for (size_t i = 0; i < G_N_ELEMENTS(directories); i++)
        add_mount(&list, directories[i], false);
    add_symlink_targets(&list, root, SYMLINK_SEARCH_DEPTH);
    add_external_inputs(&list, job->action);
    if (!add_requested_mounts(&list, job->action->environment, err))
        return NULL;
    g_ptr_array_sort(paths, compare_strings);
    g_autoptr(GHashTable) mounted = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GStrvBuilder) mounts = g_strv_builder_new();
    for (guint i = 0; i < paths->len; i++) {
        if (lookup_enclosing_path(mounted, paths->pdata[i], NULL))
            continue;
        g_hash_table_add(mounted, paths->pdata[i]);
        g_strv_builder_add(mounts, paths->pdata[i]);
    }
    return g_strv_builder_end(mounts);
}

/* Both tools read this option as a row of CSV. */
static void add_mount_option(GStrvBuilder *arguments, const char *source, const char *destination)
{
    g_autofree char *source_field = g_strconcat("source=", source, NULL);
    g_autofree char *destination_field = g_strconcat("destination=", destination, NULL);
    g_autoptr(GString) option = g_string_new("type=bind,");
    csv_append_field(option, source_field);
    csv_append_field(g_string_append_c(option, ','), destination_field);
    g_strv_builder_add_many(arguments, "--mount", option->str, NULL);
}

GStrv container_build_command(const Installation *installation, const char *const *mounts,
                              const ContainerOptions *options, GError **err)
{
    g_autofree char *tool = kind_find_tool(installation->kind, err);
    if (!tool)
        return NULL;
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    g_strv_builder_add(arguments, tool);
    installation->kind->append_run_arguments(options, arguments);
    for (; *mounts; mounts++)
        add_mount_option(arguments, *mounts, *mounts);
    g_autofree char *supervisor = resolve_install_path("lib/xpflow/xpflow-supervisor");
    add_mount_option(arguments, supervisor, CONTAINER_SUPERVISOR);
    g_strv_builder_add(arguments, installation->image);
    return g_strv_builder_end(arguments);
}

GStrv container_list_tool_variables(void)
{
    g_auto(GStrv) variables = g_get_environ();
    g_autoptr(GStrvBuilder) retained = g_strv_builder_new();
    g_autoptr(GRegex) excluded = g_regex_new("^(XPFLOW_TOKEN=|(APPTAINER|SINGULARITY)(ENV_|_(BIND|MOUNT|"
                                             "OVERLAY|HOME|CONTAIN|COMPAT|UNSHARE|ENV_FILE|WRITABLE)))",
                                             G_REGEX_RAW, 0, NULL);
    for (char **variable = variables; *variable; variable++)
        if (!g_regex_match(excluded, *variable, 0, NULL))
            g_strv_builder_add(retained, *variable);
    return g_strv_builder_end(retained);
}

const char *container_get_gpu_vendor(const Job *job)
{
    if (job->needs.gpus == 0)
        return NULL;
    return g_str_has_prefix(capacity_get_gpu_variable(), "ROCR") ? "amd" : "nvidia";
}
