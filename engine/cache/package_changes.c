#include "engine/cache/package_changes.h"

#include "engine/cache/attempt_packages.h"
#include "executor/packages/package_index.h"
#include "executor/trace/dependencies.h"

/* The results of a sweep share their dependency sets. */
enum { MAX_MEMOIZED_COUNT = 256 };

struct PackageChanges {
    const Project *project;
    PackageIndex *index;
    GHashTable *descriptions; /* by the array of changes, which it references */
    GStringChunk *strings;
};

PackageChanges *package_changes_new(const Project *project)
{
    PackageChanges *package_changes = g_new(PackageChanges, 1);
    *package_changes = (PackageChanges){
        project, package_index_new(project->root, NULL),
        g_hash_table_new_full(NULL, NULL, (GDestroyNotify)g_array_unref, g_free), g_string_chunk_new(256)};
    return package_changes;
}

void package_changes_free(PackageChanges *package_changes)
{
    if (!package_changes)
        return;
    package_index_free(package_changes->index);
    g_hash_table_unref(package_changes->descriptions);
    g_string_chunk_free(package_changes->strings);
    g_free(package_changes);
}

/* An upgrade also removes files, and changes listings and symlinks, which no installed package then has. */
static bool is_side_effect(const DependencyChange *change)
{
    const Entry *recorded = &change->recorded;
    bool is_installed = strstr(recorded->path, "-packages") || strstr(recorded->path, "/lib/");
    return is_installed && dependency_tag_has_path(recorded->tag) &&
           (recorded->tag != DEPENDENCY_PATH || !file_digest_is_file(&change->current));
}

static const char **describe_changes(PackageChanges *package_changes, int64_t result,
                                     const char *remote_packages, const GArray *changes)
{
    g_autofree const char **descriptions = g_new0(const char *, changes->len);
    g_auto(PackageList) recorded = {0};
    const char *first_description = NULL;
    package_index_refresh(package_changes->index);
    for (guint i = 0; i < changes->len; i++) {
        const Entry *entry = &g_array_index(changes, DependencyChange, i).recorded;
        bool is_file = entry->tag == DEPENDENCY_PATH || entry->tag == DEPENDENCY_METADATA;
        const InstalledPackage *package =
            is_file ? package_index_find(package_changes->index, entry->path) : NULL;
        if (package && !recorded.strings) {
            g_autofree char *text = attempt_packages_load_for_result(package_changes->project->db, result);
            recorded = package_list_parse(remote_packages ? remote_packages : text);
        }
        const char *version = package ? package_list_find_version(&recorded, package) : NULL;
        if (!version || g_str_equal(version, package->version))
            continue;
        g_autofree char *description =
            g_strdup_printf("%s %s -> %s", package->name, version, package->version);
        descriptions[i] = g_string_chunk_insert_const(package_changes->strings, description);
        first_description = first_description ? first_description : descriptions[i];
    }
    for (guint i = 0; first_description && i < changes->len; i++)
        if (!descriptions[i] && is_side_effect(&g_array_index(changes, DependencyChange, i)))
            descriptions[i] = first_description;
    return first_description ? g_steal_pointer(&descriptions) : NULL;
}

const char *const *package_changes_describe(PackageChanges *package_changes, int64_t result,
                                            const char *remote_packages, GArray *changes)
{
    const char **descriptions = NULL;
    if (!changes || changes->len == 0 ||
        g_hash_table_lookup_extended(package_changes->descriptions, changes, NULL, (gpointer *)&descriptions))
        return descriptions;
    if (g_hash_table_size(package_changes->descriptions) >= MAX_MEMOIZED_COUNT)
        g_hash_table_remove_all(package_changes->descriptions);
    descriptions = describe_changes(package_changes, result, remote_packages, changes);
    g_hash_table_insert(package_changes->descriptions, g_array_ref(changes), descriptions);
    return descriptions;
}
