/* gc_mark.h: the mark phase of gc, which computes the live set and modifies nothing. */
#pragma once

#include "engine/maintenance/gc.h"
#include "engine/provenance/lineage.h"

typedef struct {
    LineageGraph *lineage_graph;
    GHashTable *blobs, *copies;                              /* all, live or not; see store_usage.h */
    GHashTable *results, *attempts, *runs, *dependency_sets; /* the live ids */
    GHashTable *digests;                                     /* the live blobs and copies */
    uint64_t size;                  /* bytes of live blobs, copies, logs and checkpoints */
    uint64_t required_size;         /* the part of `size` that is current or pinned */
    GPtrArray *expired_checkpoints; /* their directories */
    size_t checkpoint_count;        /* of the live ones */
    uint64_t checkpoint_size;       /* their part of `size` */
} LiveSet;

void gc_mark_live_set(LiveSet *live_set, const Project *project, const GcOptions *options);
void live_set_clear(LiveSet *live_set);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LiveSet, live_set_clear)

static inline bool id_set_contains(GHashTable *ids, int64_t id)
{
    return g_hash_table_contains(ids, GSIZE_TO_POINTER(id));
}
