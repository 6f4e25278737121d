#include "tests/integration/filtering/reader_fixture.h"

#include <signal.h>

#define EVENT_LOG_PATH "readers/me/journal.jsonl"

static TestProject *create_project_with_library(void)
{
    TestProject *project = test_project_new();
    reader_write_topics(project, "library", 40);
    write_project_file(project, "readers/me/sources.txt", "../../library\n");
    return project;
}

static const char *run_and_read_agents(const TestProject *project)
{
    reader_run_task(project, "");
    return read_project_file(project, "out/agents.json");
}

/* The name under which the page saves its ratings. */
static const char *format_download_path(const char *page, const char *suffix)
{
    const char *name = strstr(page, "data-file=\"") + strlen("data-file=\"");
    return test_format_string("Downloads/%.*s%s.csv", (int)strcspn(name, "\""), name, suffix);
}

static const char *get_first_item_id(const char *page)
{
    const char *id = strstr(page, "<article id=\"") + strlen("<article id=\"");
    return test_format_string("%.*s", (int)strcspn(id, "\""), id);
}

TEST(saved_ratings_apply_after_results_are_deleted)
{
    TestProject *project = create_project_with_library();
    const char *page = reader_run_workflow(project, "");
    CHECK_CONTAINS(page, "Chosen at random");
    write_project_file(project, format_download_path(page, " (1)"), reader_format_ratings(page, "chess"));
    run_shell_checked(project, "rm -rf results .xpflow");
    page = reader_run_workflow(project, "");
    CHECK(reader_count_occurrences(reader_list_titles(page), "chess") >= 7);
    CHECK_CONTAINS(page, "Matches your interest in");
    run_shell_checked(project, "rm -r Downloads");
    CHECK(reader_count_occurrences(reader_list_titles(reader_run_workflow(project, "")), "chess") >= 7);
}

TEST(duplicate_files_and_concurrent_runs_repeat_no_item)
{
    TestProject *project = create_project_with_library();
    run_shell_checked(project,
                      "cp -r library/chess library/copy && for i in 1 2 3; do "
                      "xpflow-task digest reader=readers/me inbox=Downloads size=50 -o out$i & done; wait");
    const char *titles = reader_list_titles(run_shell_checked(project, "cat out?/digest.html")->out);
    CHECK_INT(reader_count_occurrences(titles, ";"), 120);
    for (int i = 0; i < 40; i++)
        CHECK_INT(reader_count_occurrences(titles, test_format_string("chess %d;", i)), 1);
}

TEST(duplicate_feedback_is_applied_once)
{
    TestProject *project = create_project_with_library();
    const char *page = reader_run_task(project, ""), *ratings = reader_format_ratings(page, "baking");
    write_project_file(project, "readers/me/ratings/0001.csv", ratings);
    const char *agents = run_and_read_agents(project);
    CHECK_CONTAINS(agents, "dough");
    write_project_file(project, format_download_path(page, ""), ratings);
    CHECK_STR(run_and_read_agents(project), agents);
    CHECK_STR(run_and_read_agents(project), agents);
    CHECK_INT(reader_count_occurrences(read_project_file(project, EVENT_LOG_PATH), "{\"feedback\""), 2);
}

TEST(older_digest_can_be_rated_and_the_rating_corrected)
{
    TestProject *project = create_project_with_library();
    const char *page = reader_run_task(project, "size=30");
    reader_run_task(project, "");
    write_project_file(project, "readers/me/ratings/0001.csv", reader_format_ratings(page, "baking"));
    CHECK_CONTAINS(run_and_read_agents(project), "dough");
    write_project_file(project, "readers/me/ratings/0001.csv", reader_format_ratings(page, "sailing"));
    const char *agents = run_and_read_agents(project);
    CHECK(strstr(agents, "keel") && !strstr(agents, "dough"));
}

TEST(latest_timestamped_rating_applies_regardless_of_file_order)
{
    TestProject *project = create_project_with_library();
    const char *page = reader_run_task(project, ""), *item = get_first_item_id(page);
    write_project_file(project, format_download_path(page, "-2"),
                       test_format_string("item,rating,seconds,time\n%s,5,,2000\n", item));
    const char *agents = run_and_read_agents(project);
    CHECK_CONTAINS(agents, "\"liked\"");
    write_project_file(project, format_download_path(page, "-1"),
                       test_format_string("item,rating,seconds,time\n%s,1,,1000\n", item));
    CHECK_STR(run_and_read_agents(project), agents);
    write_project_file(project, format_download_path(page, "-3"),
                       test_format_string("item,rating,seconds,time\n%s,1,,3000\n", item));
    CHECK(!strstr(run_and_read_agents(project), "\"liked\""));
}

TEST(long_reading_time_is_positive_feedback_unless_a_rating_overrides_it)
{
    TestProject *project = create_project_with_library();
    const char *item = get_first_item_id(reader_run_task(project, ""));
    write_project_file(project, "readers/me/ratings/times.csv",
                       test_format_string("item,seconds\n%s,3\n", item));
    CHECK(!strstr(run_and_read_agents(project), "\"liked\""));
    write_project_file(project, "readers/me/ratings/times.csv",
                       test_format_string("item,seconds\n%s,120\n", item));
    CHECK_CONTAINS(run_and_read_agents(project), "\"liked\"");
    write_project_file(project, "readers/me/ratings/0001.csv",
                       test_format_string("item,rating\n%s,2\n", item));
    CHECK(!strstr(run_and_read_agents(project), "\"liked\""));
}

