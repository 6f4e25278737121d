#include "tests/integration/provenance/repository_fixture.h"

const RepositoryKind repository_kinds[] = {
    {"default", "", "true"},
    {"sha256", "--object-format=sha256", "true"},
    {"reftable", "--ref-format=reftable", "true"},
    {"split index", "", "git update-index --split-index"},
    {"sparse checkout", "", "git sparse-checkout set --no-cone '/*' '!/other/'"},
    {"sparse index", "", "git sparse-checkout set --sparse-index src data"},
    {"partial clone", "",
     "git config uploadpack.allowFilter true && mv .git .origin && git clone -q --sparse --filter=blob:none "
     "file://$PWD/.origin .clone && git -C .clone sparse-checkout set src data && mv .clone/.git . && "
     "rm -rf .clone .origin other"},
    {"other owner", "", "test $(id -u) = 0 && chown -R 61001 .git && chown 61001 ."},
    {0},
};

bool create_repository(const TestProject *project, const RepositoryKind *kind)
{
    write_project_file(project, "other/unused.txt", "unused\n");
    if (run_shell(project, "git init -q -b main %s .", kind->init_options)->status != 0)
        return false;
    run_shell_checked(project, "git add -A . && " GIT "commit -qm one && git tag v1");
    const CommandResult *setup = run_shell(project, "%s", kind->setup);
    CHECK_THAT(setup->status == 0 || g_str_equal(kind->name, "other owner"), "%s: %s", kind->name,
               setup->err);
    return setup->status == 0;
}

const char *find_public_matches(const TestProject *project, const char *directory, const char *marker)
{
    return run_shell(project,
                     "find %s -type d ! -perm -o+x -prune -o -type f -perm -o+r -exec grep -l -e %s {} +",
                     directory, marker)
        ->out;
}
