#include "engine/cache/attempt_packages.h"

void attempt_packages_store(Db *db, int64_t attempt, const char *packages)
{
    if (!packages)
        return;
    db_execute_statement(db, "INSERT OR IGNORE INTO package_lists (packages) VALUES (?)", "s", packages);
    db_execute_statement(
        db,
        "UPDATE attempts SET package_list = (SELECT id FROM package_lists WHERE packages = ?) WHERE id = ?",
        "si", packages, attempt);
}

char *attempt_packages_load(Db *db, int64_t attempt)
{
    g_auto(Query) row = db_query(db,
                                 "SELECT packages FROM attempts JOIN package_lists ON package_lists.id = "
                                 "package_list WHERE attempts.id = ?",
                                 "i", attempt);
    return query_next(&row) ? g_strdup(query_get_text(&row, 0)) : NULL;
}

char *attempt_packages_load_for_result(Db *db, int64_t result)
{
    return attempt_packages_load(db,
                                 db_query_int(db, "SELECT attempt FROM results WHERE id = ?", "i", result));
}

int64_t attempt_packages_get_list_id(Db *db, int64_t result)
{
    return db_query_int(
        db, "SELECT package_list FROM results JOIN attempts ON attempts.id = attempt WHERE results.id = ?",
        "i", result);
}
