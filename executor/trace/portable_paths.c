#include "executor/trace/portable_paths.h"

#include "executor/trace/path_classifier.h"
#include "executor/trace/paths.h"

#define HOME_ANCHOR "//HOME"
#define PROGRAM_ANCHOR "//PATH/"

typedef struct {
    char *prefix, *anchor;
} Anchor;

static void clear_anchor(gpointer data)
{
    g_free(((Anchor *)data)->prefix);
    g_free(((Anchor *)data)->anchor);
}

static GArray *create_anchor_array(void)
{
    GArray *anchors = g_array_new(FALSE, FALSE, sizeof(Anchor));
    g_array_set_clear_func(anchors, clear_anchor);
    return anchors;
}

static void add_anchor(GArray *anchors, const char *prefix, const char *anchor)
{
    if (prefix)
        g_array_append_vals(anchors, &(Anchor){g_strdup(prefix), g_strdup(anchor)}, 1);
}

char *get_home_directory(void)
{
    const char *home = g_getenv("HOME");
    g_autofree char *path = home && home[0] == '/' ? g_canonicalize_filename(home, "/") : NULL;
    return path && path[strspn(path, "/")] ? g_steal_pointer(&path) : NULL;
}

/* Traced paths are free of symlinks, while symlink targets and environment variables need not be. */
static void add_home_anchors(GArray *anchors)
{
    g_autofree char *home = get_home_directory();
    char real_home[PATH_MAX];
    add_anchor(anchors, home, HOME_ANCHOR);
    if (home && realpath(home, real_home) && real_home[1] && !g_str_equal(real_home, home))
        add_anchor(anchors, real_home, HOME_ANCHOR);
}

/* The environment outside the project whose bin/ is `directory`, or NULL. */
static char *find_environment(const char *directory)
{
    if (!directory || directory[0] != '/' || !g_str_has_suffix(directory, "/bin"))
        return NULL;
    g_autoptr(PathClassifier) classifier = path_classifier_new("/");
    probe_path_class(classifier, directory);
    const char *prefix = path_classifier_get_environment(classifier, directory);
    return prefix && strlen(prefix) + strlen("/bin") == strlen(directory) ? g_strdup(prefix) : NULL;
}

static char *apply_anchors(const GArray *anchors, const char *path)
{
    for (guint i = 0; i < anchors->len; i++) {
        const Anchor *anchor = &g_array_index(anchors, Anchor, i);
        if (is_path_within(path, anchor->prefix))
            return g_strconcat(anchor->anchor, path + strlen(anchor->prefix), NULL);
    }
    return g_strdup(path);
}

char *convert_text_to_portable(char tag, const char *text)
{
    g_autofree char *environment = tag == DEPENDENCY_PORTABLE_PROGRAM ? find_environment(text) : NULL;
    if (environment)
        return g_strdup(PROGRAM_ANCHOR);
    g_autoptr(GArray) anchors = create_anchor_array();
    add_home_anchors(anchors);
    g_auto(GStrv) paths = g_strsplit(text, ":", -1);
    for (char **path = paths; *path; path++) {
        g_autofree char *original = *path;
        *path = apply_anchors(anchors, original);
    }
    return g_strjoinv(":", paths);
}

static bool has_literal_prefix(GBytes *set, const char *prefix)
{
    Entry entry;
    for (EntryReader reader = entry_reader_open(set); entry_reader_next(&reader, &entry);)
        if (entry.tag == DEPENDENCY_LITERAL_PREFIX && g_str_equal(entry.path, prefix))
            return true;
    return false;
}

/* Environments come first, since they may be under $HOME. */
static GArray *find_anchors(const char *root, GBytes *set)
{
    GArray *anchors = create_anchor_array();
    Entry entry;
    for (EntryReader reader = entry_reader_open(set); entry_reader_next(&reader, &entry);) {
        if (g_ascii_tolower(entry.tag) != DEPENDENCY_PROGRAM || entry.content.kind == CONTENT_MISSING)
            continue;
        g_autofree char *directory = get_dependency_text(root, DEPENDENCY_PROGRAM, entry.path);
        g_autofree char *environment = find_environment(directory);
        g_autofree char *anchor = g_strconcat(PROGRAM_ANCHOR, entry.path, NULL);
        if (environment && !has_literal_prefix(set, environment))
            add_anchor(anchors, environment, anchor);
    }
    g_autofree char *home = get_home_directory();
    if (home && !has_literal_prefix(set, home))
        add_home_anchors(anchors);
    return anchors;
}

