/* search_tables.h: a finished search as CSV. The bytes depend only on the trials and their values. */
#pragma once

#include "engine/search/search.h"

/* A row for each evaluation: its fields, [rung,] state, the objectives, and the best so far of each. */
char *search_format_trials(const Search *search);
/* A row for each of search_find_best(): its fields, then the objectives. */
char *search_format_best(const Search *search);
/* The same rows as `decide` reads them: the objectives, all maximised, then each field as w_NAME. */
char *search_format_front(const Search *search);
