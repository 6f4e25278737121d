#include "tests/integration/filtering/reader_fixture.h"

#include "support/files.h"

const char *reader_start_server(const TestProject *project)
{
    start_shell(project, "exec python3 '%s' 127.0.0.1 port",
                get_source_path("tests/integration/filtering/serve_site.py"));
    WAIT_UNTIL(project_has_file(project, "port"));
    return test_format_string("http://127.0.0.1:%s", read_project_file(project, "port"));
}

void reader_write_topics(const TestProject *project, const char *directory, int count)
{
    static const char *const topics[][13] = {
        {"sailing", "mast", "keel", "harbour", "wind", "regatta", "hull", "anchor", "tide", "rudder", "crew",
         "knot", "buoy"},
        {"baking", "flour", "yeast", "oven", "dough", "crust", "butter", "loaf", "sugar", "pastry", "rye",
         "crumb", "icing"},
        {"chess", "bishop", "gambit", "pawn", "rook", "castle", "endgame", "knight", "queen", "blunder",
         "fork", "draw", "tempo"},
    };
    static const char *const common[] = {"year",   "people", "good",  "week",
                                         "report", "town",   "first", "story"};
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    for (size_t topic = 0; topic < G_N_ELEMENTS(topics); topic++) {
        for (int i = 0; i < count; i++) {
            g_autoptr(GString) text = g_string_new(NULL);
            g_string_printf(text, "%s %d\n", topics[topic][0], i);
            for (int word = 0; word < 12; word++)
                g_string_append_printf(text, "%s %s ", topics[topic][g_rand_int_range(random, 1, 13)],
                                       common[g_rand_int_range(random, 0, 8)]);
            write_project_file(project, test_format_string("%s/%s/%03d.txt", directory, topics[topic][0], i),
                               text->str);
        }
    }
}

void reader_write_page(const TestProject *project, const char *name, const char *title, const char *body)
{
    write_project_file(project, test_format_string("site/%s", name),
                       test_format_string("<!doctype html><title>%s</title>%s", title, body));
}

const char *reader_run_workflow(const TestProject *project, const char *options)
{
    run_shell_checked(project, "cp '%s' . && HOME=$PWD xpflow run digest.yaml %s",
                      get_source_path("workflows/digest.yaml"), options);
    return read_project_file(project, "results/digest/digest/digest.html");
}

const CommandResult *reader_run_task_unchecked(const TestProject *project, const char *settings)
{
    return run_shell(project, "xpflow-task digest reader=readers/me inbox=Downloads %s -o out", settings);
}

const char *reader_run_task(const TestProject *project, const char *settings)
{
    const CommandResult *result = reader_run_task_unchecked(project, settings);
    CHECK_THAT(result->status == 0, "the digest failed: %s", result->err);
    return read_project_file(project, "out/digest.html");
}

static GMatchInfo *match_items(const char *page)
{
    g_autoptr(GRegex) item = g_regex_new("<article id=\"(\\w+)\".*\n<h2>(?:<a [^>]*>)?([^<]*)", 0, 0, NULL);
    GMatchInfo *match = NULL;
    g_regex_match(item, page, 0, &match);
    return match;
}

const char *reader_list_titles(const char *page)
{
    g_autoptr(GPtrArray) titles = g_ptr_array_new_with_free_func(g_free);
    for (g_autoptr(GMatchInfo) match = match_items(page); g_match_info_matches(match);
         g_match_info_next(match, NULL))
        g_ptr_array_add(titles, g_match_info_expand_references(match, "\\2;", NULL));
    g_ptr_array_sort(titles, compare_strings);
    g_ptr_array_add(titles, NULL);
    return register_cleanup(g_strjoinv("", (char **)titles->pdata), g_free);
}

int reader_count_occurrences(const char *text, const char *substring)
{
    int count = 0;
    for (const char *found = text; (found = strstr(found, substring)); found++)
        count++;
    return count;
}

const char *reader_format_ratings(const char *page, const char *liked_prefix)
{
    GString *rows = g_string_new("item,rating\n");
    for (g_autoptr(GMatchInfo) match = match_items(page); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *id = g_match_info_fetch(match, 1), *title = g_match_info_fetch(match, 2);
        g_string_append_printf(rows, "%s,%d\n", id, g_str_has_prefix(title, liked_prefix) ? 5 : 1);
    }
    return register_cleanup(g_string_free(rows, FALSE), g_free);
}
