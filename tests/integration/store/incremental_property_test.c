/* Whatever has happened to a project, a run leaves what a run in a fresh copy would.
 * XPFLOW_HISTORIES sets how many random histories are tried, and XPFLOW_SEED the seed of the first. */
#include "tests/integration/store/random_project.h"

#include "support/files.h"
#include "tests/support/test_project.h"

#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum { DEFAULT_HISTORIES = 4, DEFAULT_DYNAMIC_HISTORIES = 2, STEPS = 6, CHANGES_IN_A_STEP = 3 };

typedef struct {
    unsigned steps, kills, kills_in_time, edits;
} Counters;

typedef struct {
    GRand *random;
    const char *root;
    char *directory;
    RandomProject project, earlier[STEPS + 1];
    int step;
    GString *step_log;
    GPtrArray *edits;   /* texts that were written into results, and must not be lost */
    GHashTable *cleans; /* what a clean run leaves, by the checksum of the project's state */
    gint64 run_time;    /* of the last clean run, in microseconds */
    Counters *counters;
} History;

#define CHECK_IN(history, condition, format, ...) \
    CHECK_THAT(condition, "%s" format, (history)->step_log->str, __VA_ARGS__)

static char **build_command_line(const char *arguments)
{
    g_autofree char *words = g_strconcat("xpflow ", arguments, NULL);
    char **argv = g_strsplit(words, " ", -1);
    g_free(argv[0]);
    argv[0] = g_strdup(get_build_path("bin/xpflow"));
    return argv;
}

/* Not run_shell_checked(), which holds descriptors until the test ends. */
static char *run_xpflow(const History *history, const char *directory, const char *arguments)
{
    g_auto(GStrv) argv = build_command_line(arguments);
    g_autofree char *errors = NULL;
    char *out = NULL;
    int status = 0;
    CHECK(g_spawn_sync(directory, argv, NULL, G_SPAWN_LEAVE_DESCRIPTORS_OPEN, NULL, NULL, &out, &errors,
                       &status, NULL));
    CHECK_IN(history, status == 0, "`xpflow %s` in %s failed:\n%s%s", arguments, directory, out, errors);
    return out;
}

/* In the order of their names, the paths of all files and directories; a directory's ends in a slash. */
static void list_files_recursively(const char *directory, GPtrArray *paths)
{
    g_autoptr(GPtrArray) names = files_list_directory(directory);
    for (guint i = 0; names && i < names->len; i++) {
        g_autofree char *path = g_build_filename(directory, names->pdata[i], NULL);
        bool is_directory = g_file_test(path, G_FILE_TEST_IS_DIR);
        g_ptr_array_add(paths, g_strconcat(path, is_directory ? "/" : "", NULL));
        if (is_directory)
            list_files_recursively(path, paths);
    }
}

static GPtrArray *list_paths(const char *directory, const char *inner)
{
    g_autofree char *top = g_build_filename(directory, inner, NULL);
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    list_files_recursively(top, paths);
    return paths;
}

static char *read_tree_contents(const char *directory, const char *inner)
{
    g_autoptr(GPtrArray) paths = list_paths(directory, inner);
    GString *contents = g_string_new(NULL);
    for (guint i = 0; i < paths->len; i++) {
        g_autofree char *text = files_read(paths->pdata[i], NULL, NULL);
        g_autofree char *escaped = g_strescape(text ? text : "", NULL);
        g_string_append_printf(contents, "%s %s\n", (char *)paths->pdata[i] + strlen(directory), escaped);
    }
    return g_string_free(contents, FALSE);
}

/* The contents of results/ and of side/. */
static char **run_from_empty_cache(History *history)
{
    g_autofree char *directory = g_build_filename(history->root, "clean", NULL);
    CHECK(files_remove(directory, NULL));
    random_project_write(&history->project, directory);
    char *state = read_tree_contents(directory, ".");
    char **left = g_hash_table_lookup(history->cleans, state);
    if (left) {
        g_free(state);
        return left;
    }
    gint64 began = g_get_monotonic_time();
    g_free(run_xpflow(history, directory, "run w.yaml -q -j 2"));
    history->run_time = g_get_monotonic_time() - began;
    left = g_memdup2(
        (char *[]){read_tree_contents(directory, "results"), read_tree_contents(directory, "side"), NULL},
        3 * sizeof(char *));
    g_hash_table_insert(history->cleans, state, left);
    return left;
}

