#include "executor/trace/path_classifier.h"
#include "tests/support/test_project.h"

typedef struct {
    const char *path;
    PathClass expected;
} ClassCase;

TEST(paths_are_classified_by_prefix)
{
    static const ClassCase cases[] = {
        {".", PATH_PROJECT},
        {"lib/python/helper.py", PATH_PROJECT},
        {"bin/tool", PATH_PROJECT},
        {"build/module.so", PATH_PROJECT},
        {"results.csv", PATH_PROJECT},
        {"my-site-packages/a.py", PATH_PROJECT},
        {"results/w/t/lib/a", PATH_RESULTS},
        {".xpflow/work/1/out", PATH_STATE},
        {".venv/bin/python", PATH_ENVIRONMENT},
        {".venv/pyvenv.cfg", PATH_ENVIRONMENT},
        {".venv/data.csv", PATH_PROJECT},
        {"node_modules/a/index.js", PATH_ENVIRONMENT},
        {"/opt/conda/share/jupyter/a.json", PATH_ENVIRONMENT},
        {"/opt/jdk/lib/modules", PATH_ENVIRONMENT},
        {"/home/a/.local/lib/python3.11/site-packages", PATH_ENVIRONMENT},
        {"/home/a/R/x86_64-pc-linux-gnu-library/4.2/a", PATH_ENVIRONMENT},
        {"/usr/lib/python3/dist-packages/a.py", PATH_SYSTEM},
        {"/etc/localtime", PATH_SYSTEM},
        {"/dev/null", PATH_SYSTEM},
        {"/scratch/libblas.so.3.1", PATH_SYSTEM},
        {"/scratch/ratings.so.csv", PATH_EXTERNAL},
        {"/dev/shm/ratings.csv", PATH_EXTERNAL},
        {"/opt/data/ratings.csv", PATH_EXTERNAL},
        {"/opt/jdk/share/ratings.csv", PATH_EXTERNAL},
        {"/var/lib/datasets/a", PATH_EXTERNAL},
        {"/home/a/.cache/huggingface/model.bin", PATH_EXTERNAL},
        {"/home/a/.config/tool.toml", PATH_EXTERNAL},
        {"/data/lib/ratings.csv", PATH_EXTERNAL},
        {"/usrdata/a", PATH_EXTERNAL},
        {"../data/a", PATH_EXTERNAL},
    };
    PathClassifier *classifier =
        register_cleanup(path_classifier_new("/p"), (GDestroyNotify)path_classifier_free);
    path_classifier_add_prefix(classifier, ".venv", PREFIX_ENVIRONMENT);
    path_classifier_add_prefix(classifier, "/opt/conda", PREFIX_ENVIRONMENT);
    path_classifier_add_prefix(classifier, "/opt/jdk", PREFIX_INSTALLATION);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        CHECK_THAT(classify_path(classifier, cases[i].path) == cases[i].expected, "%s has class %d, not %d",
                   cases[i].path, classify_path(classifier, cases[i].path), cases[i].expected);
    CHECK_STR(path_classifier_get_environment(classifier, "/opt/conda/lib/R/bin/R"), "/opt/conda");
    CHECK(!path_classifier_get_environment(classifier, "/opt/jdk/bin/java"));
}

TEST(prefixes_are_found_on_disk)
{
    TestProject *top = test_project_new();
    run_shell_checked(top, "mkdir -p p/env p/bin p/lib conda/conda-meta tool/bin tool/lib data/lib; "
                           "touch p/env/pyvenv.cfg");
    const ClassCase cases[] = {
        {"env/bin/python", PATH_ENVIRONMENT},
        {"lib/python/helper.py", PATH_PROJECT},
        {"../conda/etc/a", PATH_ENVIRONMENT},
        {get_project_path(top, "tool/lib/a.jar"), PATH_ENVIRONMENT},
        {get_project_path(top, "data/lib/a.csv"), PATH_EXTERNAL},
    };
    PathClassifier *classifier = register_cleanup(path_classifier_new(get_project_path(top, "p")),
                                                  (GDestroyNotify)path_classifier_free);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        CHECK_THAT(probe_path_class(classifier, cases[i].path) == cases[i].expected, "%s is not of class %d",
                   cases[i].path, cases[i].expected);
}

TEST(only_what_programs_regenerate_is_volatile)
{
    CHECK(is_volatile_path("/opt/conda/var/cache/fontconfig/a.LCK"));
    CHECK(is_volatile_path("/home/a/.jupyter/migrated"));
    CHECK(is_volatile_path("/proc/1/maps"));
    CHECK(!is_volatile_path("/home/a/.jupyter/jupyter_config.py"));
    CHECK(!is_volatile_path("/home/a/.cache/torch/model.pt"));
    CHECK(!is_volatile_path("/dev/shm/ratings.csv"));
}
