#include "executor/packages/package_list.h"

#include <string.h>

PackageList package_list_parse(const char *text)
{
    GArray *items = g_array_new(FALSE, FALSE, sizeof(InstalledPackage));
    char *strings = g_utf8_make_valid(text ? text : "", -1);
    for (char *rest = strings; rest;) {
        char *line = strsep(&rest, "\n");
        InstalledPackage package = {.kind = strsep(&line, "\t")};
        package.name = strsep(&line, "\t");
        package.version = strsep(&line, "\t");
        if (package.version)
            g_array_append_val(items, package);
    }
    size_t count = items->len;
    return (PackageList){(InstalledPackage *)g_array_free(items, FALSE), count, strings};
}

void package_list_clear(PackageList *list)
{
    g_free(list->items);
    g_free(list->strings);
}

const char *package_list_find_version(const PackageList *list, const InstalledPackage *package)
{
    const char *version = NULL;
    for (size_t i = 0; i < list->count; i++) {
        const InstalledPackage *item = &list->items[i];
        if (g_str_equal(item->name, package->name) && g_str_equal(item->kind, package->kind) &&
            (!version || g_str_equal(item->version, package->version)))
            version = item->version;
    }
    return version;
}

/* The packages of languages come first, as they matter most to a result. */
static int compare_packages(gconstpointer left, gconstpointer right)
{
    const InstalledPackage *a = *(const InstalledPackage *const *)left,
                           *b = *(const InstalledPackage *const *)right;
    int order = g_str_equal(a->kind, "debian") - g_str_equal(b->kind, "debian");
    order = order ? order : -strcmp(a->kind, b->kind);
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : strcmp(a->version, b->version);
}

char *package_list_format(GPtrArray *packages)
{
    if (packages->len == 0)
        return NULL;
    g_ptr_array_sort(packages, compare_packages);
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < packages->len; i++) {
        const InstalledPackage *package = packages->pdata[i];
        if (i == 0 || compare_packages(&packages->pdata[i - 1], &packages->pdata[i]) != 0)
            g_string_append_printf(text, "%s\t%s\t%s\n", package->kind, package->name, package->version);
    }
    return g_string_free(text, FALSE);
}
