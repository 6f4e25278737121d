#include "executor/cas/permissions.h"

#include <glib.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#define NO_GROUP ((gid_t)-1)

#define ACCESS_ACL "system.posix_acl_access"
#define DEFAULT_ACL "system.posix_acl_default"

enum { MAX_ACL_ENTRIES = 512 };

typedef struct {
    struct posix_acl_xattr_header header;
    struct posix_acl_xattr_entry entries[MAX_ACL_ENTRIES];
} Acl;

/* What it takes to reach the contents: search permission on a directory, read permission on a file. */
static mode_t get_required_bit(const struct stat *status)
{
    return S_ISDIR(status->st_mode) ? S_IXOTH : S_IROTH;
}

static mode_t get_mode_mask(const struct stat *status, gid_t copy_group)
{
    mode_t required = get_required_bit(status);
    if (!(status->st_mode & (required << 3)))
        return MASK_OWNER_ONLY;
    if (status->st_mode & required)
        return MASK_PUBLIC;
    return status->st_gid == copy_group ? MASK_GROUP_ONLY : MASK_OWNER_ONLY;
}

/* With an ACL, the group bits of the mode are only an upper limit, and an entry may exclude anyone. */
static mode_t get_acl_mask(const char *path, const struct stat *status, gid_t copy_group)
{
    Acl acl;
    ssize_t size = getxattr(path, ACCESS_ACL, &acl, sizeof acl);
    size_t count = size > 0 ? ((size_t)size - sizeof acl.header) / sizeof *acl.entries : 0;
    mode_t mask = MASK_PUBLIC;
    for (size_t i = 0; i < count; i++) {
        unsigned tag = GUINT16_FROM_LE(acl.entries[i].e_tag);
        if (GUINT16_FROM_LE(acl.entries[i].e_perm) & get_required_bit(status))
            continue;
        if (tag == ACL_USER || tag == ACL_GROUP_OBJ || tag == ACL_GROUP)
            mask |= tag == ACL_GROUP && status->st_gid == copy_group ? MASK_GROUP_ONLY : MASK_OWNER_ONLY;
    }
    return mask;
}

mode_t permissions_get_own_mask(const char *path, const struct stat *status, gid_t copy_group)
{
    return get_mode_mask(status, copy_group) | (path ? get_acl_mask(path, status, copy_group) : MASK_PUBLIC);
}

static bool have_equal_acls(const char *left, const char *right, const char *attribute)
{
    Acl left_acl, right_acl;
    ssize_t size = getxattr(left, attribute, &left_acl, sizeof left_acl);
    return size == getxattr(right, attribute, &right_acl, sizeof right_acl) &&
           (size <= 0 || memcmp(&left_acl, &right_acl, (size_t)size) == 0);
}

bool permissions_have_equal_default_acls(const char *left, const char *right)
{
    return have_equal_acls(left, right, DEFAULT_ACL);
}

/* In a project that is shared through a default ACL, all directories inherit it, so `other` guards a copy as
 * the directory at `path` guards its source. */
static bool has_equal_access(const char *path, const struct stat *status, const char *other)
{
    struct stat other_status;
    return other && S_ISDIR(status->st_mode) && (status->st_mode & S_IXGRP) &&
           stat(other, &other_status) == 0 && status->st_mode == other_status.st_mode &&
           getxattr(path, ACCESS_ACL, NULL, 0) > 0 && have_equal_acls(path, other, ACCESS_ACL);
}

/* The real path of `path`, or of the nearest directory above it that exists. Free it with free(). */
static char *resolve_existing_prefix(const char *path)
{
    char *real_path = realpath(path, NULL);
    g_autofree char *parent = real_path ? NULL : g_path_get_dirname(path);
    return real_path || g_str_equal(parent, path) ? real_path : resolve_existing_prefix(parent);
}

gid_t permissions_get_creation_group(const char *directory)
{
    struct stat status;
    if (stat(directory, &status) == 0)
        return status.st_mode & S_ISGID ? status.st_gid : getegid();
    g_autofree char *parent = g_path_get_dirname(directory);
    return g_str_equal(parent, directory) ? getegid() : permissions_get_creation_group(parent);
}

static bool is_ancestor_or_self(const char *ancestor, const char *path)
{
    size_t length = strlen(ancestor);
    return path && strncmp(ancestor, path, length) == 0 && (path[length] == '/' || !path[length]);
}

mode_t permissions_get_copy_mask(const char *source, const char *directory)
{
    g_autofree char *path = realpath(source, NULL);
    g_autofree char *destination = directory ? resolve_existing_prefix(directory) : NULL;
    gid_t group = destination ? permissions_get_creation_group(destination) : NO_GROUP;
    mode_t mask = path ? MASK_PUBLIC : MASK_OWNER_ONLY;
    while (mask != MASK_OWNER_ONLY && *path && !is_ancestor_or_self(path, destination)) {
        struct stat status;
        if (stat(path, &status) != 0)
            return MASK_OWNER_ONLY;
        mode_t own_mask = permissions_get_own_mask(path, &status, group);
        if (own_mask != MASK_PUBLIC && !has_equal_access(path, &status, destination))
            mask |= own_mask;
        *strrchr(path, '/') = '\0';
    }
    return mask;
}

bool permissions_apply_mask(const char *path, mode_t mask)
{
    struct stat status;
    if (mask == MASK_PUBLIC)
        return true;
    return lstat(path, &status) == 0 && (S_ISLNK(status.st_mode) || !(status.st_mode & mask) ||
                                         chmod(path, status.st_mode & ALLPERMS & ~mask) == 0);
}
