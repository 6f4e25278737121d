/* lock_file.h: the byte-range locks in a project's lock file, through which concurrent runs coordinate. They
 * belong to an open file description, which the supervisors inherit, so those of a killed run last until its
 * tasks have exited. A write lock on the whole file excludes every run. */
#pragma once

#include "executor/cas/digest.h"

enum { MAX_RUN_SLOTS = 256 };

/* Offsets. Versions that run on one project must agree on them, so they never change. */
enum {
    LOCK_PROJECT,     /* shared by each process that needs gc to stay away */
    LOCK_STARTUP,     /* exclusive while a run cleans up after killed ones */
    LOCK_WORK,        /* shared by each process that uses work directories or temporary files */
    LOCK_EXECUTION,   /* shared by runs; exclusive for one that must run alone */
    LOCK_INDEX_QUEUE, /* exclusive for the process that writes to the index next */
    LOCK_GPU_QUEUE,   /* shared by the runs that wait for another run's GPU */
    LOCK_FIRST_SLOT = 256,
};

typedef enum { LOCK_SHARED, LOCK_EXCLUSIVE } ByteLockMode;

int64_t lock_file_get_run_offset(int64_t run_id);
/* Only the first 8 bytes of `digest` count. */
int64_t lock_file_get_digest_offset(const Digest *digest);
int64_t lock_file_get_name_offset(const char *kind, const char *name);

/* The start of a range of LOCK_MACHINE_RANGE_SIZE bytes. */
int64_t lock_file_get_machine_offset(const char *machine);
#define LOCK_MACHINE_RANGE_SIZE ((int64_t)1 << 44)

/* False if another open file description has a conflicting lock. True if `fd` is -1. */
bool lock_file_try_acquire(int fd, int64_t offset, ByteLockMode mode);
/* Blocks. False with errno set. */
bool lock_file_acquire(int fd, int64_t offset, ByteLockMode mode);
void lock_file_release(int fd, int64_t offset);
/* True if another open file description has locked any of `count` bytes. */
bool lock_file_is_held(int fd, int64_t offset, int64_t count);
/* Makes the first `length` of `size` bytes locked, shared, and the rest unlocked. */
void lock_file_resize_range(int fd, int64_t offset, int64_t length, int64_t size);
/* How many of `count` bytes other open file descriptions have locked. */
int64_t lock_file_count_held(int fd, int64_t offset, int64_t count);
