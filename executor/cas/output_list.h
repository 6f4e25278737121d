/* output_list.h: the entries that describe what a task produced. The declared outputs come first, in the
 * action's order, and then the sidecars: whatever else the task wrote beside them, such as x.bam.bai. An
 * ENTRY_MASK record precedes an entry for each path in it that was less readable than its directory. */
#pragma once

#include "executor/action.h"
#include "executor/cas/store.h"

/* Stores `outputs` and their sidecars from `directory`, in which each of `outputs` must exist. */
GBytes *output_list_collect(Store *store, const char *directory, KeyValueList outputs, StoreFlags flags,
                            GError **err);

/* Whether `sidecar` is staged with the output at `output_path`: it is in the same directory, and is not named
 * after another of `outputs` alone. */
bool output_list_is_sidecar_of(EntryReader outputs, const Entry *sidecar, const char *output_path);

/* The mask (permissions.h) that the entry at `output_path` had as a whole. */
mode_t output_list_get_mask(EntryReader outputs, const char *output_path);
/* Whether two lists have the same mask records for the entry at `output_path`. */
bool output_list_has_equal_masks(EntryReader left, EntryReader right, const char *output_path);
/* Makes `copy`, a copy of the entry at `output_path`, no more readable than the task left the original. */
bool output_list_apply_masks(EntryReader outputs, const char *output_path, const char *copy, GError **err);
/* Makes the blobs as readable as the files were. For blobs that came from another store. */
void output_list_grant_access(const Store *store, GBytes *outputs);
