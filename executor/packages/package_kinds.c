#include "executor/packages/package_kinds.h"

#include "support/files.h"

#include <string.h>

static char *read_text(const char *directory, const char *entry, const char *file)
{
    g_autofree char *path = g_build_filename(directory, entry, file, NULL);
    g_autoptr(GBytes) bytes = files_read_with_limit(path, 256 << 20, NULL);
    return bytes ? g_strdup(g_bytes_get_data(bytes, NULL)) : NULL;
}

/* Returns the value of the first line of `text` that starts with `field`, such as "Version:"; or NULL. */
static char *find_field(const char *text, const char *field)
{
    for (const char *line = text; line; line = strchr(line, '\n'), line += line != NULL)
        if (g_str_has_prefix(line, field))
            return g_strstrip(g_strndup(line + strlen(field), strcspn(line + strlen(field), "\n")));
    return NULL;
}

static bool add_described_package(OwnerTableBuilder *builder, const char *description, const char *name_field)
{
    g_autofree char *name = find_field(description, name_field);
    g_autofree char *version = find_field(description, "Version:");
    if (name && version)
        owner_table_add_package(builder, name, version);
    return name && version;
}

static const InstalledPackage *find_exact_path(OwnerTable *table, const char *path)
{
    return owner_table_find_package(table, path, strlen(path));
}

static bool is_site_directory(const char *directory)
{
    return g_str_has_suffix(directory, "/site-packages") || g_str_has_suffix(directory, "/dist-packages");
}

/* RECORD is a CSV file whose first column is the path. */
static void add_record_files(OwnerTableBuilder *builder, char *record)
{
    while (record) {
        const char *line = strsep(&record, "\n");
        bool is_quoted = *line == '"';
        owner_table_add_file(builder, line + is_quoted, strcspn(line + is_quoted, is_quoted ? "\"" : ",\r"));
    }
}

static void add_top_level_modules(OwnerTableBuilder *builder, char *names)
{
    while (names) {
        char *name = g_strstrip(strsep(&names, "\n"));
        g_autofree char *file = g_strconcat(name, ".py", NULL);
        owner_table_add_file(builder, name, strlen(name));
        owner_table_add_file(builder, file, strlen(file));
    }
}

static void load_python_packages(OwnerTableBuilder *builder, const char *root)
{
    g_autoptr(GPtrArray) entries = files_list_directory(root);
    for (guint i = 0; entries && i < entries->len; i++) {
        const char *entry = entries->pdata[i];
        g_autofree char *metadata = g_str_has_suffix(entry, ".dist-info") ? read_text(root, entry, "METADATA")
                                    : g_str_has_suffix(entry, ".egg-info")
                                        ? read_text(root, entry, "PKG-INFO")
                                        : NULL;
        if (!add_described_package(builder, metadata, "Name:"))
            continue;
        g_autofree char *record = read_text(root, entry, "RECORD");
        g_autofree char *top_level = record ? NULL : read_text(root, entry, "top_level.txt");
        owner_table_add_file(builder, entry, strlen(entry));
        add_record_files(builder, record);
        add_top_level_modules(builder, top_level);
    }
}

static const InstalledPackage *find_python_package(OwnerTable *table, const char *path)
{
    const InstalledPackage *package = find_exact_path(table, path);
    return package ? package : owner_table_find_package(table, path, strcspn(path, "/"));
}

/* The root is the directory of one package, which is named after it. */
static void load_r_package(OwnerTableBuilder *builder, const char *root)
{
    g_autofree char *description = read_text(root, "DESCRIPTION", NULL);
    g_autofree char *name = find_field(description, "Package:");
    if (g_strcmp0(name, strrchr(root, '/') + 1) == 0 &&
        add_described_package(builder, description, "Package:"))
        owner_table_add_file(builder, "", 0);
}

static const InstalledPackage *find_r_package(OwnerTable *table, const char *path G_GNUC_UNUSED)
{
    return owner_table_find_package(table, "", 0);
}

/* Only the array "files" is scanned, since parsing the whole records of a large environment takes seconds. */
static void add_conda_files(OwnerTableBuilder *builder, const char *record)
{
    const char *key = record ? strstr(record, "\"files\":") : NULL, *c = key ? strchr(key, '[') : NULL;
    while (c && *(c += strcspn(c, "\"]")) == '"') {
        const char *end = strchr(++c, '"');
        if (end)
            owner_table_add_file(builder, c, (size_t)(end - c));
        c = end ? end + 1 : NULL;
    }
}

/* Each record is conda-meta/NAME-VERSION-BUILD.json. */
static void load_conda_packages(OwnerTableBuilder *builder, const char *root)
{
    g_autofree char *directory = g_build_filename(root, "conda-meta", NULL);
    g_autoptr(GPtrArray) entries = files_list_directory(directory);
    for (guint i = 0; entries && i < entries->len; i++) {
        char *entry = entries->pdata[i], *build = strrchr(entry, '-');
        char *version = build ? memrchr(entry, '-', (size_t)(build - entry)) : NULL;
        if (!version || !g_str_has_suffix(entry, ".json"))
            continue;
        g_autofree char *record = read_text(directory, entry, NULL);
        *version = *build = '\0';
        owner_table_add_package(builder, entry, version + 1);
        add_conda_files(builder, record);
    }
}

/* dpkg lists /lib/x or /usr/lib/x, and on most systems they are one file. */
static const char *strip_usr(const char *path)
{
    return g_str_has_prefix(path, "usr/") ? path + strlen("usr/") : path;
}

static void add_debian_files(OwnerTableBuilder *builder, char *list)
{
    while (list) {
        const char *line = strsep(&list, "\n"), *path = strip_usr(line + (*line == '/'));
        if (!g_str_has_prefix(path, "share/doc/") && !g_str_has_prefix(path, "share/man/"))
            owner_table_add_file(builder, path, strlen(path));
    }
}

static void load_debian_packages(OwnerTableBuilder *builder, const char *root)
{
    g_autofree char *status = read_text(root, "var/lib/dpkg", "status");
    g_auto(GStrv) stanzas = g_strsplit(status ? status : "", "\n\n", -1);
    for (char **stanza = stanzas; *stanza; stanza++) {
        if (!add_described_package(builder, *stanza, "Package:"))
            continue;
        g_autofree char *name = find_field(*stanza, "Package:");
        g_autofree char *architecture = find_field(*stanza, "Architecture:");
        g_autofree char *qualified_file =
            g_strdup_printf("%s:%s.list", name, architecture ? architecture : "");
        g_autofree char *file = g_strconcat(name, ".list", NULL);
        g_autofree char *list = read_text(root, "var/lib/dpkg/info", qualified_file);
        list = list ? list : read_text(root, "var/lib/dpkg/info", file);
        add_debian_files(builder, list);
    }
}

static const InstalledPackage *find_debian_package(OwnerTable *table, const char *path)
{
    return find_exact_path(table, strip_usr(path));
}

static bool is_file_system_root(const char *directory)
{
    return !*directory;
}

const PackageKind *const package_kinds[] = {
    &(const PackageKind){"python", ".", is_site_directory, load_python_packages, find_python_package},
    &(const PackageKind){"r", "DESCRIPTION", NULL, load_r_package, find_r_package},
    &(const PackageKind){"conda", "conda-meta", NULL, load_conda_packages, find_exact_path},
    &(const PackageKind){"debian", "var/lib/dpkg/status", is_file_system_root, load_debian_packages,
                         find_debian_package},
    NULL,
};
