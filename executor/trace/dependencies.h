/* dependencies.h: the dependencies of a result. A set of them is a list of entries (entries.h) in a fixed
 * order, whose paths are normalized (paths.h) and whose tags say which property of the path counts. */
#pragma once

#include "executor/cas/digest_cache.h"
#include "executor/cas/entries.h"

/* These values are stored, so they never change. */
enum {
    DEPENDENCY_PATH = 'f',             /* a file's contents, or that there is a directory or nothing */
    DEPENDENCY_LISTING = 'l',          /* the names in a directory */
    DEPENDENCY_CLASS_LISTING = 'j',    /* only those that could be Java classes */
    DEPENDENCY_PROGRAM = 'p',          /* the directory on PATH that has a program */
    DEPENDENCY_RESOLVED_SYMLINK = 'r', /* the fully resolved path of a symlink */
    DEPENDENCY_VARIABLE = 'v',         /* an inherited variable */
    DEPENDENCY_WRITTEN = 'w',          /* a file written by a task that declares no outputs */

    DEPENDENCY_TYPED_LISTING = 'e',    /* the names and types in a directory; a missing one is empty */
    DEPENDENCY_PARTIAL_LISTING = 'n',  /* DIRECTORY//NAME/NAME...: the names in DIRECTORY except each NAME */
    DEPENDENCY_INSPECTED_RESULT = 't', /* DEPENDENCY_PATH, for a file in results/ that was not opened */
    DEPENDENCY_SYMLINK = 's',          /* a symlink's target, or that the path is no symlink */
    DEPENDENCY_METADATA = 'm',         /* a large file's size, mtime and mode */
    DEPENDENCY_MODE = 'a',             /* a file's permission bits */
    DEPENDENCY_WRITABLE = 'b',         /* whether the user may write the path */
    /* The task writes the path, so there is nothing or an entry of this kind; CONTENT_OTHER is any but a
     * directory. */
    DEPENDENCY_OUTPUT_PATH = 'y',
    /* The task inspected the path and then wrote it. These record the final contents; a zero digest matches
     * any file. */
    DEPENDENCY_CREATED = 'c', /* the path may also be missing */
    DEPENDENCY_OVERWRITTEN = 'o',
    /* DEPENDENCY_METADATA of a file that the task replaced outside the project. It counts only for a result
     * that is not the published one; see action_cache.c. */
    DEPENDENCY_EXTERNAL_WRITE = 'x',
    DEPENDENCY_LITERAL_PREFIX = 'h', /* always satisfied; see portable_paths.h */
    /* The lower-case tags' values, in the form that portable_paths.h describes. */
    DEPENDENCY_PORTABLE_PROGRAM = 'P',
    DEPENDENCY_PORTABLE_SYMLINK = 'S',
    DEPENDENCY_PORTABLE_VARIABLE = 'V',
};

/* A stat() of a file of this size or more depends on DEPENDENCY_METADATA, and never hashes it. */
enum { LARGE_FILE_SIZE = 16 << 20 };

/* Where dependencies are evaluated, along with this process's environment. */
typedef struct {
    const char *root;
    DigestCache *digest_cache;
} FileContext;

bool dependency_tag_is_valid(char tag);
/* False if the entry names a program or a variable. */
bool dependency_tag_has_path(char tag);
bool dependency_tag_is_listing(char tag);

/* The current value of the property `tag` of `name`. */
FileDigest evaluate_dependency(const FileContext *file_context, char tag, const char *name);
bool dependency_is_satisfied(const Entry *dependency, const FileDigest *current);
/* Describes how `current` differs from `dependency`, as in "helper.py changed". */
char *describe_dependency_change(const Entry *dependency, const FileDigest *current);

/* The text whose digest is the value of a program, symlink or variable dependency; NULL if there is none. */
char *get_dependency_text(const char *root, char tag, const char *name);
/* The value of a dependency on `text`, which may be NULL. */
FileDigest digest_dependency_text(const char *text);
static inline int64_t get_mtime_ns(const struct stat *status)
{
    return (int64_t)((uint64_t)status->st_mtim.tv_sec * 1000000000U + (uint64_t)status->st_mtim.tv_nsec);
}
FileDigest digest_metadata(uint64_t size, int64_t mtime_ns, uint32_t mode);
FileDigest digest_mode(uint32_t mode);
FileDigest digest_writability(bool is_writable);

/* tree_list_entries() of `directory`, for a listing tag. NULL if the directory cannot be read. */
GBytes *read_listing(const FileContext *file_context, char tag, const char *directory);
FileDigest digest_listing(char tag, const char *directory, GBytes *entries);
/* `path` is that of a DEPENDENCY_PARTIAL_LISTING, and `entries` those of its whole directory. */
FileDigest digest_partial_listing(const char *path, GBytes *entries);

bool is_java_class_candidate(const char *name);

/* The first executable file called `program` in a directory of PATH, or NULL. */
char *find_executable_on_path(const char *root, const char *program);
char *find_executable_in_directories(const char *root, const char *search_path, const char *program);

/* Builds a set from entries in any order; the first entry for each tag and name is retained. */
typedef struct DependencyList DependencyList;
DependencyList *dependency_list_new(void);
void dependency_list_add(DependencyList *list, char tag, const char *name, FileDigest content);
GBytes *dependency_list_finish(DependencyList *list); /* frees the list */
