#include "engine/maintenance/pins.h"

#include "engine/history/retention_queries.h"
#include "engine/history/run_queries.h"
#include "engine/provenance/result_lookup.h"

json_t *pins_list(const Project *project, GError **err)
{
    json_t *pins = history_list_pins(project->db);
    return commit_and_return_json(json_pack("{so}", "pins", pins), project->db, err);
}

static bool is_run_reference(const char *text)
{
    return !text[strspn(text, "0123456789")] || g_str_equal(text, "last");
}

static bool insert_pin(Project *project, const char *name, int64_t run, int64_t result, GError **err)
{
    Db *db = project->db;
    if (!history_insert_pin(db, name, run, result))
        return fail(err, "the pin '%s' is in use; give another name, or first run `xpflow pin --remove %s`",
                    name, name);
    return db_commit(db, err);
}

bool pins_add(Project *project, const char *target, const char *target_path, const char *name, GError **err)
{
    if (name && is_run_reference(name))
        return fail(err, "'%s' cannot name a pin, because it is a run number or `last`", name);
    int64_t run = history_find_run(project, target, is_run_reference(target) ? err : NULL);
    if (run || is_run_reference(target)) {
        g_autofree char *default_name = g_strdup_printf("run-%" G_GINT64_FORMAT, run);
        return run && insert_pin(project, name ? name : default_name, run, 0, err);
    }
    g_autoptr(LineageGraph) lineage_graph = lineage_graph_new(project);
    g_auto(ResultLookup) lookup = {0};
    return result_lookup_find(project, lineage_graph, target_path, &lookup, err) &&
           insert_pin(project, name ? name : lookup.path, 0, lookup.node->id, err);
}

bool pins_remove(Project *project, const char *name, GError **err)
{
    int64_t run = is_run_reference(name) ? history_find_run(project, name, NULL) : 0;
    bool was_deleted = history_delete_pins(project->db, name, run);
    return db_commit(project->db, err) &&
           (was_deleted || fail(err, "there is no pin '%s'; `xpflow pin` lists them", name));
}
