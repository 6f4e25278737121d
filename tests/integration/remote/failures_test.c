/* Workers and coordinators that die, hang or come back. */
#include "tests/integration/remote/worker_support.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <unistd.h>

/* Each task notes its start on the board, waits until the test unlocks the gate, and notes its end. */
typedef struct {
    TestProject *project, *board;
    int gate;
} BlockedTasks;

static BlockedTasks create_blocked_tasks(int count, const char *then)
{
    BlockedTasks held = {.board = test_project_new()};
    const char *at = held.board->root;
    run_shell_checked(held.board, "touch starts ends gate");
    held.gate = open(get_project_path(held.board, "gate"), O_RDONLY | O_CLOEXEC);
    CHECK(flock(held.gate, LOCK_EX) == 0);
    held.project = create_workflow_project(test_format_string(
        "params: {n: {range: [1, %d]}}\n"
        "tasks:\n"
        "  - id: t\n"
        "    command: (%s) > {out.o}; echo $$ > %s/pid; printf . >> %s/starts; flock -s %s/gate true; "
        "echo {n} >> {out.o}; printf . >> %s/ends\n"
        "    outputs: {o: o}\n",
        count, then, at, at, at, at));
    return held;
}

static size_t count_events(const BlockedTasks *held, const char *events)
{
    return strlen(read_project_file(held->board, events));
}

static Process *start_run_and_wait(const BlockedTasks *held, const char *on, size_t starts)
{
    Process *run = start_shell(held->project, "exec xpflow run w.yaml --json %s", on);
    WAIT_UNTIL(count_events(held, "starts") == starts);
    return run;
}

static const CommandResult *finish_run(const BlockedTasks *held, Process *run, const char *expected)
{
    close(held->gate);
    const CommandResult *command_result = process_wait(run);
    CHECK_THAT(command_result->status == 0, "%s", command_result->err);
    CHECK_STR(get_instances_by_state(command_result, "ran"), expected);
    CHECK_STR(run_workflow(held->project, ""), "");
    return command_result;
}

TEST(the_tasks_of_a_killed_or_stopped_worker_run_elsewhere)
{
    for (const int *signal = (const int[]){SIGKILL, SIGTERM, 0}; *signal; signal++) {
        TestWorker *doomed = worker_start(""), *other = worker_start("");
        BlockedTasks held = create_blocked_tasks(3, ":");
        Process *run = start_run_and_wait(&held, format_worker_options(doomed, other), 2);
        worker_stop(doomed, *signal);
        CHECK_CONTAINS(finish_run(&held, run, "t/1 t/2 t/3")->err,
                       test_format_string("%s is lost", doomed->url));
        CHECK_INT(count_events(&held, "ends"), 3);
    }
}

TEST(the_tasks_of_a_hung_worker_run_elsewhere)
{
    TestWorker *hung = worker_start(""), *other = worker_start("");
    BlockedTasks held = create_blocked_tasks(2, ":");
    Process *run = start_run_and_wait(
        &held, test_format_string("--worker-timeout 1 %s", format_worker_options(hung, other)), 2);
    process_send_signal(hung->process, SIGSTOP);
    CHECK_CONTAINS(finish_run(&held, run, "t/1 t/2")->err, "no response for");
}

TEST(a_worker_returns_its_result_after_a_network_partition)
{
    TestWorker *worker = worker_start("");
    BlockedTasks held = create_blocked_tasks(1, ":");
    Process *run = start_run_and_wait(
        &held, test_format_string("--worker-timeout 1 %s", format_worker_options(worker, NULL)), 1);
    process_send_signal(worker->process, SIGSTOP);
    WAIT_UNTIL(strstr(process_read_stderr(run), "is lost"));
    process_send_signal(worker->process, SIGCONT);
    CHECK_CONTAINS(finish_run(&held, run, "t/1")->err, "has reconnected");
    CHECK_INT(count_events(&held, "starts"), 1);
    worker_stop(worker, SIGTERM);
}

TEST(a_restarted_worker_rejoins_with_the_same_key)
{
    TestWorker *worker = worker_start("--tls");
    BlockedTasks held = create_blocked_tasks(2, ":");
    Process *run = start_run_and_wait(&held, format_worker_options(worker, NULL), 1);
    worker_stop(worker, SIGKILL);
    WAIT_UNTIL(has_process_exited(held.board, "pid"));
    worker_restart(worker, "--tls");
    CHECK_CONTAINS(finish_run(&held, run, "t/1 t/2")->err, "has reconnected");
}

TEST(a_run_fails_when_its_only_worker_stays_unreachable)
{
    TestWorker *worker = worker_start("");
    BlockedTasks held = create_blocked_tasks(1, ":");
    Process *run = start_run_and_wait(
        &held, test_format_string("--worker-timeout 1 %s", format_worker_options(worker, NULL)), 1);
    worker_stop(worker, SIGKILL);
    close(held.gate);
    const CommandResult *command_result = process_wait(run);
    CHECK_INT(command_result->status, 1);
    CHECK_CONTAINS(get_instance_field(command_result, "t", "reason"), "no worker can run the task");
}

TEST(a_restarted_coordinator_collects_finished_work)
{
    TestWorker *worker = worker_start("-j 2");
    BlockedTasks held = create_blocked_tasks(2, ":");
    Process *run = start_run_and_wait(&held, format_worker_options(worker, NULL), 2);
    process_send_signal(run, SIGKILL);
    process_wait(run);
    close(held.gate);
    WAIT_UNTIL(count_events(&held, "ends") == 2);
    CHECK_STR(run_workflow(held.project, test_format_string("-j 2 --worker %s", worker->url)), "t/1 t/2");
    CHECK_INT(count_events(&held, "starts"), 2);
    CHECK_STR(read_result_file(held.project, "t/n=2/o"), "2\n");
    worker_stop(worker, SIGTERM);
}

