/* provenance_fixture.h: a small experiment to ask questions about, and ways to read the answers. */
#pragma once

#include "tests/integration/engine_support.h"

#define GIT "git -c user.name=t -c user.email=t@example.org -c protocol.file.allow=always "

/* data.txt goes through `prepare`, then `score` for l2=1 and l2=2, then `table`. `score` runs score.sh, which
 * reads factor.sh; neither is declared. */
TestProject *create_study(void);
/* The same, committed to a new repository. */
TestProject *create_study_in_git(void);
void commit_study(const TestProject *project);
const char *get_head_commit(const TestProject *project);

/* The document that `xpflow ARGUMENTS --json` prints. It must succeed. */
json_t *query_study(const TestProject *project, const char *arguments);
/* The value at a path such as "runs/0/status", as text; NULL if there is none. */
const char *get_json_path(const json_t *document, const char *path);
/* That of each item of a list, separated by spaces. */
const char *join_json_fields(const json_t *document, const char *list, const char *path);
