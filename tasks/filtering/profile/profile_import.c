#include "tasks/filtering/profile/profile_import.h"

#include "tasks/filtering/documents/html.h"
#include "tasks/filtering/documents/local.h"
#include "tasks/filtering/documents/sources.h"
#include "tasks/filtering/documents/url.h"
#include "tasks/filtering/profile/agent_export.h"
#include "tasks/io/table.h"
#include "tasks/io/text_source.h"

#include <string.h>

enum { MAX_PAGES_PER_FILE = 200 };

typedef struct {
    const Crawler *crawler;
    GHashTable *seen; /* the history's examples, and those of this run */
    FetchResult *fetch_result;
} ProfileImport;

/* A URL from a bookmark or history file, with its total visit count. */
typedef struct {
    Document *link;
    double visits;
} VisitedLink;

static int compare_visits_descending(const void *a, const void *b)
{
    double left = ((const VisitedLink *)a)->visits, right = ((const VisitedLink *)b)->visits;
    return (left < right) - (left > right);
}

/* Returns one VisitedLink per distinct URL in `links`, which are Documents with only a title and a URL. */
static GArray *count_link_visits(const GPtrArray *links, const double *visits)
{
    GArray *visited_links = g_array_new(FALSE, FALSE, sizeof(VisitedLink));
    g_autoptr(GHashTable) indexes_by_url = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < links->len; i++) {
        char *url = url_normalize(((const Document *)links->pdata[i])->url);
        if (!url)
            continue;
        guint index_plus_one = GPOINTER_TO_UINT(g_hash_table_lookup(indexes_by_url, url));
        if (!index_plus_one)
            index_plus_one = g_array_append_vals(visited_links, &(VisitedLink){links->pdata[i], 0}, 1)->len;
        g_hash_table_insert(indexes_by_url, url, GUINT_TO_POINTER(index_plus_one));
        g_array_index(visited_links, VisitedLink, index_plus_one - 1).visits += visits ? visits[i] : 1;
    }
    g_array_sort(visited_links, compare_visits_descending);
    return visited_links;
}

/* If a page is not fetched, or the fetch fails, only its title is used. */
static void import_links(const ProfileImport *import, const char *path, const GPtrArray *links,
                         const double *visits, bool should_fetch)
{
    g_autoptr(GArray) visited_links = count_link_visits(links, visits);
    g_autoptr(GPtrArray) sources = g_ptr_array_new_with_free_func((GDestroyNotify)source_free);
    g_auto(FetchResult) titles = fetch_result_new();
    for (guint i = 0; i < MIN(visited_links->len, MAX_PAGES_PER_FILE); i++) {
        const Document *link = g_array_index(visited_links, VisitedLink, i).link;
        g_autoptr(Document) title = document_new(link->title, "");
        title->url = url_normalize(link->url);
        if (g_hash_table_contains(import->seen, title->url))
            continue;
        if (should_fetch) {
            Source *source = source_new(link->url);
            source->depth = 0;
            g_ptr_array_add(sources, source);
        }
        if (*title->title)
            g_ptr_array_add(titles.documents, g_steal_pointer(&title));
    }
    if (visited_links->len > MAX_PAGES_PER_FILE && titles.documents->len + sources->len > 0)
        fetch_result_add_error(&titles, "%s: of its %u pages, only the %d most visited or first are used",
                               path, visited_links->len, MAX_PAGES_PER_FILE);
    crawler_fetch_sources(import->crawler, sources, import->seen, import->fetch_result);
    fetch_result_merge_unseen(import->fetch_result, &titles, import->seen);
}

static void add_link(GPtrArray *links, const char *url, const char *title)
{
    Document *link = document_new(title, "");
    link->url = g_strdup(url);
    g_ptr_array_add(links, link);
}

static int find_first_column(const Table *table, const char *const *names)
{
    int column = -1;
    for (const char *const *name = names; *name && column < 0; name++)
        column = table_find_column(table, *name);
    return column;
}

