/* package_list.h: installed packages, and the text in which a set of them is stored and sent: sorted lines of
 * KIND, NAME and VERSION, separated by tabs. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    const char *kind; /* "python", "r", "conda" or "debian" */
    const char *name, *version;
} InstalledPackage;

typedef struct {
    InstalledPackage *items;
    size_t count;
    char *strings;
} PackageList;

/* `text` may be NULL. Malformed lines are skipped. */
PackageList package_list_parse(const char *text);
void package_list_clear(PackageList *list);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PackageList, package_list_clear)

/* The version of the package with the kind and name of `package`, or NULL. If the list has several, that of
 * `package` is preferred. */
const char *package_list_find_version(const PackageList *list, const InstalledPackage *package);
/* Returns the text of `packages`, an array of InstalledPackage pointers, without duplicates; NULL if it is
 * empty. */
char *package_list_format(GPtrArray *packages);
