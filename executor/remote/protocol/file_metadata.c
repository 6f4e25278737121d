#include "executor/remote/protocol/file_metadata.h"

#include "executor/cas/tree.h"
#include "executor/trace/paths.h"

#define PROJECT_PREFIX "//"

/* The entry's digest field contains these as little-endian 64-bit integers. */
enum { FIELD_MODE, FIELD_SIZE, FIELD_SECONDS, FIELD_NANOSECONDS, FIELD_COUNT };
G_STATIC_ASSERT(FIELD_COUNT * sizeof(uint64_t) == sizeof(Digest));

FileMetadata file_metadata_from_stat(const struct stat *status)
{
    return (FileMetadata){status->st_mode & ACCESSPERMS, (uint64_t)status->st_size, status->st_mtim, NULL};
}

void file_metadata_append(GByteArray *list, const FileMetadata *metadata)
{
    const uint64_t fields[FIELD_COUNT] = {GUINT64_TO_LE(metadata->mode), GUINT64_TO_LE(metadata->size),
                                          GUINT64_TO_LE(metadata->mtime.tv_sec),
                                          GUINT64_TO_LE(metadata->mtime.tv_nsec)};
    Entry entry = {.tag = ENTRY_METADATA,
                   .content.kind = CONTENT_OTHER,
                   .path = metadata->symlink_target ? metadata->symlink_target : ""};
    memcpy(&entry.content.digest, fields, sizeof fields);
    entries_append(list, &entry);
}

bool file_metadata_read(EntryReader *reader, FileMetadata *metadata)
{
    EntryReader lookahead = *reader;
    Entry entry;
    if (!entry_reader_next(&lookahead, &entry) || entry.tag != ENTRY_METADATA)
        return false;
    *reader = lookahead;
    uint64_t fields[FIELD_COUNT];
    memcpy(fields, &entry.content.digest, sizeof fields);
    *metadata = (FileMetadata){.mode = GUINT64_FROM_LE(fields[FIELD_MODE]) & ACCESSPERMS,
                               .size = GUINT64_FROM_LE(fields[FIELD_SIZE]),
                               .mtime = {(time_t)GUINT64_FROM_LE(fields[FIELD_SECONDS]),
                                         (long)GUINT64_FROM_LE(fields[FIELD_NANOSECONDS])},
                               .symlink_target = *entry.path ? entry.path : NULL};
    return true;
}

char *symlink_target_encode(const char *root, const char *target)
{
    while (g_str_has_prefix(target, PROJECT_PREFIX))
        target++;
    if (!is_path_within(target, root))
        return g_strdup(target);
    const char *suffix = target + strlen(root);
    return g_strconcat(PROJECT_PREFIX, suffix + (*suffix == '/'), NULL);
}

char *symlink_target_decode(const char *root, const char *encoded_target)
{
    if (!g_str_has_prefix(encoded_target, PROJECT_PREFIX))
        return g_strdup(encoded_target);
    const char *suffix = encoded_target + strlen(PROJECT_PREFIX);
    return g_strconcat(root, *suffix ? "/" : "", suffix, NULL);
}

bool symlink_target_is_in_project(const char *symlink_path, const char *encoded_target)
{
    bool is_absolute = encoded_target[0] == '/', has_descended = false;
    if (is_absolute && !g_str_has_prefix(encoded_target, PROJECT_PREFIX))
        return false;
    int depth = 0;
    for (const char *slash = symlink_path; !is_absolute && (slash = strchr(slash, '/')); slash++)
        depth++;
    g_auto(GStrv) components = g_strsplit(encoded_target, "/", -1);
    for (char **component = components; *component; component++) {
        if (!**component || g_str_equal(*component, "."))
            continue;
        /* After a component that may be a symlink, ".." can lead anywhere. */
        if (g_str_equal(*component, "..") ? has_descended || depth-- == 0
                                          : g_str_equal(*component, STATE_DIRECTORY))
            return false;
        has_descended = !g_str_equal(*component, "..");
    }
    return true;
}