static void run_and_compare(History *history)
{
    random_project_write(&history->project, history->directory);
    g_string_append(history->step_log, "run\n");
    g_free(run_xpflow(history, history->directory, "run w.yaml -q -j 2"));
    char **clean = run_from_empty_cache(history);
    g_autofree char *results = read_tree_contents(history->directory, "results"),
                    *side = read_tree_contents(history->directory, "side");
    CHECK_IN(history, g_str_equal(results, clean[0]), "results/ holds\n%sand after a clean run\n%s", results,
             clean[0]);
    /* What a task wrote outside results/ stays when the task goes, so only the clean run's files count. */
    g_auto(GStrv) lines = g_strsplit(clean[1], "\n", -1);
    for (char **line = lines; *line; line++)
        CHECK_IN(history, strstr(side, *line), "side/ lacks %s in\n%s", *line, side);

    g_autofree char *aside = read_tree_contents(history->directory, ".xpflow/edited");
    for (guint i = 0; i < history->edits->len; i++)
        CHECK_IN(history, strstr(aside, history->edits->pdata[i]), "%s was lost",
                 (char *)history->edits->pdata[i]);
    g_autofree char *status = run_xpflow(history, history->directory, "status w.yaml");
    /* The status of a search, and its failed trials, come first. */
    CHECK_IN(history,
             history->project.study.is_included
                 ? strstr(status, "Nothing to run") && !strstr(status, "restored")
                 : g_str_has_prefix(status, "Nothing to run"),
             "it is still not up to date:\n%s", status);
    history->counters->steps++;
}

static void kill_during_run(History *history, const char *arguments, gint64 longest)
{
    random_project_write(&history->project, history->directory);
    g_auto(GStrv) argv = build_command_line(arguments);
    GPid pid = 0;
    CHECK(g_spawn_async(history->directory, argv, NULL,
                        G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDERR_TO_DEV_NULL | G_SPAWN_STDOUT_TO_DEV_NULL |
                            G_SPAWN_LEAVE_DESCRIPTORS_OPEN,
                        NULL, NULL, &pid, NULL));
    gulong delay = (gulong)(g_rand_double(history->random) * (double)longest);
    g_usleep(delay);
    int status = 0;
    CHECK(kill(pid, SIGKILL) == 0 && waitpid(pid, &status, 0) == pid);
    g_string_append_printf(history->step_log, "%s, killed after %lu us%s\n", arguments, delay,
                           WIFSIGNALED(status) ? "" : " (too late)");
    history->counters->kills++;
    history->counters->kills_in_time += WIFSIGNALED(status);
}

static void corrupt_random_file(History *history, bool edit)
{
    g_autoptr(GPtrArray) paths =
        list_paths(history->directory, g_rand_int_range(history->random, 0, 5) ? "results" : "side");
    guint32 choice = g_rand_int(history->random);
    if (paths->len == 0)
        return;
    const char *path = paths->pdata[choice % paths->len];
    g_autofree char *held =
        g_str_has_suffix(path, "/") ? read_tree_contents(path, ".") : files_read(path, NULL, NULL);
    if (strstr(held, "edit-") || g_str_has_suffix(path, ".keep") || (edit && g_str_has_suffix(path, "/")))
        return;
    g_string_append_printf(history->step_log, "%s %s\n", edit ? "edit" : "delete",
                           path + strlen(history->directory));
    g_autofree char *text = g_strdup_printf("edit-%u-", history->counters->edits += edit);
    g_autofree char *name = g_strndup(path, strlen(path) - g_str_has_suffix(path, "/"));
    CHECK(edit ? files_write(name, text, strlen(text), NULL) : files_remove(name, NULL));
    if (edit && strstr(path + strlen(history->directory), "/results/"))
        g_ptr_array_add(history->edits, g_steal_pointer(&text));
}

