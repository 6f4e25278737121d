/* Several users in one project. Tests that act as other users need root. */
#include "tests/integration/remote/worker_support.h"

#include <signal.h>
#include <unistd.h>

#define AS_USER(id) "setpriv --reuid " id " --regid " id " --groups 61000 env HOME=/nonexistent "
#define AS_OWNER AS_USER("61001")
#define AS_COLLEAGUE AS_USER("61002")

#define MIXED_WORKFLOW \
    "tasks:\n" \
    "  - {id: t, outputs: {d: d/, key: key, link: link, open: open}, command: 'sh make.sh {out.d}'}\n" \
    "  - {id: hidden, publish: false, outputs: {o: o}, command: 'umask 077; echo SECRET-$((2*3)) > " \
    "{out.o}'}\n" \
    "  - {id: copy, inputs: {i: hidden.o}, outputs: {o: o}, command: 'cp {in.i} {out.o}'}\n"

#define MIXED_SCRIPT \
    "cd $1; mkdir -m 700 closed; echo SECRET-$((1*1)) > closed/a; echo public > public; echo open > " \
    "../open\n" \
    "umask 077; echo SECRET-$((1*2)) > private; echo SECRET-$((1*3)) > ../key; echo SECRET-$((2*2)) > " \
    "../key.bak\n" \
    "umask 022; ln -s \"$OLDPWD/vault/data\" ../link\n"

static TestProject *create_owned_project(const char *workflow, const char *mode)
{
    if (geteuid() != 0)
        test_skip("acting as other users needs root");
    TestProject *project = create_workflow_project(workflow);
    run_shell_checked(project, "chown -R 61001:61000 . && chmod 644 w.yaml && chmod %s .", mode);
    if (run_shell(project, AS_OWNER "xpflow --version")->status != 0)
        test_skip("other users cannot run the built programs");
    return project;
}

static const char *find_readable_secrets(const TestProject *project)
{
    return run_shell(project, AS_COLLEAGUE "grep -rl 'SECRET-[0-9]' .")->out;
}

static TestProject *create_mixed_project(void)
{
    TestProject *project = create_owned_project(MIXED_WORKFLOW, "755");
    write_project_file(project, "make.sh", MIXED_SCRIPT);
    run_shell_checked(
        project, "mkdir -m 700 vault; echo SECRET-5 > vault/data; chmod 644 vault/data; chown -R 61001 .");
    return project;
}

TEST(private_outputs_stay_private_in_the_store_and_when_restored)
{
    TestProject *project = create_mixed_project();
    for (int restored = 0; restored < 2; restored++) {
        run_shell_checked(project, "umask 022; rm -rf results; " AS_OWNER "xpflow run w.yaml");
        CHECK_STR(find_readable_secrets(project), "");
        CHECK_STR(run_shell_checked(project,
                                    "cd results/w/t; stat -c %%a d d/closed d/private d/public key link open")
                      ->out,
                  "755\n700\n600\n644\n600\n600\n644\n");
    }
    run_shell_checked(project, AS_COLLEAGUE "xpflow verify");
}

TEST(outputs_from_a_worker_keep_their_readers)
{
    TestProject *project = create_workflow_project(
        "tasks: [{id: t, outputs: {d: d/}, command: 'umask 022; echo open > {out.d}/open;\n"
        "         umask 077; echo SECRET-$((1+1)) > {out.d}/key'}]");
    run_shell_checked(project, "umask 022; xpflow run w.yaml %s",
                      format_worker_options(worker_start(""), NULL));
    CHECK_STR(run_shell_checked(project, "stat -c %%a results/w/t/d/key results/w/t/d/open")->out,
              "600\n644\n");
    CHECK_STR(run_shell_checked(project, "stat -c %%a $(grep -rl SECRET-2 .xpflow/store)")->out, "400\n");
}

TEST(equal_contents_do_not_share_permissions)
{
    TestProject *project =
        create_workflow_project("tasks: [{id: t, outputs: {a: a, b: b},\n"
                                "  command: 'echo x | tee {out.a} {out.b}; chmod $(cat mode) {out.b}'}]");
    static const char *const modes[] = {"644", "600", "640", "644", "600"};
    for (size_t i = 0; i < G_N_ELEMENTS(modes); i++)
        CHECK_STR(run_shell_checked(
                      project, "umask 022; echo %s > mode; xpflow run w.yaml && stat -c %%a results/w/t/?",
                      modes[i])
                      ->out,
                  test_format_string("644\n%s\n", modes[i]));
}

