/* search_set.h: the searches of one run: one for each search param and each combination of its `per`. */
#pragma once

#include "engine/search/search.h"
#include "engine/workflow/graph.h"

typedef struct {
    const Param *param;
    const Value **parent_values; /* one for each of the param's parents */
    Search *search;
    bool is_unselected;       /* the run ended it without considering any trial */
    bool has_outdated_values; /* in a dry run: some are from results that would be replaced */
    KeyValueList tables;      /* the generated files of its summary task, once it has a winner */
} SearchEntry;

typedef struct SearchSet SearchSet;

SearchSet *search_set_new(void);
void search_set_free(SearchSet *set); /* accepts NULL */

/* `param` is the workflow's. Takes ownership of `parent_values`. The entry belongs to the calling thread. */
SearchEntry *search_set_add(SearchSet *set, const Param *param, const Value **parent_values);
/* Sets `entry->tables`. */
void search_set_finish_entry(SearchSet *set, SearchEntry *entry);
/* The selected SearchEntry items, by param and then by the labels of its parents' values. `set` may be NULL.
 */
GPtrArray *search_set_list_entries(const SearchSet *set);

/* The finished search that an instance of a summary task publishes; or NULL, also if `set` is NULL. Safe from
 * any thread. */
const SearchEntry *search_set_find_finished(SearchSet *set, const Graph *graph, uint32_t instance);