TEST(invalid_rating_fails_the_run_without_modifying_the_event_log)
{
    TestProject *project = create_project_with_library();
    const char *item = get_first_item_id(reader_run_task(project, "")),
               *event_log = read_project_file(project, EVENT_LOG_PATH);
    write_project_file(project, "readers/me/ratings/0001.csv",
                       test_format_string("item,rating\n%s,7\n", item));
    const CommandResult *result = reader_run_task_unchecked(project, "");
    CHECK_INT(result->status, 2);
    CHECK_CONTAINS(result->err, "ratings/0001.csv:2: the rating 7 must be from 1");
    CHECK_STR(read_project_file(project, EVENT_LOG_PATH), event_log);
}

TEST(truncated_event_log_loses_no_feedback)
{
    TestProject *project = create_project_with_library();
    write_project_file(project, "readers/me/ratings/0001.csv",
                       reader_format_ratings(reader_run_task(project, ""), "chess"));
    size_t initial_length = strlen(read_project_file(project, EVENT_LOG_PATH));
    const char *agents = run_and_read_agents(project),
               *event_log = read_project_file(project, EVENT_LOG_PATH);
    size_t feedback_end = (size_t)(strchr(event_log + initial_length, '\n') - event_log);
    size_t truncation_offsets[] = {initial_length + 1, feedback_end - 1, feedback_end, feedback_end + 1,
                                   strlen(event_log) - 2};
    for (size_t i = 0; i < G_N_ELEMENTS(truncation_offsets); i++) {
        write_project_file(project, EVENT_LOG_PATH,
                           test_format_string("%.*s", (int)truncation_offsets[i], event_log));
        CHECK_STR(run_and_read_agents(project), agents);
        CHECK_STR(read_project_file(project, EVENT_LOG_PATH), event_log);
    }
}

TEST(feedback_is_persisted_before_fetching_starts)
{
    TestProject *project = create_project_with_library();
    write_project_file(project, "readers/me/ratings/0001.csv",
                       reader_format_ratings(reader_run_task(project, ""), "chess"));
    write_project_file(project, "site/robots.txt.do", "hang");
    write_project_file(project, "readers/me/sources.txt",
                       test_format_string("%s/feed.xml\n", reader_start_server(project)));
    Process *run = start_shell(project, "exec xpflow-task digest reader=readers/me inbox=Downloads -o out");
    WAIT_UNTIL(project_has_file(project, "requests.log"));
    process_send_signal(run, SIGKILL);
    process_wait(run);
    run_shell_checked(
        project,
        "rm -r readers/me/ratings readers/me/digests && echo ../../library > readers/me/sources.txt");
    CHECK_CONTAINS(run_and_read_agents(project), "gambit");
    CHECK_INT(reader_count_occurrences(
                  reader_list_titles(read_project_file(project, "readers/me/digests/0001.html")), ";"),
              10);
}

TEST(corrupt_or_newer_event_log_is_rejected_unmodified)
{
    TestProject *project = create_project_with_library();
    const char *newer = "{\"format\":\"xpflow-journal\",\"version\":2,\"id\":\"a\"}\nhalf";
    write_project_file(project, EVENT_LOG_PATH, newer);
    CHECK_CONTAINS(reader_run_task_unchecked(project, "")->err, "written by a newer xpflow");
    CHECK_STR(read_project_file(project, EVENT_LOG_PATH), newer);
    write_project_file(project, EVENT_LOG_PATH,
                       "{\"format\":\"xpflow-journal\",\"version\":1,\"id\":\"a\"}\n{oops\n{}\n");
    CHECK_CONTAINS(reader_run_task_unchecked(project, "")->err, "journal.jsonl:2: this line is corrupt");
}

TEST(readers_are_isolated_except_for_imported_agents)
{
    TestProject *project = create_project_with_library();
    const char *page = reader_run_task(project, "size=30");
    write_project_file(project, format_download_path(page, ""), reader_format_ratings(page, "sailing"));
    const char *exported_agents = run_and_read_agents(project);
    write_project_file(project, "readers/ana/sources.txt", "../../library\n");
    page = reader_run_workflow(project, "--set reader=readers/ana");
    CHECK_CONTAINS(page, "Chosen from 120 unread documents.</p>");
    write_project_file(project, "readers/ana/profile/sailing.json", exported_agents);
    CHECK(reader_count_occurrences(
              reader_list_titles(reader_run_workflow(project, "--set reader=readers/ana")), "sailing") >= 8);
}

TEST(portuguese_example_matches_inflected_forms)
{
    TestProject *project = create_project_with_library();
    write_project_file(project, "readers/me/profile/gosto.txt",
                       "Elei\xe7\xf5"
                       "es\nOs candidatos votaram");
    write_project_file(project, "library/voto.html", "<title>Urnas</title>A candidata votou");
    const char *page = reader_run_task(project, "language=portuguese size=1 exploration=0 encoding=latin1");
    CHECK_STR(reader_list_titles(page), "Urnas;");
    CHECK_CONTAINS(page, "eleições");
}

TEST(reader_directory_under_results_is_rejected)
{
    const CommandResult *result =
        run_shell(test_project_new(), "xpflow-task digest reader=./results/me -o out");
    CHECK_INT(result->status, 2);
    CHECK_CONTAINS(result->err, "must not be in results/");
}
