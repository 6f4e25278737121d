/* Log directories and databases that a sweep shares do not make it rerun; changes from outside do. */
#include "tests/integration/engine_support.h"

#include <signal.h>

/* Numbers its run directory from a listing, reads what earlier runs wrote, and appends to an index. */
#define LOGGER \
    "mkdir -p logs\n" \
    "n=$(ls logs | wc -l)\n" \
    "until mkdir logs/version_$n; do n=$((n + 1)); done\n" \
    "echo $1 > logs/version_$n/meta\n" \
    "cat logs/*/meta > /dev/null\n" \
    "echo $1 >> runs.csv; cat runs.csv > /dev/null\n"

static TestProject *create_sweep(const char *script)
{
    TestProject *project = create_workflow_project(
        "params: {seed: [1, 2, 3, 4]}\n"
        "tasks: [{id: train, command: 'sh train.sh {seed} > {out.o}', outputs: {o: o}}]\n");
    write_project_file(project, "train.sh", script);
    return project;
}

TEST(a_logging_sweep_is_cached_after_one_run)
{
    const char *const options[] = {"-j 1", "-j 4"};
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
        TestProject *project = create_sweep(LOGGER);
        run_workflow(project, options[i]);
        CHECK_STR(run_workflow(project, options[i]), "");
        CHECK_STR(run_workflow(project, "--set seed=1,2,3,4,5"), "train/5");
        run_shell_checked(project, "xpflow gc --older-than 0s");
        CHECK_STR(run_workflow(project, ""), "");
        run_shell_checked(project, "rm -r logs runs.csv");
        CHECK_STR(run_workflow(project, ""), "");
        CHECK(!project_has_file(project, "logs"));
    }
}

TEST(entries_of_earlier_runs_do_not_count_in_a_listing)
{
    TestProject *project = create_sweep(LOGGER);
    run_workflow(project, "-j 1");
    write_project_file(project, "train.sh", LOGGER "echo edited\n");
    CHECK_STR(run_workflow(project, "-j 1"), "train/1 train/2 train/3 train/4");
    CHECK_STR(run_workflow(project, ""), "");
    run_shell_checked(project, "rm -r logs runs.csv");
    CHECK_STR(run_workflow(project, ""), "");
}

TEST(changes_from_outside_count_in_shared_state)
{
    TestProject *project = create_sweep(LOGGER);
    run_workflow(project, "-j 1");
    write_project_file(project, "logs/notes", "");
    CHECK_STR(run_workflow(project, "-j 1"), "train/1 train/2 train/3 train/4");
    run_shell_checked(project, "echo 9 >> runs.csv");
    CHECK_STR(run_workflow(project, "-j 1"), "train/1 train/2 train/3 train/4");
    CHECK_STR(run_workflow(project, ""), "");
}

TEST(two_tasks_can_log_to_one_directory)
{
    TestProject *project = create_workflow_project(
        "params: {seed: [1, 2]}\n"
        "tasks:\n"
        "  - {id: train, command: 'sh log.sh {seed} > {out.o}', outputs: {o: o}}\n"
        "  - {id: eval, command: 'sh log.sh e{seed} > {out.o}', deps: [train], outputs: {o: o}}\n");
    write_project_file(project, "log.sh", "mkdir -p logs; mkdir logs/version_$(ls logs | wc -l)\n");
    run_workflow(project, "-j 1");
    CHECK_STR(run_workflow(project, ""), "");
    CHECK_STR(run_workflow(project, "-j 1 --set seed=1,2,3"), "train/3 eval/3");
    run_shell_checked(project, "rm -r logs");
    CHECK_STR(run_workflow(project, ""), "");
}

TEST(readers_of_a_shared_cache_rerun_when_it_is_rebuilt_from_new_data)
{
    TestProject *project = create_sweep("mkdir -p cache; [ -e cache/all ] || cat data > cache/all\n"
                                        "echo $1 > cache/$1; cat cache/all\n");
    write_project_file(project, "data", "old\n");
    run_workflow(project, "-j 1");
    run_shell_checked(project, "echo new > data; rm -r cache");
    run_workflow(project, "-j 1");
    CHECK_STR(run_shell_checked(project, "cat results/w/train/*/o")->out, "new\nnew\nnew\nnew\n");
}

