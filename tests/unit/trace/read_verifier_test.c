#include "executor/trace/path_state.h"
#include "executor/trace/read_verifier.h"
#include "tests/support/test_project.h"

#include <unistd.h>

typedef struct {
    TestProject *project;
    AccessRecord record;
    ReadVerifier *verifier;
} Fixture;

/* The thread is one that has ended, so its open() has returned. */
static void open_file(Fixture *fixture)
{
    fixture->project = test_project_new();
    write_project_file(fixture->project, "f", "old");
    FileContext vantage = {fixture->project->root, NULL};
    fixture->record = (AccessRecord){.path = "f", .initial = read_path_state(&vantage, "f")};
    fixture->verifier = register_cleanup(read_verifier_new(&vantage), (GDestroyNotify)read_verifier_free);
    read_verifier_add_read(fixture->verifier, &fixture->record, G_MAXINT);
}

static bool scan_open_files(Fixture *fixture)
{
    read_verifier_scan_processes(fixture->verifier, getpid());
    return fixture->record.reads_verified;
}

TEST(a_read_is_verified_only_once_no_process_has_the_file_open)
{
    if (!g_file_test("/proc/thread-self/children", G_FILE_TEST_EXISTS))
        test_skip("the kernel does not list a process's children");
    Fixture fixture;
    open_file(&fixture);
    Process *reader = start_shell(fixture.project, "exec 3< f; : > opened; exec sleep 100");
    WAIT_UNTIL(project_has_file(fixture.project, "opened"));
    CHECK(!scan_open_files(&fixture));
    process_send_signal(reader, SIGTERM);
    process_wait(reader);
    CHECK(scan_open_files(&fixture));
    CHECK_INT(read_verifier_limit_timeout(fixture.verifier, -1), -1);
    read_verifier_add_read(fixture.verifier, &fixture.record, G_MAXINT);
    CHECK(!fixture.record.reads_verified);
}

TEST(an_edit_before_any_scan_is_verified_only_if_the_old_inode_was_not_written)
{
    static const struct {
        const char *edit;
        bool expected;
    } cases[] = {{"sed -i s/old/new/ f", true},
                 {"echo more >> f", false},
                 {"echo more >> f; sed -i s/old/new/ f", false}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        Fixture fixture;
        open_file(&fixture);
        run_shell_checked(fixture.project, "%s", cases[i].edit);
        CHECK(!scan_open_files(&fixture));
        read_verifier_finish_attempt(fixture.verifier);
        CHECK_THAT(fixture.record.reads_verified == cases[i].expected, "wrong after `%s`", cases[i].edit);
    }
}
