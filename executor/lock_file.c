#include "executor/lock_file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

int64_t lock_file_get_run_offset(int64_t run_id)
{
    return ((int64_t)1 << 32) + run_id;
}

int64_t lock_file_get_digest_offset(const Digest *digest)
{
    uint64_t prefix = 0;
    memcpy(&prefix, digest, sizeof prefix);
    return ((int64_t)1 << 61) + (int64_t)(GUINT64_FROM_BE(prefix) >> 3);
}

int64_t lock_file_get_name_offset(const char *kind, const char *name)
{
    g_autofree char *text = g_strconcat(kind, "\n", name, NULL);
    Digest digest = compute_digest(text, strlen(text));
    return lock_file_get_digest_offset(&digest);
}

int64_t lock_file_get_machine_offset(const char *machine)
{
    return ((int64_t)1 << 60) +
           (lock_file_get_name_offset("machine", machine) & UINT16_MAX) * LOCK_MACHINE_RANGE_SIZE;
}

static bool set_lock(int fd, int command, int64_t offset, int64_t count, short type)
{
    struct flock lock = {.l_type = type, .l_whence = SEEK_SET, .l_start = offset, .l_len = count};
    return fd < 0 || TEMP_FAILURE_RETRY(fcntl(fd, command, &lock)) == 0;
}

bool lock_file_try_acquire(int fd, int64_t offset, ByteLockMode mode)
{
    return set_lock(fd, F_OFD_SETLK, offset, 1, mode == LOCK_SHARED ? F_RDLCK : F_WRLCK);
}

bool lock_file_acquire(int fd, int64_t offset, ByteLockMode mode)
{
    return set_lock(fd, F_OFD_SETLKW, offset, 1, mode == LOCK_SHARED ? F_RDLCK : F_WRLCK);
}

void lock_file_release(int fd, int64_t offset)
{
    set_lock(fd, F_OFD_SETLK, offset, 1, F_UNLCK);
}

/* Sets `*lock` to one lock of another open file description that overlaps the range. */
static bool find_lock(int fd, int64_t offset, int64_t count, struct flock *lock)
{
    *lock = (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = offset, .l_len = count};
    return fd >= 0 && fcntl(fd, F_OFD_GETLK, lock) == 0 && lock->l_type != F_UNLCK;
}

bool lock_file_is_held(int fd, int64_t offset, int64_t count)
{
    return find_lock(fd, offset, count, &(struct flock){0});
}

void lock_file_resize_range(int fd, int64_t offset, int64_t length, int64_t size)
{
    if (length > 0)
        set_lock(fd, F_OFD_SETLK, offset, length, F_RDLCK);
    set_lock(fd, F_OFD_SETLK, offset + length, size - length, F_UNLCK);
}

int64_t lock_file_count_held(int fd, int64_t offset, int64_t count)
{
    struct flock lock;
    if (count <= 0 || !find_lock(fd, offset, count, &lock))
        return 0;
    int64_t start = MAX(lock.l_start, offset),
            end = lock.l_len ? MIN(lock.l_start + lock.l_len, offset + count) : offset + count;
    return lock_file_count_held(fd, offset, start - offset) + (end - start) +
           lock_file_count_held(fd, end, offset + count - end);
}
