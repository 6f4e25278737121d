#include "tests/support/test_project.h"

TEST(fit_halves_a_tuned_rate_that_diverges_but_not_the_users_own)
{
    TestProject *project = test_project_new();
    write_project_file(project, "settings.csv",
                       "setting,value\nmodel,bpr\nrate,0.3\nl2,0.0005\ndecay,true\nblocks,true\n");
    run_shell_checked(project, "xpflow task synthesize users=120 items=120 ratings=7000 -o .");
    CHECK_CONTAINS(
        run_shell_checked(project, "xpflow task fit train=ratings.csv settings=settings.csv -o .")->out,
        "diverged with the tuned rate 0.3");
    run_shell_checked(project, "xpflow task recommend fitted=model.bin -o .");
    const CommandResult *result = run_shell(
        project,
        "xpflow task fit train=ratings.csv model=bpr rate=0.3 l2=0.0005 decay=true blocks=true -o .");
    CHECK_INT(result->status, EXIT_BAD_INPUT);
    CHECK_CONTAINS(result->err, "lower its `rate`");
}
