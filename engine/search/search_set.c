#include "engine/search/search_set.h"

#include "engine/search/search_tables.h"

struct SearchSet {
    GPtrArray *entries;
    Arena arena;
    GMutex lock;          /* for `finished` */
    GHashTable *finished; /* from format_entry_key() to the entry */
};

static void free_entry(gpointer data)
{
    SearchEntry *entry = data;
    search_free(entry->search);
    g_free(entry->parent_values);
    g_free(entry);
}

SearchSet *search_set_new(void)
{
    SearchSet *set = g_new0(SearchSet, 1);
    set->entries = g_ptr_array_new_with_free_func(free_entry);
    set->finished = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return set;
}

void search_set_free(SearchSet *set)
{
    if (!set)
        return;
    g_ptr_array_unref(set->entries);
    g_hash_table_unref(set->finished);
    arena_clear(&set->arena);
    g_free(set);
}

SearchEntry *search_set_add(SearchSet *set, const Param *param, const Value **parent_values)
{
    SearchEntry *entry = g_new(SearchEntry, 1);
    *entry = (SearchEntry){
        .param = param, .parent_values = parent_values, .search = search_new(param_get_search(param))};
    g_ptr_array_add(set->entries, entry);
    return entry;
}

/* No label contains a slash. */
static char *format_entry_key(const Param *param, const Value *const *parent_values)
{
    GString *key = g_string_new(param->name);
    for (uint32_t i = 0; i < param->late->parents.count; i++)
        g_string_append_printf(key, "/%s", parent_values[i] ? parent_values[i]->label : "");
    return g_string_free(key, FALSE);
}

void search_set_finish_entry(SearchSet *set, SearchEntry *entry)
{
    g_autofree char *best = search_format_best(entry->search), *front = search_format_front(entry->search),
                    *trials = search_format_trials(entry->search);
    const KeyValue tables[] = {{ACTION_INPUTS "/best.csv", arena_strdup(&set->arena, best)},
                               {ACTION_INPUTS "/front.csv", arena_strdup(&set->arena, front)},
                               {ACTION_INPUTS "/trials.csv", arena_strdup(&set->arena, trials)}};
    entry->tables = (KeyValueList){arena_copy(&set->arena, tables, sizeof tables), G_N_ELEMENTS(tables)};
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&set->lock);
    g_hash_table_insert(set->finished, format_entry_key(entry->param, entry->parent_values), entry);
}

static gint compare_entries(gconstpointer left, gconstpointer right)
{
    const SearchEntry *a = *(SearchEntry *const *)left, *b = *(SearchEntry *const *)right;
    int order = (a->param > b->param) - (a->param < b->param);
    for (uint32_t i = 0; order == 0 && i < a->param->late->parents.count; i++)
        order = strverscmp(a->parent_values[i]->label, b->parent_values[i]->label);
    return order;
}

GPtrArray *search_set_list_entries(const SearchSet *set)
{
    GPtrArray *entries = g_ptr_array_new();
    for (guint i = 0; set && i < set->entries->len; i++)
        if (!((const SearchEntry *)set->entries->pdata[i])->is_unselected)
            g_ptr_array_add(entries, set->entries->pdata[i]);
    g_ptr_array_sort(entries, compare_entries);
    return entries;
}

const SearchEntry *search_set_find_finished(SearchSet *set, const Graph *graph, uint32_t instance)
{
    if (!set)
        return NULL;
    const Param *param = graph_get_task(graph, instance)->summarized_search;
    IndexList parents = param->late->parents;
    g_autofree const Value **values = g_new0(const Value *, parents.count + 1);
    for (uint32_t i = 0; i < parents.count; i++)
        values[i] = graph_get_value(graph, instance, parents.items[i]);
    g_autofree char *key = format_entry_key(param, values);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&set->lock);
    return g_hash_table_lookup(set->finished, key);
}
