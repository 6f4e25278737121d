/* Plants marked secrets, and checks that none reaches a crate, a log, a worker or another user. */
#include "tests/integration/provenance/repository_fixture.h"
#include "tests/integration/remote/worker_support.h"

#define SECRET_VALUES "TOKEN=MARKED-token KEY='MARKED-first\nMARKED-second' "

typedef struct {
    const char *path; /* below a directory of its own */
    const char *mode, *directory_mode;
    const char *contents;
} SecretFileKind;

static const SecretFileKind secret_file_kinds[] = {
    {"notes.py", "600", "755", "MARKED-owner"},
    {"notes.csv", "640", "755", "MARKED-group"},
    {"patients.py", "644", "700", "MARKED-directory"},
    {"deep/er/patients.csv", "644", "750", "MARKED-ancestor"},
    {"local.ignored.py", "644", "755", "MARKED-ignored"},
    {"credentials.json", "644", "755", "MARKED-name"},
    {".ssh/config", "644", "755", "MARKED-ssh"},
    {"deploy", "644", "755", "-----BEGIN OPENSSH PRIVATE KEY-----\nMARKED-key"},
    {"settings.py", "644", "755", "token = 'MARKED-token'"},
    {"config.yaml", "644", "755", "key: MARKED-second"},
};

enum { ACCESS_READ, ACCESS_DECLARE, ACCESS_STAT, ACCESS_NONE, ACCESS_COUNT };

/* Writes one file of each kind, and returns a workflow that accesses each in a random way. The marker of a
 * file that no task reads is followed by " UNREAD". */
static const char *plant_secrets(const TestProject *project, GRand *random, GString *chmod_script)
{
    const char *read = "src/public.py", *examined = "src", *inputs = "";
    for (int i = 0; i < (int)G_N_ELEMENTS(secret_file_kinds); i++) {
        const SecretFileKind *kind = &secret_file_kinds[i];
        int access = g_rand_int_range(random, 0, ACCESS_COUNT);
        const char *path = test_format_string("data/d%d/%s", i, kind->path);
        write_project_file(
            project, path,
            test_format_string("%s%s\n", kind->contents, access >= ACCESS_STAT ? " UNREAD" : ""));
        g_string_append_printf(chmod_script, "chmod %s %s && chmod %s data/d%d && ", kind->mode, path,
                               kind->directory_mode, i);
        if (access == ACCESS_DECLARE)
            inputs = test_format_string("%s%si%d: %s", inputs, *inputs ? ", " : "", i, path);
        if (access <= ACCESS_DECLARE)
            read = test_format_string("%s %s", read, path);
        if (access == ACCESS_STAT)
            examined = test_format_string("%s %s", examined, path);
    }
    return test_format_string("tasks:\n"
                              "  - {id: read, command: 'ls -l %s; cat %s | cksum > {out.o}', inputs: {%s},"
                              " outputs: {o: o}}\n"
                              "  - {id: login, command: 'umask 077; echo \"$TOKEN $KEY\" | tee {out.o}',"
                              " secrets: [TOKEN, KEY], outputs: {o: o}}\n"
                              "  - {id: echo, command: 'tac {in.i}; echo > {out.o}', inputs: {i: login.o},"
                              " outputs: {o: o}}\n",
                              examined, read, inputs);
}

static void check_no_leak(guint32 seed, const RepositoryKind *kind, const TestWorker *worker)
{
    TestProject *project = test_project_new();
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GString) chmod_script = g_string_new(NULL);
    write_project_file(project, "src/public.py", "print('PUBLIC')\n");
    write_project_file(project, ".gitignore", "*.ignored.py\n");
    if (!create_repository(project, kind))
        return;
    write_project_file(project, "w.yaml", plant_secrets(project, random, chmod_script));
    run_shell_checked(project,
                      "umask 022 && chmod 755 . && %s" TRUST_ALL_OWNERS SECRET_VALUES "xpflow run w.yaml %s",
                      chmod_script->str, worker ? format_worker_options(worker, NULL) : "");
    run_shell_checked(project,
                      "umask 022 && " TRUST_ALL_OWNERS
                      "xpflow export last -o crate && grep -q PUBLIC crate/src/public.py"
                      " && grep -rq PUBLIC .xpflow/index.sqlite* && grep -qF '***' .xpflow/logs/1/echo*");
    const char *leaks = test_format_string(
        "%s%s%s", run_shell(project, "grep -rl MARKED crate .xpflow/logs .xpflow/index.sqlite*")->out,
        find_public_matches(project, ".xpflow results", "MARKED"),
        worker ? run_shell(worker->home, "grep -rl UNREAD .")->out : "");
    CHECK_THAT(!*leaks, "seed %u, %s repository: leaked to\n%s", seed, kind->name, leaks);
}

/* XPFLOW_TEST_SEED selects other samples. */
static guint32 get_first_seed(void)
{
    return (guint32)g_ascii_strtoull(g_getenv("XPFLOW_TEST_SEED") ? g_getenv("XPFLOW_TEST_SEED") : "1", NULL,
                                     10);
}

TEST(planted_secrets_stay_out_of_crates_logs_and_public_files)
{
    guint32 seed = get_first_seed();
    for (const RepositoryKind *kind = repository_kinds; kind->name; kind++)
        check_no_leak(seed++, kind, NULL);
}

TEST(planted_secrets_reach_a_worker_only_if_a_task_reads_them)
{
    TestWorker *worker = worker_start("");
    for (guint32 i = 0; i < 2; i++)
        check_no_leak(get_first_seed() + i, &repository_kinds[i], worker);
}