/* The pages of a history file with titles are not fetched: a repeated request could sign out, unsubscribe or
 * purchase. */
static bool import_history(const ProfileImport *import, const char *path, GPtrArray *links, GError **err)
{
    g_autoptr(Table) table = table_open(path, err);
    int url_column = table ? table_require_column(table, "url", err) : -1;
    if (url_column < 0)
        return false;
    int title_column = table_find_column(table, "title"),
        count_column =
            find_first_column(table, CHOICES("visits", "visit_count", "visitcount", "visit count"));
    g_autoptr(GArray) visits = g_array_new(FALSE, FALSE, sizeof(double));
    while (table_next(table, err)) {
        double visit_count = 1;
        if (count_column >= 0 && !table_is_missing(table, (size_t)count_column) &&
            !table_parse_number(table, (size_t)count_column, &visit_count, err))
            return false;
        add_link(links, table_get_field(table, (size_t)url_column, NULL),
                 title_column < 0 ? "" : table_get_field(table, (size_t)title_column, NULL));
        g_array_append_val(visits, visit_count);
    }
    if (*err)
        return false;
    import_links(import, path, links, (double *)visits->data, title_column < 0);
    return true;
}

static bool import_agents(const ProfileImport *import, const char *path, const char *text, json_t *agents,
                          GError **err)
{
    json_auto_t *examples = json_array();
    if (!agent_export_read(path, text, examples, err))
        return false;
    for (size_t i = 0; i < json_array_size(examples); i++)
        if (g_hash_table_add(import->seen,
                             g_strdup(get_string_field(json_array_get(examples, i), "checksum"))))
            json_array_append(agents, json_array_get(examples, i));
    return true;
}

static bool import_file(const ProfileImport *import, const char *path, json_t *agents, GError **err)
{
    g_autoptr(GError) read_error = NULL;
    g_autofree char *text = text_source_read_all(path, MAX_LOCAL_FILE_BYTES, &read_error),
                    *name = g_ascii_strdown(path, -1);
    if (!text || g_str_has_prefix(text, "%PDF")) {
        fetch_result_add_error(import->fetch_result, "%s",
                               text ? "a PDF in the profile cannot be read; save it as text"
                                    : read_error->message);
        return true;
    }
    if (g_str_has_suffix(name, ".json"))
        return import_agents(import, path, text, agents, err);
    bool is_bookmark_file = strcasestr(text, "<!DOCTYPE NETSCAPE-Bookmark-file");
    g_autoptr(GPtrArray) links = is_bookmark_file
                                     ? html_read_anchors(text, err)
                                     : g_ptr_array_new_with_free_func((GDestroyNotify)document_free);
    if (!links)
        return fail_with_context(err, "in %s", path);
    if (g_str_has_suffix(name, ".csv") || g_str_has_suffix(name, ".tsv"))
        return import_history(import, path, links, err);
    g_auto(GStrv) urls = sources_parse_url_list(text);
    for (char **url = urls; url && *url; url++)
        add_link(links, *url, "");
    g_auto(FetchResult) documents = fetch_result_new();
    if (is_bookmark_file || urls)
        import_links(import, path, links, NULL, true);
    else
        local_read_text(path, text, &documents);
    /* An example is identified by its checksum only, so that an edited file is imported again. */
    for (guint i = 0; i < documents.documents->len; i++)
        g_clear_pointer(&((Document *)documents.documents->pdata[i])->url, g_free);
    fetch_result_merge_unseen(import->fetch_result, &documents, import->seen);
    return true;
}

bool profile_import_directory(const char *directory, const History *history, const Crawler *crawler,
                              FetchResult *fetch_result, json_t *agents, GError **err)
{
    g_autoptr(GHashTable) seen = seen_set_copy(history->examples);
    g_autoptr(GPtrArray) paths = local_list_files(directory, fetch_result);
    for (guint i = 0; i < paths->len; i++)
        if (!import_file(&(ProfileImport){crawler, seen, fetch_result}, paths->pdata[i], agents, err))
            return false;
    return true;
}