TEST(a_private_results_directory_covers_the_store_and_edits)
{
    TestProject *project = create_owned_project(
        "tasks: [{id: t, command: 'echo SECRET-$((1+1)) > {out.o}', outputs: {o: o}}]", "755");
    run_shell_checked(project, "umask 022; " AS_OWNER "sh -c 'mkdir -m 700 results; xpflow run w.yaml &&"
                               " echo SECRET-3 > results/w/t/o && xpflow run w.yaml'");
    CHECK_STR(read_project_file(project, ".xpflow/edited/2/w/t/o"), "SECRET-3\n");
    CHECK_STR(find_readable_secrets(project), "");
}

TEST(a_store_with_public_blobs_is_restricted_and_loses_nothing)
{
    TestProject *project = create_mixed_project();
    run_shell_checked(project, "umask 022; " AS_OWNER "xpflow run w.yaml");
    /* The store as release 0.2.0 left it. */
    const char *blobs = run_shell_checked(project, "rm .xpflow/store-format; chmod 444 .xpflow/store/*/*;"
                                                   " ls .xpflow/store/*/*")
                            ->out;
    CHECK(*find_readable_secrets(project));
    run_shell_checked(project, AS_OWNER "xpflow status w.yaml");
    CHECK_STR(find_readable_secrets(project), "");
    CHECK_STR(run_shell_checked(project, "ls .xpflow/store/*/*")->out, blobs);
    CHECK_CONTAINS(run_shell(project, AS_COLLEAGUE "grep -rlx open .xpflow/store")->out, ".xpflow/store/");
}

