/* search_status.h: the progress and the best trial of each search of a run or a dry run. */
#pragma once

#include "engine/scheduler/run.h"

/* Appends a line for each search. */
void search_status_append_text(const Run *run, GString *out);
/* Appends the member "searches", unless the run has none. */
void search_status_append_json(const Run *run, GString *json);
/* Returns the same array for the API, in which each search also has its `history`; NULL if there is none. */
char *search_status_format_with_history(const Run *run);
/* Grows whenever a search begins or gets a result. */
size_t search_status_count_updates(const Run *run);