TEST(a_secret_in_the_workflow_or_an_override_stays_out_of_the_index_and_crate)
{
    TestProject *project = create_workflow_project(
        "params: {key: none}\n"
        "tasks:\n"
        "  - {id: a, command: 'echo MARKED-token {key}; echo > {out.o}', outputs: {o: o}}\n"
        "  - {id: b, command: 'true', secrets: [TOKEN]}\n");
    run_shell_checked(project, "umask 022 && TOKEN=MARKED-token xpflow run w.yaml --set key=MARKED-token");
    CHECK_CONTAINS(run_shell_checked(project, "xpflow export last -o crate")->out,
                   "w.yaml contains the value of a secret");
    CHECK_STR(run_shell(project, "grep -rl MARKED crate")->out, "");
    CHECK_STR(find_public_matches(project, ".xpflow", "MARKED"), "");
}

TEST(a_copy_made_before_a_secret_was_declared_is_restricted)
{
    TestProject *project = create_workflow_project(
        "tasks:\n  - id: t\n    command: cksum < settings.py > {out.o}\n    outputs: {o: o}\n");
    write_project_file(project, "settings.py", "token = 'MARKED-token'\n");
    run_shell_checked(
        project,
        "umask 022 && xpflow run w.yaml && grep -rq MARKED .xpflow && echo '    secrets: [TOKEN]' >> w.yaml");
    run_shell_checked(
        project,
        "TOKEN=MARKED-token xpflow run w.yaml --force t && xpflow export 1 -o crate --include settings.py");
    CHECK_STR(find_public_matches(project, ".xpflow crate", "MARKED"), "");
}

TEST(migration_restricts_copies_from_private_directories_and_deletes_none)
{
    TestProject *project = create_workflow_project(
        "tasks: [{id: t, command: 'cat {in.a} {in.b}/* c/f d/f public | cksum > {out.o}',"
        " inputs: {a: a/f, b: b}, outputs: {o: o}}]\n");
    run_shell_checked(project,
                      "umask 022 && mkdir a b c d && for d in a b c d; do echo MARKED-$d > $d/f; done && "
                      "echo PUBLIC > public && xpflow run w.yaml && chmod 700 a b c && rm -r d");
    /* The state in which the upgrade from format 1 leaves the index. */
    run_shell_checked(project,
                      "python3 -c \"import sqlite3; sqlite3.connect('.xpflow/index.sqlite').executescript("
                      "'INSERT INTO unchecked_copies SELECT digest FROM copies')\"");
    CHECK_CONTAINS(find_public_matches(project, ".xpflow", "MARKED"), "index.sqlite");
    CHECK_STR(join_json_fields(query_study(project, "why results/w/t/o"), "sources", "kept"),
              "copy copy copy copy copy");
    CHECK_STR(find_public_matches(project, ".xpflow", "MARKED"), "");
    CHECK_CONTAINS(find_public_matches(project, ".xpflow", "PUBLIC"), "index.sqlite");
    run_shell_checked(
        project,
        "rm -r a b c && xpflow gc && xpflow verify && xpflow reproduce 1 && xpflow export 1 -o crate");
    CHECK_STR(run_shell(project, "grep -rl MARKED crate")->out, "");
}

TEST(a_short_or_quoted_secret_stays_out_of_the_index_and_crate)
{
    TestProject *project = create_workflow_project(
        "params: {key: none}\n"
        "tasks:\n"
        "  - {id: a, command: 'echo user:MARK7 {key} \"{key}\"; echo > {out.o}', env: {PIN: MARK7},"
        " outputs: {o: o}}\n"
        "  - {id: b, command: 'true', secrets: [SHORT, QUOTED, LITERAL]}\n");
    write_project_file(project, "value", "MARK\"a\\b'c$d");
    run_shell_checked(project, "umask 022 && export SHORT=MARK7 QUOTED=\"$(cat value)\" LITERAL=null && "
                               "xpflow run w.yaml --set \"key=$QUOTED\"");
    run_shell_checked(project, "xpflow export last -o crate && xpflow why results/w/a/o && "
                               "python3 -m json.tool crate/ro-crate-metadata.json");
    CHECK_STR(run_shell(project, "grep -rl MARK crate .xpflow/logs .xpflow/index.sqlite*")->out, "");
}

TEST(the_commands_of_a_private_workflow_stay_private)
{
    TestProject *project = create_workflow_project(
        "tasks: [{id: t, command: 'cksum notes.py > {out.o} # MARKED-command', outputs: {o: o}}]\n");
    write_project_file(project, "notes.py", "MARKED-source\n");
    run_shell_checked(project, "umask 022 && chmod 755 . && chmod 600 w.yaml notes.py && xpflow run w.yaml"
                               " && xpflow export last -o crate");
    CHECK_STR(find_public_matches(project, ".xpflow crate", "MARKED"), "");
    CHECK_STR(run_shell(project, "grep -rl MARKED-source .xpflow crate")->out, "");
    CHECK_CONTAINS(run_shell_checked(project, "xpflow why results/w/t/o")->out, "MARKED-command");
}

TEST(a_file_with_an_embedded_private_key_is_not_copied_or_exported)
{
    TestProject *project = create_workflow_project(
        "tasks: [{id: t, command: 'cat {in.i} parse.py | cksum > {out.o}', inputs: {i: project-1f3a.json},"
        " outputs: {o: o}}]\n");
    write_project_file(project, "project-1f3a.json",
                       "{\"private_key\": \"-----BEGIN PRIVATE KEY-----\\n"
                       "MARKED0123456789012345678901234567890123456789\\n\"}\n");
    write_project_file(project, "parse.py", "HEADER = '-----BEGIN PRIVATE KEY-----'\n");
    run_shell_checked(project, "xpflow run w.yaml && xpflow export last -o crate && test -f crate/parse.py");
    CHECK_STR(run_shell(project, "grep -rl MARKED crate .xpflow")->out, "");
}
