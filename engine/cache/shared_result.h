/* shared_result.h: a result in a form that refers to no index, so that another project can use it. */
#pragma once

#include "engine/cache/side_output_index.h"

#include <jansson.h>

enum { PROJECT_SET, SYSTEM_SET, SET_COUNT };

/* A result may depend on a path that an earlier attempt of its task created, such as a log directory. */
typedef enum { WRITER_OTHER_INSTANCE, WRITER_EARLIER_ATTEMPT, WRITER_RESULT, WRITER_ROLE_COUNT } WriterRole;

typedef struct {
    SideWrite write; /* without `id` and `writer` */
    WriterRole role;
    bool is_stored; /* its contents travel with the result */
} SharedWrite;

typedef struct {
    Arena arena;
    Digest key;
    GBytes *outputs;
    Digest set_digests[SET_COUNT]; /* zero for an empty set */
    GBytes *sets[SET_COUNT];       /* as in portable_paths.h; NULL if empty or not downloaded */
    GArray *writes;                /* SharedWrite */
    GBytes *listing;               /* as in the table `listings`; or NULL */
    GBytes *relocations;           /* for the system set, as in relocation.h; or NULL */
    json_t *small_blobs;           /* the base64 of some of its outputs; or NULL */
    bool is_untraced;
    json_t *origin; /* who produced it, where and when; docs/sharing.md has the fields */
} SharedResult;

SharedResult *shared_result_new(void);
void shared_result_free(SharedResult *shared); /* accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SharedResult, shared_result_free)

static inline SharedWrite *shared_result_get_write(const SharedResult *shared, guint index)
{
    return &g_array_index(shared->writes, SharedWrite, index);
}

/* Appends a copy of `write`, and of its strings. */
void shared_result_add_write(SharedResult *shared, SharedWrite write);
/* The side outputs whose contents travel, as a list of outputs (output_list.h). */
GBytes *shared_result_list_stored_writes(const SharedResult *shared);
