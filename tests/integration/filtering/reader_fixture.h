/* reader_fixture.h: a project with one reader, in readers/me/, who runs workflows/digest.yaml. */
#pragma once

#include "tests/support/test_project.h"

/* Serves the project's site/ on loopback (see serve_site.py), and returns its URL, with no final slash. */
const char *reader_start_server(const TestProject *project);
/* Writes `count` text files about each of sailing, baking and chess, in subdirectories of `directory`. Each
 * title starts with its topic. */
void reader_write_topics(const TestProject *project, const char *directory, int count);
void reader_write_page(const TestProject *project, const char *name, const char *title, const char *body);

/* Both return the digest's HTML. The project is the home directory. */
const char *reader_run_workflow(const TestProject *project, const char *options);
const char *reader_run_task(const TestProject *project, const char *settings);
const CommandResult *reader_run_task_unchecked(const TestProject *project, const char *settings);

/* The titles on a page, sorted, each followed by a semicolon. */
const char *reader_list_titles(const char *page);
int reader_count_occurrences(const char *text, const char *substring);
/* Returns "ID,RATING" rows for the items of `page`: 5 if the title starts with `liked_prefix`, otherwise 1.
 */
const char *reader_format_ratings(const char *page, const char *liked_prefix);
