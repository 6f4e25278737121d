#include "executor/trace/access_record.h"

unsigned get_effective_flags(unsigned flags, FileType type)
{
    if (flags == ACCESS_NOFOLLOW && type == FILE_SYMLINK)
        return flags | ACCESS_READ;
    if (!(flags & ACCESS_WRITES))
        return flags;
    unsigned retained_flags = flags & (ACCESS_INCIDENTAL | ACCESS_NOFOLLOW);
    if (type == FILE_INACCESSIBLE)
        return ACCESS_STAT;
    /* A task that removes a path and then creates it does not depend on whether it existed. */
    if (type == FILE_MISSING && (flags & ACCESS_REMOVE) && !(flags & ACCESS_READ))
        return retained_flags | ACCESS_STAT | ACCESS_INCIDENTAL;
    if (type == FILE_MISSING)
        return flags & (ACCESS_MUST_EXIST | ACCESS_REMOVE) ? retained_flags | ACCESS_STAT : flags;
    if (flags & (type == FILE_DIRECTORY ? ACCESS_UNLINK : ACCESS_RMDIR))
        return retained_flags | ACCESS_STAT;
    if (flags & ACCESS_EXCLUSIVE)
        return (flags & ACCESS_INCIDENTAL) | ACCESS_EXCLUSIVE;
    if (type == FILE_DIRECTORY && !(flags & (ACCESS_REMOVE | ACCESS_RENAME_TARGET)))
        return retained_flags | ACCESS_STAT;
    /* Writing to a pipe or a device leaves it as it is. */
    return type == FILE_SPECIAL && !(flags & (ACCESS_REMOVE | ACCESS_RENAME_TARGET)) ? ACCESS_STAT : flags;
}

void access_record_add_access(AccessRecord *record, unsigned flags)
{
    if (!record->flags)
        record->first_flags = flags;
    if (!access_record_is_written(record) && !(flags & ACCESS_INCIDENTAL))
        record->probe_flags |= flags & ACCESS_WRITES ? flags & (ACCESS_EXCLUSIVE | ACCESS_REMOVE) : flags;
    if (access_record_has_initial_contents(record))
        record->initial_flags |= flags & ACCESS_INCIDENTAL ? flags & ~(unsigned)ACCESS_STAT : flags;
    record->flags |= flags;
}

bool access_record_matches_initial_file(const AccessRecord *record, const PathState *state)
{
    const PathState *initial = &record->initial;
    return state->stat_hash == initial->stat_hash ||
           (path_class_is_software(record->path_class) && state->type == FILE_REGULAR &&
            state->inode == initial->inode && state->size == initial->size &&
            state->mtime_ns == initial->mtime_ns);
}