TEST(a_user_with_read_access_can_use_every_reading_command)
{
    TestProject *project =
        create_owned_project("tasks: [{id: t, command: 'cp v {out.o}; echo said', outputs: {o: o}}]", "755");
    run_shell_checked(project,
                      "umask 022; " AS_OWNER "sh -c 'for v in 1 2; do echo $v > v; xpflow run w.yaml; done'");
    TestProject *destination = test_project_new();
    run_shell_checked(destination, "chown 61002 .");
    const char *before = run_shell_checked(project, "ls -lRA --full-time")->out;
    const char *const commands[][2] = {
        {"status w.yaml", "Nothing to run"},
        {"why results/w/t/o", "cp v"},
        {"log t", "said"},
        {"runs", "done"},
        {"diff 1 2", "v"},
        {"graph w.yaml", "t"},
        {"verify", "0 problems"},
        {"gc --all --dry-run", "1 result"},
        {"pin --json", "pins"},
        {"reproduce 1", "is reproduced"},
        {test_format_string("export 2 -o %s/crate", destination->root), "crate"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        CHECK_CONTAINS(run_shell_checked(project, AS_COLLEAGUE "xpflow %s", commands[i][0])->out,
                       commands[i][1]);
    CHECK_CONTAINS(run_shell(project, AS_COLLEAGUE "xpflow run w.yaml")->err, "needs write access");
    CHECK_STR(run_shell_checked(project, "ls -lRA --full-time")->out, before);
}

TEST(a_user_with_read_access_sees_a_run_in_progress)
{
    TestProject *project = create_owned_project("tasks: [{id: t, command: 'echo ready; cat gate'}]", "755");
    run_shell_checked(project, "mkfifo -m 666 gate");
    Process *run = start_shell(project, "umask 022; exec " AS_OWNER "xpflow run w.yaml");
    WAIT_UNTIL(strstr(run_shell(project, AS_COLLEAGUE "xpflow log t")->out, "ready"));
    CHECK_CONTAINS(run_shell_checked(project, AS_COLLEAGUE "xpflow runs")->out, "running");
    run_shell_checked(project, "echo > gate");
    CHECK_INT(process_wait(run)->status, 0);
}

TEST(two_users_of_one_group_take_turns)
{
    static const char *const cases[][3] = {
        {"2775", "2775", "002"}, {"2770", "2770", "027"}, {"775", "775", "022"}, {"755", "775", "022"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        TestProject *project = create_owned_project(
            "tasks: [{id: t, outputs: {d: d/},\n"
            "         command: 'mkdir {out.d}/sub; cp v {out.d}/sub; chmod -R a-w {out.d}; echo done'}]",
            cases[i][0]);
        const char *mask = cases[i][2];
        run_shell_checked(project,
                          "echo 0 > v; chmod 644 v; umask %s; " AS_OWNER
                          "xpflow run w.yaml && chmod %s . && " AS_OWNER "xpflow run w.yaml",
                          mask, cases[i][1]);
        for (int turn = 1; turn <= 3; turn++) {
            const char *user = turn % 2 ? AS_COLLEAGUE : AS_OWNER;
            run_shell_checked(project,
                              "umask %s; echo %d > v; %s sh -ec 'xpflow status w.yaml; xpflow run w.yaml;"
                              " xpflow gc --all; xpflow verify'",
                              mask, turn, user);
            CHECK_STR(read_result_file(project, "t/d/sub/v"), test_format_string("%d\n", turn));
        }
        CHECK(!project_has_file(project, ".xpflow/edited"));
    }
}

TEST(a_colleague_sets_aside_an_output_that_is_private_to_its_owner)
{
    TestProject *project = create_owned_project(
        "tasks: [{id: t, outputs: {d: d/}, command: 'id -u > {out.d}/user; chmod 700 {out.d}'}]", "2775");
    run_shell_checked(project, "umask 002; " AS_OWNER "xpflow run w.yaml");
    CHECK_CONTAINS(run_shell_checked(project, "umask 002; " AS_COLLEAGUE "xpflow run w.yaml")->err,
                   "is private to another user");
    CHECK_STR(read_result_file(project, "t/d/user"), "61002\n");
    CHECK_STR(read_result_file(project, "t/d.edited-2/user"), "61001\n");
}

TEST(two_users_share_a_project_through_a_default_acl)
{
    TestProject *project =
        create_owned_project("tasks: [{id: t, outputs: {d: d/}, command: 'cp v {out.d}'}]", "700");
    write_project_file(
        project, "acl.py", /* user::rwx group::--- group:61000:rwx mask::rwx other::--- */
        "import os, struct\n"
        "entries = [(1, 7, 0), (4, 0, 0), (8, 7, 61000), (16, 7, 0), (32, 0, 0)]\n"
        "acl = struct.pack('<I', 2) + b''.join(struct.pack('<HHI', *entry) for entry in entries)\n"
        "for kind in 'access', 'default': os.setxattr('.', 'system.posix_acl_' + kind, acl)\n");
    if (run_shell(project, "chgrp 0 . && python3 acl.py")->status != 0)
        test_skip("the file system has no ACLs");
    for (int turn = 0; turn < 6; turn++) {
        const CommandResult *command_result =
            run_shell_checked(project, "echo %d > v; %s xpflow run w.yaml --json", turn % 3,
                              turn % 2 ? AS_COLLEAGUE : AS_OWNER);
        CHECK_STR(get_instances_by_state(command_result, turn < 3 ? "ran" : "cached"), "t");
        run_shell_checked(project, "%s cat results/w/t/d/v", turn % 2 ? AS_OWNER : AS_COLLEAGUE);
    }
}

TEST(on_nfs_a_run_waits_for_a_slow_reader_instead_of_failing)
{
    TestProject *project =
        create_workflow_project("tasks: [{id: t, command: 'echo a > {out.o}', outputs: {o: o}}]");
    write_project_file(
        project, "nfs.c",
        "#include <sys/vfs.h>\n"
        "int statfs(const char *path, struct statfs *status) { status->f_type = 0x6969; return 0; }\n");
    const char *on_nfs = "env LD_PRELOAD=$PWD/nfs.so ASAN_OPTIONS=verify_asan_link_order=0";
    run_shell_checked(project, "cc -shared -fPIC nfs.c -o nfs.so && %s xpflow status w.yaml", on_nfs);
    write_project_file(project, "reader.py",
                       "import signal, sqlite3, sys\n"
                       "index = sqlite3.connect('.xpflow/index.sqlite')\n"
                       "index.execute('BEGIN').execute('SELECT * FROM runs').fetchall()\n"
                       "print('reading', file=sys.stderr, flush=True)\n"
                       "signal.pause()\n");
    Process *reader = start_shell(project, "exec python3 reader.py");
    WAIT_UNTIL(strstr(process_read_stderr(reader), "reading"));
    Process *run = start_shell(project, "exec %s xpflow run w.yaml", on_nfs);
    WAIT_UNTIL(strstr(process_read_stderr(run), "Waiting for another process that has the index open"));
    process_send_signal(reader, SIGTERM);
    CHECK_INT(process_wait(run)->status, 0);
}
