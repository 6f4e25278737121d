#include "engine/provenance/package_report.h"

#include "engine/cache/attempt_packages.h"

json_t *package_report_list_for_result(const Project *project, LineageGraph *lineage_graph,
                                       PackageIndex *index, const LineageNode *node)
{
    g_autofree char *recorded_text = attempt_packages_load(project->db, node->attempt);
    g_auto(PackageList) recorded = package_list_parse(recorded_text);
    g_autoptr(GPtrArray) owners = g_ptr_array_new();
    package_index_add_dependencies(index, lineage_read_dependency_set(lineage_graph, node->project_deps),
                                   owners);
    package_index_add_dependencies(index, lineage_read_dependency_set(lineage_graph, node->system_deps),
                                   owners);
    g_autofree char *installed_text = package_list_format(owners);
    g_auto(PackageList) installed = package_list_parse(installed_text);
    json_t *items = json_array();
    for (size_t i = 0; i < recorded.count; i++) {
        const InstalledPackage *package = &recorded.items[i];
        const char *version = package_list_find_version(&installed, package);
        json_array_append_new(items, json_pack("{ss ss ss ss?}", "kind", package->kind, "name", package->name,
                                               "version", package->version, "now",
                                               g_strcmp0(version, package->version) ? version : NULL));
    }
    return items;
}

/* Returns the packages of all results. */
static PackageList load_run_packages(const Snapshot *run)
{
    Db *db = run->project->db;
    g_autoptr(GHashTable) seen_lists = g_hash_table_new(NULL, NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < run->instances->len; i++) {
        int64_t result = g_array_index(run->instances, InstanceResult, i).node->id;
        int64_t list = attempt_packages_get_list_id(db, result);
        g_autofree char *packages = list && g_hash_table_add(seen_lists, GSIZE_TO_POINTER(list))
                                        ? attempt_packages_load_for_result(db, result)
                                        : NULL;
        g_string_append(text, packages ? packages : "");
    }
    g_auto(PackageList) all = package_list_parse(text->str);
    g_autoptr(GPtrArray) packages = g_ptr_array_new();
    for (size_t i = 0; i < all.count; i++)
        g_ptr_array_add(packages, &all.items[i]);
    g_autofree char *distinct = package_list_format(packages);
    return package_list_parse(distinct);
}

/* The tasks of one run can have different environments. */
static char *join_versions(const PackageList *list, const InstalledPackage *package)
{
    GString *versions = g_string_new(NULL);
    for (size_t i = 0; i < list->count; i++)
        if (g_str_equal(list->items[i].name, package->name) &&
            g_str_equal(list->items[i].kind, package->kind))
            g_string_append_printf(versions, "%s%s", versions->len ? " and " : "", list->items[i].version);
    return g_string_free(versions, FALSE);
}

json_t *package_report_compare_runs(const Snapshot *before, const Snapshot *after)
{
    g_auto(PackageList) old = load_run_packages(before);
    g_auto(PackageList) new = load_run_packages(after);
    json_t *changes = json_array();
    for (size_t i = 0; i < new.count; i++) {
        const InstalledPackage *package = &new.items[i];
        g_autofree char *old_versions = join_versions(&old, package);
        g_autofree char *new_versions = join_versions(&new, package);
        if (*old_versions && !g_str_equal(old_versions, new_versions) &&
            !package_report_contains(changes, package))
            json_array_append_new(changes,
                                  json_pack("{ss ss ss ss}", "kind", package->kind, "name", package->name,
                                            "before", old_versions, "after", new_versions));
    }
    return changes;
}

bool package_report_contains(const json_t *items, const InstalledPackage *package)
{
    for (size_t i = 0; i < json_array_size(items); i++)
        if (g_str_equal(json_get_string_field(json_array_get(items, i), "name"), package->name) &&
            g_str_equal(json_get_string_field(json_array_get(items, i), "kind"), package->kind))
            return true;
    return false;
}
