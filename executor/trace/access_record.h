/* access_record.h: what one attempt did to one path, and the path's state before and after.
 * Nothing here makes a system call. */
#pragma once

#include "executor/trace/path_classifier.h"

#include "executor/cas/digest.h"

typedef enum {
    ACCESS_STAT = 1 << 0,
    ACCESS_READ = 1 << 1, /* of a symlink: it was followed or read */
    ACCESS_EXEC = 1 << 2,
    ACCESS_LIST = 1 << 3,
    ACCESS_OPEN_DIRECTORY = 1 << 4,
    ACCESS_REPLACE = 1 << 5, /* a write that keeps nothing of the old contents */
    ACCESS_MODIFY = 1 << 6,  /* a write that keeps them */
    ACCESS_REMOVE = 1 << 7,
    ACCESS_SETATTR = 1 << 8,
    ACCESS_RENAME_TARGET = 1 << 9,
    ACCESS_LIST_CLASSES = 1 << 10, /* a listing that is searched only for Java classes */
    ACCESS_APPEND = 1 << 11,       /* with ACCESS_MODIFY */
    ACCESS_UNTRACED = 1 << 12,     /* only for a ExecRoot: anything below the path may be used untraced */
    ACCESS_NOFOLLOW = 1 << 13,     /* a symlink in the last component is not followed; alone, readlink() */
    ACCESS_MUST_EXIST = 1 << 14,   /* the write fails if the path is missing */
    ACCESS_EXCLUSIVE = 1 << 15,    /* the write fails if the path exists */
    ACCESS_OWNER_ONLY = 1 << 16,   /* created with the mode that mkstemp() and mkdtemp() use */
    ACCESS_INCIDENTAL = 1 << 17,   /* a program such as cp inspects the path only in order to replace it */
    ACCESS_TEST_WRITABLE = 1 << 18,
    ACCESS_GET_MODE = 1 << 19, /* with ACCESS_STAT: the call returns the permission bits */
    ACCESS_UNLINK = 1 << 20,   /* with ACCESS_REMOVE: it fails for a directory */
    ACCESS_RMDIR = 1 << 21,    /* with ACCESS_REMOVE: it fails for anything else */
    ACCESS_CONFIRMS_MKDIR =
        1 << 22, /* a thread's next call after its mkdir() found the path, as in `mkdir -p` */
} AccessFlags;

enum {
    ACCESS_DESTRUCTIVE = ACCESS_REPLACE | ACCESS_REMOVE,
    ACCESS_WRITES = ACCESS_DESTRUCTIVE | ACCESS_MODIFY,
    ACCESS_LISTS = ACCESS_LIST | ACCESS_LIST_CLASSES,
};

typedef enum {
    FILE_MISSING,
    FILE_REGULAR,
    FILE_DIRECTORY,
    FILE_SYMLINK,
    FILE_SPECIAL,      /* a pipe, socket or device */
    FILE_INACCESSIBLE, /* lstat() fails, though the path may exist */
} FileType;

typedef struct {
    FileType type;
    /* The value of evaluate_dependency(). The digest is zero if the file was not hashed; that of a symlink
     * covers its target. */
    FileDigest content;
    bool is_hashed;
    uint32_t mode;
    uint64_t size, inode, stat_hash; /* `inode` includes the device; `stat_hash` is compute_stat_hash() */
    int64_t mtime_ns;
} PathState;

typedef struct {
    const char
        *path; /* free of symlinks; relative to the project if it is inside it, and otherwise absolute */
    PathClass path_class;
    PathState initial;      /* at the first access */
    PathState final;        /* after the attempt; only if the path was read or written */
    unsigned flags;         /* of all accesses */
    unsigned probe_flags;   /* of those before the first write, except incidental ones */
    unsigned initial_flags; /* of those up to and including the first destructive write */
    unsigned first_flags;
    unsigned listing_count; /* getdents() calls */
    GBytes *listing;        /* read_listing() at the first of them; NULL if the directory is unreadable */
    bool is_declared;       /* part of a declared input, which the action key covers */
    bool is_lookup_listing; /* the directory was listed only to look up names, which have their own records */
    bool reached_by_relative_path, reached_by_absolute_path; /* outside the project */
    bool is_unwritable;
    bool read_after_change; /* the file was opened again after another process had changed it */
    bool reads_verified;    /* every read provably returned the initial contents */
} AccessRecord;

/* The flags that take effect when a call with `flags` meets a path of this type: a write that is bound to
 * fail only inspects the path. */
unsigned get_effective_flags(unsigned flags, FileType type);
/* Adds one access, given its effective flags. */
void access_record_add_access(AccessRecord *record, unsigned flags);

static inline bool access_record_is_written(const AccessRecord *record)
{
    return record->flags & ACCESS_WRITES;
}

/* True while the task itself has not discarded what was at the path. */
static inline bool access_record_has_initial_contents(const AccessRecord *record)
{
    return !(record->flags & ACCESS_DESTRUCTIVE);
}

/* True if `state` is that of the initial file, and nothing has written to it since. The ctime of installed
 * software does not count: it changes whenever conda or uv links the file into another environment. */
bool access_record_matches_initial_file(const AccessRecord *record, const PathState *state);