static void collect_garbage(History *history)
{
    static const char *const forms[] = {"gc --all", "gc --max-size 1k", "gc"};
    const char *form = forms[g_rand_int_range(history->random, 0, G_N_ELEMENTS(forms))];
    g_string_append_printf(history->step_log, "%s\n", form);
    g_free(run_xpflow(history, history->directory, form));
}

static void apply_random_edit(History *history)
{
    static const char *(*const edits[])(RandomProject *, GRand *) = {
        random_project_edit_growth, random_project_edit_source, random_project_edit_source,
        random_project_edit_sweep, random_project_edit_task};
    enum { REVERT = G_N_ELEMENTS(edits), DELETE_RESULT, EDIT_RESULT, COLLECT, KILL_COLLECTION, KINDS };
    int kind = g_rand_int_range(history->random, history->project.study.is_included ? 0 : 1, KINDS);
    if (kind < REVERT) {
        g_string_append_printf(history->step_log, "change %s\n",
                               edits[kind](&history->project, history->random));
    } else if (kind == REVERT) {
        int step = g_rand_int_range(history->random, 0, history->step);
        history->project = history->earlier[step];
        g_string_append_printf(history->step_log, "revert to step %d\n", step);
    } else if (kind == COLLECT) {
        collect_garbage(history);
    } else if (kind == KILL_COLLECTION) {
        kill_during_run(history, "gc --all", history->run_time / 4);
    } else {
        corrupt_random_file(history, kind == EDIT_RESULT);
    }
    /* More changes may follow before a run sees it through, so what the killed one left is never simply
     * resumed. */
    if (g_rand_int_range(history->random, 0, 3) == 0)
        kill_during_run(history, "run w.yaml -j 2", history->run_time * 2 / 3);
}

static void check_history(const char *root, guint32 seed, bool is_dynamic, Counters *counters)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GString) step_log = g_string_new(NULL);
    g_autoptr(GPtrArray) edits = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) cleans =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_strfreev);
    g_autofree char *directory = g_build_filename(root, "project", NULL);
    g_string_printf(step_log, "XPFLOW_SEED=%u XPFLOW_HISTORIES=1\n", seed);
    History history = {.random = random,
                       .root = root,
                       .directory = directory,
                       .project = random_project_new(random, is_dynamic),
                       .step_log = step_log,
                       .edits = edits,
                       .cleans = cleans,
                       .counters = counters};
    run_from_empty_cache(&history);
    if (g_rand_boolean(random))
        kill_during_run(&history, "run w.yaml -j 2", history.run_time);
    for (; history.step <= STEPS; history.step++) {
        for (int left = history.step ? g_rand_int_range(random, 1, CHANGES_IN_A_STEP + 1) : 0; left > 0;
             left--)
            apply_random_edit(&history);
        run_and_compare(&history);
        history.earlier[history.step] = history.project;
    }
    g_free(run_xpflow(&history, directory, "verify"));
    CHECK(files_remove(directory, NULL));
}

static guint32 get_env_number(const char *variable, guint32 default_value)
{
    return g_getenv(variable) ? (guint32)g_ascii_strtoull(g_getenv(variable), NULL, 10) : default_value;
}

static void check_histories(bool is_dynamic)
{
    const TestProject *project = test_project_new();
    guint32 first = get_env_number("XPFLOW_SEED", 1),
            count = get_env_number("XPFLOW_HISTORIES",
                                   is_dynamic ? DEFAULT_DYNAMIC_HISTORIES : DEFAULT_HISTORIES);
    Counters counters = {0};
    for (guint32 i = 0; i < count; i++)
        check_history(project->root, first + i, is_dynamic, &counters);
    printf("%u histories: %u comparisons, %u kills (%u before the program ended), %u edited results\n", count,
           counters.steps, counters.kills, counters.kills_in_time, counters.edits);
}

TEST(any_history_ends_in_the_results_of_a_clean_run)
{
    check_histories(false);
}

TEST(any_history_of_late_params_searches_and_includes_ends_in_the_results_of_a_clean_run)
{
    check_histories(true);
}
