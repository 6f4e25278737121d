#include "executor/cas/file_state.h"

#include "executor/cas/tree.h"
#include "support/files.h"
#include "support/parallel.h"

#include <errno.h>
#include <fcntl.h>

/* Longer than a kernel clock tick, and than the timestamp step of a file system with second granularity. */
enum { FINE_TIMESTAMP_MARGIN_US = 30000, COARSE_TIMESTAMP_MARGIN_US = 2100000 };
enum { HASHED_BYTES_PER_US = 2000 };

static gint64 get_timestamp_margin(const struct stat *status)
{
    return status->st_ctim.tv_nsec == 0 ? COARSE_TIMESTAMP_MARGIN_US : FINE_TIMESTAMP_MARGIN_US;
}

static gint64 convert_to_microseconds(struct timespec time)
{
    return (gint64)MIN(time.tv_sec, G_MAXINT64 / G_USEC_PER_SEC - 1) * G_USEC_PER_SEC + time.tv_nsec / 1000;
}

/* Waiting until a large file's digest can be cached is faster than hashing the file twice. */
static void wait_for_stable_timestamp(const struct stat *status)
{
    gint64 delay_us =
        convert_to_microseconds(status->st_ctim) + get_timestamp_margin(status) + 1 - g_get_real_time();
    if (delay_us > 0 && delay_us < status->st_size / HASHED_BYTES_PER_US)
        g_usleep((gulong)delay_us);
}

static bool hash_file(DigestCache *cache, const char *path, struct stat *status, FileState *state)
{
    wait_for_stable_timestamp(status);
    gint64 start_time = g_get_real_time();
    g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 || fstat(fd, status) != 0 || !digest_hash_stream(fd, -1, &state->content.digest))
        return false;
    /* A second write in the same clock tick would leave `status` unchanged, so a digest is cached only once
     * the file is older than the timestamp margin. */
    if (convert_to_microseconds(status->st_ctim) < start_time - get_timestamp_margin(status))
        digest_cache_put(cache, status, &state->content.digest);
    return true;
}

static bool read_shallow_state(DigestCache *cache, const char *path, FileState *state)
{
    *state = (FileState){.content.kind = CONTENT_MISSING};
    struct stat status;
    if (stat(path, &status) != 0)
        return errno == ENOENT || errno == ENOTDIR;
    state->content.kind = get_content_kind(&status);
    if (!S_ISREG(status.st_mode))
        return true;
    bool has_digest = digest_cache_get(cache, &status, &state->content.digest);
    if (!has_digest) {
        const struct stat locked_status = status;
        digest_cache_lock_file(cache, &locked_status);
        has_digest = digest_cache_get(cache, &status, &state->content.digest) ||
                     hash_file(cache, path, &status, state);
        digest_cache_unlock_file(cache, &locked_status);
    }
    state->stat_hash = compute_stat_hash(&status);
    state->size = (uint64_t)status.st_size;
    return has_digest;
}

FileState file_state_read_shallow(DigestCache *cache, const char *path)
{
    FileState state;
    return read_shallow_state(cache, path, &state) ? state : (FileState){.content.kind = CONTENT_OTHER};
}

bool file_state_is_cached(DigestCache *cache, int directory_fd, const char *path, const FileDigest *content)
{
    struct stat status;
    Digest digest;
    return file_digest_is_file(content) && fstatat(directory_fd, path, &status, 0) == 0 &&
           get_content_kind(&status) == content->kind && digest_cache_get(cache, &status, &digest) &&
           digest_equal(&digest, &content->digest);
}

typedef struct {
    DigestCache *cache;
    const char *directory;
    const GPtrArray *paths;
    FileState *states;
} TreeHashContext;

static bool hash_tree_item(size_t index, void *user, GError **err)
{
    const TreeHashContext *context = user;
    g_autofree char *path = g_strconcat(context->directory, "/", context->paths->pdata[index], NULL);
    return read_shallow_state(context->cache, path, &context->states[index]) ||
           fail_input_errno(err, "cannot read %s", path);
}

GBytes *file_state_read_tree(DigestCache *cache, const char *directory, FileState *state, GError **err)
{
    g_autoptr(GPtrArray) paths = tree_walk_paths(directory, NULL, err);
    g_autofree FileState *states = paths ? g_new(FileState, paths->len + 1) : NULL;
    if (!paths || !parallel_for_each(paths->len, hash_tree_item,
                                     &(TreeHashContext){cache, directory, paths, states}, err))
        return NULL;
    *state = (FileState){.content.kind = CONTENT_DIRECTORY};
    g_autoptr(GByteArray) tree = g_byte_array_new();
    for (guint i = 0; i < paths->len; i++) {
        entries_append(tree, &(Entry){ENTRY_DEFAULT, states[i].content, paths->pdata[i]});
        state->stat_hash = state->stat_hash * 31 + states[i].stat_hash;
        state->size += states[i].size;
    }
    state->content.digest = compute_digest(tree->data, tree->len);
    return g_byte_array_free_to_bytes(g_steal_pointer(&tree));
}

bool file_state_read(DigestCache *cache, const char *path, FileState *state, GError **err)
{
    if (!read_shallow_state(cache, path, state))
        return fail_input_errno(err, "cannot read %s", path);
    if (state->content.kind != CONTENT_DIRECTORY)
        return true;
    g_autoptr(GBytes) tree = file_state_read_tree(cache, path, state, err);
    return tree;
}

bool file_state_is_unmodified(const FileState *previous, const FileState *current)
{
    return previous->stat_hash == current->stat_hash &&
           file_digest_equal(&previous->content, &current->content);
}

void file_state_backdate_mtime(int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return;
    gint64 backdated_time = g_get_real_time() - 2 * get_timestamp_margin(&status);
    const struct timespec times[] = {
        {.tv_nsec = UTIME_OMIT}, {backdated_time / G_USEC_PER_SEC, backdated_time % G_USEC_PER_SEC * 1000}};
    if (convert_to_microseconds(status.st_mtim) > backdated_time)
        futimens(fd, times);
}

void file_state_cache_digest(DigestCache *cache, const char *path, const Digest *digest)
{
    gint64 now = g_get_real_time();
    struct stat status;
    if (stat(path, &status) == 0 &&
        convert_to_microseconds(status.st_mtim) < now - get_timestamp_margin(&status))
        digest_cache_put(cache, &status, digest);
}
