#include "tasks/metrics/partition_file.h"

#include "tasks/core/task.h"
#include "tasks/numeric/top_k.h"

enum { MAX_LOGGED_GROUP_COUNT = 8 };

typedef struct {
    ColumnRole role;
    const Ids *ids;
} HeaderContext;

/* MovieLens's users.dat has no header, and starts with an id. */
static bool is_header(char *const *row, char *const *next G_GNUC_UNUSED, const void *data)
{
    const HeaderContext *context = data;
    return column_find_by_role(row, context->role) >= 0 ||
           (ids_find(context->ids, row[0], strlen(row[0])) == ID_NONE && dialect_is_non_numeric_row(row));
}

static int find_attribute_column(const Table *table, const char *column, int id, const char *entity_name,
                                 GError **err)
{
    if (column)
        return column_resolve_name(table, column, err);
    if (table_find_column(table, "group") >= 0)
        return table_find_column(table, "group");
    if (table_get_column_count(table) == 2)
        return 1 - id;
    error_set(err, ERROR_INPUT, "%s has %zu columns and none is 'group'; name one with %s_attribute",
              table_get_path(table), table_get_column_count(table), entity_name);
    return -1;
}

/* "none" is a valid value, such as one of the MovieLens occupations. */
static bool is_value_missing(const Table *table, size_t column)
{
    return table_is_missing(table, column) && !g_str_equal(table_get_field(table, column, NULL), "none");
}

static bool read_groups(Table *table, size_t id, size_t attribute, const Ids *ids, Ids *groups,
                        Partition *partition, GError **err)
{
    table_mark_id_column(table, id);
    table_mark_id_column(table, attribute);
    while (table_next(table, err)) {
        size_t length = 0;
        const char *name = table_get_field(table, id, &length);
        uint32_t entity = ids_find(ids, name, length);
        const char *text = table_get_field(table, attribute, &length);
        if (entity == ID_NONE || is_value_missing(table, attribute))
            continue;
        uint32_t group = ids_intern(groups, text, length), previous_group = partition->group[entity];
        if (previous_group != ID_NONE && previous_group != group)
            return table_set_error(table, err, "'%s' is assigned to the group '%s', and earlier to '%s'",
                                   name, text, ids_get_name(groups, previous_group));
        partition->group[entity] = group;
    }
    partition->group_count = ids_get_count(groups);
    return !*err;
}

/* A misspelt value forms a separate group with full weight, so the smallest groups are logged. */
static void log_groups(const Partition *partition, const Ids *groups, const char *entity_name)
{
    g_autofree uint32_t *sizes = g_new0(uint32_t, partition->group_count + 1);
    for (uint32_t i = 0; i < partition->size; i++)
        sizes[MIN(partition->group[i], partition->group_count)]++;
    ScoredId entries[MAX_LOGGED_GROUP_COUNT];
    TopK smallest = {entries, 0, MAX_LOGGED_GROUP_COUNT};
    for (uint32_t group = 0; group < partition->group_count; group++)
        top_k_add_candidate(&smallest, -(double)sizes[group], group);
    top_k_sort(&smallest);
    g_autoptr(GString) description = g_string_new(NULL);
    for (const ScoredId *entry = entries; entry < entries + smallest.count; entry++)
        g_string_append_printf(description, "%s'%s' %u", description->len ? ", " : "",
                               ids_get_name(groups, entry->id), sizes[entry->id]);
    task_log_message("%u groups of %ss, from the smallest: %s%s", partition->group_count, entity_name,
                     description->str, smallest.count < partition->group_count ? ", ..." : "");
    if (sizes[partition->group_count])
        task_log_message("%ss in no group, excluded from fairness metrics: %u", entity_name,
                         sizes[partition->group_count]);
}

Partition *partition_read(const char *path, ColumnRole role, const char *column, const Ids *ids, GError **err)
{
    const char *entity_name = role == ROLE_USER ? "user" : "item";
    g_autoptr(Table) table =
        table_open_with_header_predicate(path, is_header, &(HeaderContext){role, ids}, err);
    if (!table)
        return NULL;
    char *const *header = table_get_dialect(table)->header;
    int id = header ? MAX(column_find_by_role(header, role), 0) : 0;
    int attribute = find_attribute_column(table, column, id, entity_name, err);
    g_autoptr(Partition) partition = g_new(Partition, 1);
    *partition = (Partition){.size = ids_get_count(ids), .group = g_new(uint32_t, ids_get_count(ids))};
    for (uint32_t i = 0; i < partition->size; i++)
        partition->group[i] = ID_NONE;
    g_autoptr(Ids) groups = ids_new();
    if (attribute < 0 || !read_groups(table, (size_t)id, (size_t)attribute, ids, groups, partition, err))
        return NULL;
    if (partition->group_count < 2) {
        error_set(err, ERROR_INPUT,
                  "%s assigns the %ss of the ratings, such as '%s', to fewer than two groups", path,
                  entity_name, ids_get_name(ids, 0));
        return NULL;
    }
    log_groups(partition, groups, entity_name);
    return g_steal_pointer(&partition);
}

void partition_free(Partition *partition)
{
    if (partition)
        g_free(partition->group);
    g_free(partition);
}
