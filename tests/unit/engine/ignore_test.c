#include "executor/ignore.h"
#include "tests/support/test.h"

TEST(ignore_patterns_match_paths_and_their_parent_directories)
{
    static const struct {
        const char *pattern, *path;
        bool is_ignored;
    } cases[] = {
        {".git", ".git/refs/heads/main", true},
        {".git", ".github/ci.yaml", false},
        {"*.log", "a/b/train.log", true},
        {"logs/", "a/logs/x", true},
        {"./logs", "a/logs/x", false},
        {"a/*.log", "a/b/x.log", false},
        {"a/**/*.log", "a/b/c/x.log", true},
        {"a/**/*.log", "a/x.log", true},
        {"a/**", "a", false},
        {"a/**", "a/b", true},
        {"lib", "/usr/lib/libc.so", false},
        {"/data/*/cache", "/data/one/cache/x", true},
        {"../shared", "/home/shared/x", true},
        {"../shared", "../shared/x", true},
        {"logs", "/home/project/logs", true},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        CHECK_THAT(is_path_ignored((const char *[]){cases[i].pattern, NULL}, "/home/project",
                                   cases[i].path) == cases[i].is_ignored,
                   "pattern %s, path %s", cases[i].pattern, cases[i].path);
}
