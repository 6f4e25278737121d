/* permissions.h: who may read a file, as the umask that keeps a copy of it from being read by anyone else. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

/* Each includes the one before, so `|` gives the stricter of two. These values are stored. */
enum { MASK_PUBLIC = 0, MASK_GROUP_ONLY = 0007, MASK_OWNER_ONLY = 0077 };

/* The mask for a copy of `source` that this process creates in `directory`, which need not exist yet. It
 * follows links, and counts ACLs and the directories above `source`, except those that are above `directory`
 * too. With a NULL `directory`, as for a copy on another machine, every directory counts and no group is
 * trusted. A source that cannot be examined gives MASK_OWNER_ONLY. */
mode_t permissions_get_copy_mask(const char *source, const char *directory);

/* The mask of one file or directory alone, for a copy that belongs to `copy_group`. With a NULL `path`, its
 * ACL is not read. */
mode_t permissions_get_own_mask(const char *path, const struct stat *status, gid_t copy_group);

/* The group that a file gets when this process creates it in `directory`, which need not exist yet. */
gid_t permissions_get_creation_group(const char *directory);

/* Whether new files in the two directories inherit the same ACL, or none. */
bool permissions_have_equal_default_acls(const char *left, const char *right);

/* Clears the bits of `mask` in the mode of `path`, unless that is a link. False with errno set. */
bool permissions_apply_mask(const char *path, mode_t mask);
