/* Stored dependency sets must keep validating, so the value of each tag is pinned to its definition. */
#include "executor/trace/portable_paths.h"
#include "tests/support/test_project.h"

TEST(each_stored_tag_keeps_its_value)
{
    TestProject *project = test_project_new();
    run_shell_checked(project, "mkdir -p d/s && printf text > d/A.java && ln -s d/s l");
    static const struct {
        char tag;
        const char *path, *hashed_text; /* NULL if the value is CONTENT_MISSING */
    } cases[] = {
        {'f', "d/A.java", "text"}, {'w', "d/A.java", "text"},   {'f', "none", NULL}, {'l', "d", "A.java/s/"},
        {'l', "none", NULL},       {'j', "d", "A.java/"},       {'r', "l", "d/s"},   {'s', "l", "d/s"},
        {'s', "d", NULL},          {'e', "d", "fA.java/ds/"},   {'e', "none", ""},   {'e', ".", "dd/sl/"},
        {'n', "d//s", "A.java/"},  {'v', "XPFLOW_UNSET", NULL},
    };
    FileContext vantage = {project->root,
                           register_cleanup(digest_cache_new(NULL, NULL), (GDestroyNotify)digest_cache_free)};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const char *text = cases[i].hashed_text;
        FileDigest expected =
            text ? (FileDigest){'f', compute_digest(text, strlen(text))} : (FileDigest){.kind = '-'};
        FileDigest actual = evaluate_dependency(&vantage, cases[i].tag, cases[i].path);
        CHECK_THAT(file_digest_equal(&actual, &expected), "tag %c of %s has another value", cases[i].tag,
                   cases[i].path);
    }
}

TEST(a_set_without_portable_paths_loads_unchanged)
{
    DependencyList *list = dependency_list_new();
    for (const char *const *path = (const char *const[]){"~/a", "HOME", "/HOME/a", "../a", NULL}; *path;
         path++)
        dependency_list_add(list, DEPENDENCY_PATH, *path, (FileDigest){.kind = CONTENT_MISSING});
    GBytes *set = register_cleanup(dependency_list_finish(list), (GDestroyNotify)g_bytes_unref);
    CHECK(
        g_bytes_equal(register_cleanup(expand_dependencies("/p", set), (GDestroyNotify)g_bytes_unref), set));
}
