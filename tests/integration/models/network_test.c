#include "tests/integration/models/model_tasks.h"

#include <signal.h>
#include <string.h>

static const char *const networks[] = {"mult-vae hidden=16 factors=4", "masked-ae hidden=16",
                                       "lightgcn factors=8", "neumf factors=8 hidden=8"};

/* Writing the first progress line to a closed pipe kills the task, after that epoch's checkpoint. */
TEST(an_interrupted_network_resumes_from_its_checkpoint_with_the_same_result)
{
    const TestProject *project = models_create_project();
    for (size_t n = 0; n < G_N_ELEMENTS(networks); n++) {
        const char *fit =
            test_format_string("xpflow-task fit train=train.csv epochs=6 model=%s", networks[n]);
        const CommandResult *result = run_shell_checked(
            project,
            "rm -rf state pipe; mkdir state && mkfifo pipe && %s -o whole >/dev/null && "
            "export XPFLOW_CHECKPOINT_DIR=$PWD/state && exec 3<>pipe 4>pipe 3<&- && "
            "{ env --default-signal=PIPE %s -o resumed >&4; test $? = %d; } && "
            "%s -o resumed && cmp whole/model.bin resumed/model.bin && "
            "%s -o again && cmp whole/model.bin again/model.bin && "
            "truncate -s 100 state/*.bin && %s -o restarted && cmp whole/model.bin restarted/model.bin",
            fit, fit, 128 + SIGPIPE, fit, fit, fit);
        CHECK_CONTAINS(result->out, "resuming from the checkpoint after epoch 1\nepoch 2/6: loss ");
        CHECK_CONTAINS(result->out, "training from the start, because ");
    }
}

TEST(a_network_stops_early_and_each_trial_of_tune_has_its_own_checkpoint)
{
    const TestProject *project = models_create_project();
    const char *progress =
        run_shell_checked(
            project, "xpflow-task fit train=train.csv model=lightgcn factors=8 epochs=1000 stop_after=2 -o .")
            ->out;
    CHECK_CONTAINS(progress, "held-out NDCG@50 0.");
    CHECK_CONTAINS(progress, "continuing from the best epoch");
    CHECK(!strstr(progress, "epoch 200/"));
    const char *tune =
        "xpflow-task tune fit=fit.csv validation=validation.csv model=lightgcn epochs=3 trials=3";
    CHECK_STR(
        run_shell_checked(
            project,
            "mkdir state && %s -o plain >/dev/null && XPFLOW_CHECKPOINT_DIR=state %s -o saved >/dev/null && "
            "cmp plain/trials.csv saved/trials.csv && ls state | wc -l",
            tune, tune)
            ->out,
        "3\n");
}

/* The data is large enough for several tiles in each matrix product. */
TEST(networks_are_independent_of_thread_count)
{
    const TestProject *project = test_project_new();
    run_shell_checked(project, "xpflow-task synthesize users=400 items=1200 ratings=12000 -o .");
    for (size_t n = 0; n < G_N_ELEMENTS(networks); n++)
        run_shell_checked(
            project,
            "for threads in 1 3; do OMP_NUM_THREADS=$threads xpflow-task fit train=ratings.csv epochs=2 "
            "batch_size=2000 model=%s -o $threads || exit 1; done; cmp 1/model.bin 3/model.bin",
            networks[n]);
}

TEST(a_network_that_diverges_or_cannot_fit_is_rejected)
{
    const TestProject *project = models_create_project();
    models_check_rejected(project, "fit train=train.csv model=mult-vae rate=1e6 epochs=9", "diverged");
    write_project_file(project, "signed.csv", "user,item,rating\na,x,-1\nb,y,2\n");
    models_check_rejected(project, "fit train=signed.csv model=mult-vae", "the lowest, -1, is negative");
}