TEST(work_from_before_a_restart_is_not_used_once_what_it_read_has_changed)
{
    TestWorker *worker = worker_start("");
    const TestProject *outside = test_project_new();
    for (int i = 0; i < 2; i++) {
        const char *file = i ? get_project_path(outside, "word") : "word";
        BlockedTasks held = create_blocked_tasks(1, test_format_string("cat %s", file));
        run_shell_checked(held.project, "echo old > %s", file);
        Process *run = start_run_and_wait(&held, format_worker_options(worker, NULL), 1);
        process_send_signal(run, SIGKILL);
        process_wait(run);
        close(held.gate);
        WAIT_UNTIL(count_events(&held, "ends") == 1);
        run_shell_checked(held.project, "echo new > %s", file);
        run_workflow(held.project, format_worker_options(worker, NULL));
        CHECK_STR(read_result_file(held.project, "t/o"), "new\n1\n");
    }
    worker_stop(worker, SIGTERM);
}

TEST(an_edit_during_a_remote_task_reruns_it)
{
    TestWorker *worker = worker_start("");
    BlockedTasks held = create_blocked_tasks(1, "cat word");
    write_project_file(held.project, "word", "old\n");
    Process *run = start_run_and_wait(&held, format_worker_options(worker, NULL), 1);
    write_project_file(held.project, "word", "new\n");
    finish_run(&held, run, "t/1");
    CHECK_STR(read_result_file(held.project, "t/o"), "new\n1\n");
}

TEST(an_interrupt_ends_the_task_on_the_worker)
{
    TestWorker *worker = worker_start("");
    BlockedTasks held = create_blocked_tasks(1, ":");
    Process *run = start_run_and_wait(&held, format_worker_options(worker, NULL), 1);
    process_send_signal(run, SIGINT);
    CHECK_INT(process_wait(run)->status, 130);
    CHECK(has_process_exited(held.board, "pid"));
    close(held.gate);
}

TEST(a_worker_with_a_lease_outlives_its_coordinator_only_briefly)
{
    TestWorker *worker = worker_start("--lease 2s");
    BlockedTasks held = create_blocked_tasks(1, ":");
    Process *run = start_run_and_wait(
        &held, test_format_string("--worker-timeout 2 %s", format_worker_options(worker, NULL)), 1);
    process_send_signal(run, SIGKILL);
    CHECK_INT(process_wait(worker->process)->status, 0);
    CHECK(has_process_exited(held.board, "pid"));
    close(held.gate);
}

TEST(local_slots_and_workers_share_one_run_within_their_capacity)
{
    TestWorker *worker = worker_start("-j 4 --memory 2G");
    BlockedTasks held = create_blocked_tasks(6, ":");
    run_shell_checked(held.project, "echo '    memory: 1G' >> w.yaml");
    Process *run =
        start_run_and_wait(&held, test_format_string("-j 1 --memory 1G --worker %s", worker->url), 3);
    CHECK_CONTAINS(worker_send_request(worker, "/v1/capacity", ""), "\"cpus\":4");
    CHECK_INT(count_events(&held, "starts"), 3);
    const CommandResult *command_result = finish_run(&held, run, "t/1 t/2 t/3 t/4 t/5 t/6");
    CHECK_CONTAINS(command_result->out, "\"local\"");
    CHECK_CONTAINS(command_result->out, worker->url);
}

TEST(a_tasks_own_failure_is_not_tried_on_another_worker)
{
    TestWorker *first = worker_start(""), *second = worker_start("");
    TestProject *project =
        create_workflow_project("tasks: [{id: t, command: 'echo tried >> tries; kill -9 $$'}]");
    CHECK_INT(run_workflow_unchecked(project, format_worker_options(first, second))->status, 1);
    CHECK_STR(read_project_file(project, "tries"), "tried\n");
}

TEST(lost_replies_run_nothing_twice)
{
    TestWorker *worker = worker_start("");
    BlockedTasks held = create_blocked_tasks(2, "cat large");
    run_shell_checked(held.project, "seq 100000 > large");
    const char *on = format_worker_options(worker_start_fault_proxy(worker, "drop-first-reply"), NULL);
    finish_run(&held, start_run_and_wait(&held, on, 1), "t/1 t/2");
    CHECK_INT(count_events(&held, "starts"), 2);
    worker_stop(worker, SIGTERM);
}

TEST(a_worker_that_cannot_run_anything_is_quarantined)
{
    TestWorker *broken = worker_start("-j 2"), *sound = worker_start("");
    run_shell_checked(broken->home, "touch xpflow-worker-1/slots");
    TestProject *project =
        create_workflow_project("tasks: [{id: t, command: 'echo made > {out.o}', outputs: {o: o}}]");
    const CommandResult *command_result =
        run_workflow_unchecked(project, format_worker_options(broken, sound));
    CHECK_STR(get_instance_field(command_result, "t", "executor"), sound->url);
    CHECK_CONTAINS(command_result->err, test_format_string("%s is not used", broken->url));
    CHECK_INT(command_result->status, 0);
}

TEST(a_worker_with_tasks_in_its_queue_still_runs_one_for_each_cpu)
{
    TestWorker *worker = worker_start("");
    TestProject *project = create_workflow_project(test_format_string(
        "params: {n: {range: [1, 40]}}\n"
        "tasks: [{id: t, command: 'flock -n %s/card.json echo {n} > {out.o}', outputs: {o: o}}]",
        worker->home->root));
    run_workflow(project, format_worker_options(worker, NULL));
    CHECK_STR(run_shell_checked(project, "cat results/w/t/*/o | sort -u | wc -l")->out, "40\n");
    worker_stop(worker, SIGTERM);
}