TEST(deleting_the_checkpoint_that_a_result_resumed_from_reruns_it)
{
    TestProject *project =
        create_workflow_project("tasks: [{id: train, command: 'sh train.sh > {out.o}', outputs: {o: o}}]\n");
    write_project_file(project, "train.sh",
                       "n=$(cat last.ckpt || echo 0); echo $((n + 1)) > last.ckpt; echo $n\n");
    run_shell_checked(project, "xpflow run w.yaml && xpflow run w.yaml --force train");
    CHECK_STR(read_result_file(project, "train/o"), "1\n");
    run_shell_checked(project, "rm last.ckpt");
    run_workflow(project, "");
    CHECK_STR(read_result_file(project, "train/o"), "0\n");
}

TEST(the_run_directory_of_a_killed_attempt_does_not_rerun_the_finished_ones)
{
    TestProject *project = create_sweep("mkdir -p logs; mkdir logs/version_$(ls logs | wc -l)\n"
                                        "if [ $1 = 5 ]; then echo > ../ready; sleep 100; fi\n");
    run_shell_checked(project, "mkdir p && mv w.yaml train.sh p && cd p && xpflow run w.yaml -j 1");
    Process *run = start_shell(project, "cd p && exec xpflow run w.yaml --set seed=1,2,3,4,5");
    WAIT_UNTIL(project_has_file(project, "ready") &&
               strstr(run_shell(project, "cd p && xpflow runs 2 --json")->out, "seed=5"));
    process_send_signal(run, SIGKILL);
    process_wait(run);
    CHECK_STR(get_instances_by_state(run_shell_checked(project, "cd p && xpflow run w.yaml --json"), "ran"),
              "");
}

TEST(ignored_paths_are_neither_dependencies_nor_side_outputs)
{
    TestProject *project =
        create_workflow_project("ignore: ['*.md']\n"
                                "tasks: [{id: t, command: 'ls data > seen; cat stamp; echo > {out.o}',"
                                " outputs: {o: o}, ignore: [stamp, seen]}]\n");
    run_shell_checked(project, "mkdir data; echo marker > data/marker; echo 1 > stamp");
    run_workflow(project, "");
    run_shell_checked(project, "echo 2 > stamp; touch data/README.md");
    CHECK_STR(run_workflow(project, ""), "");
    CHECK_STR(run_shell(project, "grep -rlx marker .xpflow/store")->out, "");
    CHECK(
        strstr(run_shell_checked(project, "xpflow why results/w/t/o")->out, "ignore    *.md, seen, stamp\n"));
    run_shell_checked(project, "touch data/b");
    CHECK_STR(run_workflow(project, ""), "t");
    run_shell_checked(project, "sed -i 1d w.yaml");
    CHECK(strstr(get_workflow_status(project), "the ignore list changed"));
}

TEST(a_sweep_can_share_an_sqlite_database_in_either_journal_mode)
{
    const char *const journal_modes[] = {"delete", "wal"};
    for (size_t i = 0; i < G_N_ELEMENTS(journal_modes); i++) {
        TestProject *project = create_sweep(test_format_string("python3 log.py $1 %s\n", journal_modes[i]));
        /* Every other instance leaves its transaction in the write-ahead log, as it does beside an open
         * connection. */
        write_project_file(project, "log.py",
                           "import os, sqlite3, sys\n"
                           "db = sqlite3.connect('runs.db')\n"
                           "db.execute('PRAGMA journal_mode = ' + sys.argv[2])\n"
                           "db.execute('CREATE TABLE IF NOT EXISTS runs (seed)')\n"
                           "db.execute('INSERT INTO runs VALUES (?)', sys.argv[1:2])\n"
                           "db.commit()\n"
                           "if int(sys.argv[1]) % 2 == 0: os._exit(0)\n");
        run_workflow(project, "-j 1");
        CHECK_STR(run_workflow(project, ""), "");
        CHECK_STR(run_workflow(project, "--set seed=1,2,3,4,5"), "train/5");
        run_shell_checked(project, "rm runs.db*");
        CHECK_STR(run_workflow(project, ""), "");
    }
}

TEST(clearing_a_directory_reruns_the_result_that_skipped_its_work_because_of_it)
{
    TestProject *project =
        create_workflow_project("tasks: [{id: train, command: 'sh train.sh > {out.o}', outputs: {o: o}}]\n");
    write_project_file(
        project, "train.sh",
        "if [ -n \"$(ls ckpt)\" ]; then echo skipped; else touch ckpt/last; echo trained; fi\n");
    run_shell_checked(project, "mkdir ckpt && xpflow run w.yaml && xpflow run w.yaml --force train");
    CHECK_STR(read_result_file(project, "train/o"), "skipped\n");
    run_shell_checked(project, "rm ckpt/last");
    run_workflow(project, "");
    CHECK_STR(read_result_file(project, "train/o"), "trained\n");
}