static void convert_value_to_portable(const char *root, GBytes *set, const GArray *anchors, Entry *entry)
{
    if (entry->content.kind == CONTENT_MISSING ||
        (entry->tag != DEPENDENCY_PROGRAM && entry->tag != DEPENDENCY_VARIABLE &&
         entry->tag != DEPENDENCY_SYMLINK))
        return;
    g_autofree char *text = get_dependency_text(root, entry->tag, entry->path);
    if (!text || !strchr(text, '/'))
        return;
    g_autofree char *anchored = apply_anchors(anchors, text);
    g_autofree char *environment = entry->tag == DEPENDENCY_PROGRAM ? find_environment(text) : NULL;
    bool is_anchored = !g_str_equal(anchored, text) || entry->tag == DEPENDENCY_VARIABLE;
    FileDigest current = digest_dependency_text(text);
    if (!is_anchored || !file_digest_equal(&current, &entry->content) ||
        (environment && has_literal_prefix(set, environment)))
        return;
    entry->tag = g_ascii_toupper(entry->tag);
    g_autofree char *portable = convert_text_to_portable(entry->tag, text);
    entry->content = digest_dependency_text(portable);
}

/* //HOME follows the symlinks on the way to $HOME, so they are no dependencies. */
static bool is_symlink_above_anchor(const GArray *anchors, const Entry *entry)
{
    for (guint i = 0; entry->tag == DEPENDENCY_SYMLINK && i < anchors->len; i++)
        if (is_path_within(g_array_index(anchors, Anchor, i).prefix, entry->path))
            return true;
    return false;
}

GBytes *convert_dependencies_to_portable(const char *root, GBytes *set)
{
    if (!set)
        return NULL;
    g_autoptr(GArray) anchors = find_anchors(root, set);
    GByteArray *portable = g_byte_array_sized_new((guint)g_bytes_get_size(set));
    Entry entry;
    for (EntryReader reader = entry_reader_open(set); entry_reader_next(&reader, &entry);) {
        if (is_symlink_above_anchor(anchors, &entry))
            continue;
        convert_value_to_portable(root, set, anchors, &entry);
        g_autofree char *path = entry.tag == DEPENDENCY_LITERAL_PREFIX ? g_strdup(entry.path)
                                                                       : apply_anchors(anchors, entry.path);
        entry.path = path;
        entries_append(portable, &entry);
    }
    return g_byte_array_free_to_bytes(portable);
}

/* The local directory for `anchor`. If there is none, returns a path under /dev/null, which cannot exist. */
static char *resolve_anchor(const char *root, const char *anchor)
{
    if (g_str_equal(anchor, HOME_ANCHOR)) {
        const char *value = g_getenv("HOME");
        g_autofree char *home =
            value && *value && *value != '/' ? g_build_filename(root, value, NULL) : get_home_directory();
        char real_home[PATH_MAX];
        return g_strdup(!home ? "/dev/null/HOME" : realpath(home, real_home) ? real_home : home);
    }
    const char *program = strrchr(anchor, '/') + 1;
    g_autofree char *directory = get_dependency_text(root, DEPENDENCY_PROGRAM, program);
    return directory ? g_path_get_dirname(directory) : g_strconcat("/dev/null/", program, NULL);
}

static size_t get_anchor_length(const char *path)
{
    if (g_str_has_prefix(path, PROGRAM_ANCHOR))
        return strlen(PROGRAM_ANCHOR) + strcspn(path + strlen(PROGRAM_ANCHOR), "/");
    return is_path_within(path, HOME_ANCHOR) ? strlen(HOME_ANCHOR) : 0;
}

GBytes *expand_dependencies(const char *root, GBytes *set)
{
    if (!set)
        return NULL;
    g_autoptr(GHashTable) directories = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    GByteArray *expanded = g_byte_array_sized_new((guint)g_bytes_get_size(set));
    Entry entry;
    for (EntryReader reader = entry_reader_open(set); entry_reader_next(&reader, &entry);) {
        size_t length = get_anchor_length(entry.path);
        g_autofree char *anchor = length ? g_strndup(entry.path, length) : NULL;
        if (anchor && !g_hash_table_contains(directories, anchor))
            g_hash_table_insert(directories, g_strdup(anchor), resolve_anchor(root, anchor));
        g_autofree char *path =
            anchor ? g_build_filename(g_hash_table_lookup(directories, anchor), entry.path + length, NULL)
                   : NULL;
        entry.path = path ? path : entry.path;
        entries_append(expanded, &entry);
    }
    return g_byte_array_free_to_bytes(expanded);
}
