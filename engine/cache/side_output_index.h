/* side_output_index.h: which attempts wrote and read each side output. Not thread-safe. */
#pragma once

#include "engine/cache/project.h"
#include "engine/cache/write_journal.h"
#include "executor/job.h"
#include "support/arena.h"

/* A FileDigest kind whose digest is that of the symlink's target path. This value is stored. */
enum { SIDE_OUTPUT_SYMLINK = 'L' };

/* An attempt that wrote or listed project paths, or that was not traced. It outlives its row in `attempts`.
 */
typedef struct {
    int64_t id, attempt_id, run_id;
    const char *workflow, *task, *instance;
    bool is_untraced;
    bool is_current;           /* it produced its instance's latest result, or belongs to this run */
    bool is_added;             /* by this process, and not loaded */
    bool is_transient;         /* of a remote entry, and only in memory */
    GBytes *transient_listing; /* then in place of the row in `listings` */
    Digest listing;            /* of the row in `listings`; zero if it listed nothing */
    GPtrArray *writes;         /* SideWrite */
} SideWriter;

/* The state in which one writer left one path. */
typedef struct {
    int64_t id;               /* increases in the order of completion */
    const SideWriter *writer; /* NULL for an edit from outside any task */
    const char *path, *symlink_target;
    char tag;          /* SIDE_OUTPUT_* */
    bool is_in_place;  /* the contents build on the previous contents */
    bool is_ambiguous; /* a concurrent attempt wrote the path too */
    bool is_transient;
    bool is_downloadable; /* transient, and the remote cache has the contents */
    FileDigest content;
    unsigned mode;
} SideWrite;

typedef struct {
    const char *workflow, *task;
    bool is_consumer; /* it needs the bytes of an upstream writer */
} SideReader;

typedef struct {
    const char *path;
    GPtrArray *writes;  /* SideWrite, oldest first; never empty */
    GPtrArray *readers; /* SideReader */
    bool has_in_place_write;
    bool was_missing; /* with `has_in_place_write`: when the index was loaded */
} SidePath;

typedef struct {
    Project *project;
    bool is_read_only;
    Arena arena;
    GPtrArray *arrays;           /* owns every GPtrArray of the other structures */
    GPtrArray *transient_writes; /* SideWrite */
    GPtrArray *writers;          /* SideWriter */
    GHashTable *paths;           /* path to SidePath */
    GHashTable *children;        /* directory to GPtrArray of SidePath */
    GHashTable *tasks;           /* one SideWriter of each task, as a set */
    GHashTable *attempt_writers; /* attempt id to SideWriter */
    GHashTable *result_writers;  /* result id to SideWriter */
    GHashTable *writers_by_id;
    int64_t last_write_id;
    int64_t last_loaded_writer, last_loaded_write, last_loaded_result;
    int64_t last_format_1_result; /* results up to this id have no record of their side outputs */
} SideOutputIndex;

/* Also detects external edits of files that tasks update in place, and stores them. Without a `journal` the
 * index is read-only. */
SideOutputIndex *side_output_index_load(Project *project, WriteJournal *journal);
/* Loads what other runs have recorded since the last load. */
void side_output_index_refresh(SideOutputIndex *index);
void side_output_index_free(SideOutputIndex *index); /* accepts NULL */

/* These copy their argument and assign its id. */
SideWriter *side_output_index_add_writer(SideOutputIndex *index, const SideWriter *writer);
SideWrite *side_output_index_add_write(SideOutputIndex *index, const SideWrite *write);
/* Removes the transient writers and writes that were added since side_output_index_get_mark(). */
typedef struct {
    guint writer_count, transient_write_count;
    int64_t last_write_id;
} SideOutputMark;
SideOutputMark side_output_index_get_mark(const SideOutputIndex *index);
void side_output_index_roll_back(SideOutputIndex *index, SideOutputMark mark);

void side_output_index_add_reader(SideOutputIndex *index, SidePath *path, SideReader reader);
/* chmod is no write: if the file has the bytes of `write` and another mode, that mode is stored in
 * `write`. */
void side_output_index_update_mode(const SideOutputIndex *index, const SideWrite *write);
void side_output_index_mark_ambiguous(const SideOutputIndex *index, SideWrite *write);
void side_output_index_link_result(const SideOutputIndex *index, int64_t result, int64_t attempt);

static inline bool side_output_index_has_task(const SideOutputIndex *index, const char *workflow,
                                              const char *task)
{
    return g_hash_table_contains(index->tasks, &(SideWriter){.workflow = workflow, .task = task});
}

static inline SidePath *side_output_index_find_path(const SideOutputIndex *index, const char *path)
{
    return g_hash_table_lookup(index->paths, path);
}

static inline const SideWriter *side_output_index_find_writer(const SideOutputIndex *index, int64_t result)
{
    return g_hash_table_lookup(index->result_writers, GSIZE_TO_POINTER(result));
}

static inline const SideWrite *side_path_get_last_write(const SidePath *path)
{
    return path->writes->pdata[path->writes->len - 1];
}

/* These return NULL if there is none. */
const SideWrite *side_path_find_write(const SidePath *path, const SideWriter *writer);
const SideWrite *side_path_find_content(const SidePath *path, const FileDigest *content);
SideReader *side_path_find_reader(const SidePath *path, const char *workflow, const char *task);

/* Both are false if an argument is NULL. */
bool side_writers_share_task(const SideWriter *a, const SideWriter *b);
bool side_writers_share_instance(const SideWriter *a, const SideWriter *b);

/* lstat() of a path relative to the project directory. */
bool stat_project_path(const Project *project, const char *path, struct stat *status);
/* The current type and digest of `path`, without following a symlink. */
FileDigest side_output_read_content(const Project *project, const char *absolute_path);

/* The names of the workflows that overwrite a file of `workflow` with other bytes, where a task reads it. */
GPtrArray *side_outputs_list_conflicting_workflows(Db *db, const char *workflow);

/* For gc. The first appends the Digest of each stored side output of `result` to `digests`. The second
 * deletes the rows of collected attempts whose paths no longer exist. */
void side_outputs_list_blobs(Db *db, int64_t result, GArray *digests);
void side_outputs_prune(const Project *project);

/* For verify: visits each side output of a result that should be in the store. One for which `callback`
 * returns false is no longer expected there. */
typedef bool StoredSideOutputCallback(const char *path, const FileDigest *content, void *user_data);
void side_outputs_visit_stored(Db *db, StoredSideOutputCallback *callback, void *user_data);
