#include "tests/support/test_project.h"

/* Returns the rows that `preprocess` reads from the file `input`, separated by spaces, or its error. */
static const char *read_input(const TestProject *project, const char *settings)
{
    const CommandResult *result = run_shell(
        project, "xpflow-task preprocess ratings=input %s -o out >&2 && tail -n +2 out/ratings.csv | xargs",
        settings);
    CHECK(result->status == 0 || result->status == 2);
    return result->status == 0 ? g_strchomp((char *)test_format_string("%s", result->out)) : result->err;
}

static const char *read_text(const char *text, const char *settings)
{
    TestProject *project = test_project_new();
    write_project_file(project, "input", text);
    return read_input(project, settings);
}

TEST(json_lines_reviews_are_read_by_key)
{
    CHECK_STR(
        read_text(
            "{\"overall\": 5.0, \"vote\": \"3\", \"reviewerID\": \"A\", \"asin\": \"007\", \"style\": "
            "{\"x\": 1}, "
            "\"reviewText\": \"a, \\\"b\\\"\\nc\", \"unixReviewTime\": 1400000000}\r\n\r\n"
            "{\"asin\": \"B\", \"unixReviewTime\": 1400000001, \"reviewerID\": \"C\", \"overall\": 2.5}",
            ""),
        "A,007,5,1400000000 C,B,2.5,1400000001");
    CHECK_STR(read_text("{\"user\":1,\"item\":10}\n", ""), "1,10,1");
    CHECK_STR(read_text("{\"b\":1,\"a\":2}\n", "user_column=a item_column=b"), "2,1,1");
}

TEST(json_lines_errors_name_the_line_or_key)
{
    CHECK_CONTAINS(read_text("{\"user\":1,\"item\":2}\n\n{\"user\":1,\"item\":\n", ""),
                   "input:3: expected JSON Lines");
    CHECK_CONTAINS(read_text("{\"user\":1,\"item\":2,\"stars\":3}\n{\"user\":1,\"item\":3}\n", ""),
                   "input:2: the rating is missing");
    CHECK_CONTAINS(read_text("{\"user\":1,\"item\":[2,3]}\n", ""), "the JSON key 'item' contains an array");
    CHECK_CONTAINS(read_text("{\"b\":1,\"a\":2}\n", ""), "cannot identify the user column");
    CHECK_CONTAINS(read_text("[\n {\"user\":1,\"item\":2}\n]\n", ""), "is a JSON array");
}

TEST(converted_lines_may_cross_blocks)
{
    TestProject *project = test_project_new();
    run_shell_checked(
        project,
        "awk 'BEGIN { for (u = 0; u < 30000; u++) { print u, u %% 7, 10 + u %% 9 > \"pairs\"; "
        "printf \"{\\\"user\\\": %%d, \\\"item\\\": %%d, \\\"rating\\\": %%d}\\r\\n\", u, u %% 7, 10 "
        "+ u %% 9 } }' | gzip > json.gz; "
        "for f in pairs json.gz; do xpflow-task preprocess ratings=$f -o out-$f; done; "
        "cmp out-pairs/ratings.csv out-json.gz/ratings.csv");
    CHECK_STR(run_shell_checked(project,
                                "awk 'BEGIN { for (u = 0; u < 30000; u++) { printf u; for (i = 0; i <= u "
                                "%% 6; i++) printf \" %%d\", 100 + i; "
                                "print \"\" } }' > lists; xpflow-task preprocess ratings=lists -o out >&2; "
                                "wc -l < out/ratings.csv")
                  ->out,
              "105001\n");
}

TEST(adjacency_lists_are_detected_unless_they_could_be_a_table)
{
    CHECK_STR(read_text("0 11 12 13 14\n1 11\n2\n3 12 13 \n", ""),
              "0,11,1 0,12,1 0,13,1 0,14,1 1,11,1 3,12,1 3,13,1");
    CHECK_STR(read_text("u1\t5,6,7,8\nu2\t5\n", ""), "u1,5,1 u1,6,1 u1,7,1 u1,8,1 u2,5,1");
    CHECK_CONTAINS(read_text("0 11 12 13 14\n1 11 14 15 16\n", ""), "layout=adjacency");
    CHECK_CONTAINS(read_text("0 11 12 13\n1 11 14 15\n", ""), "layout=adjacency");
    CHECK_STR(read_text("0 11 12\n1 11 14\n", "layout=adjacency"), "0,11,1 0,12,1 1,11,1 1,14,1");
    CHECK_STR(read_text("user,items\nann,Dune,\"Emma, II\"\nbob,Dune\n", "layout=adjacency"),
              "ann,Dune,1 ann,Emma, II,1 bob,Dune,1");
    CHECK_CONTAINS(read_text("1 10 5\n2 11 4 9 9\n3 12 3\n4 12 3\n5 12 3\n", ""), ":2: the row has 5 fields");
}

TEST(matrices_need_a_layout)
{
    const char *labelled = "user,7,8,9\n1,5,0,\n2,NA,2.5,1\n";
    CHECK_CONTAINS(read_text(labelled, ""), "layout=matrix");
    CHECK_STR(read_text(labelled, "layout=matrix"), "1,7,5 2,8,2.5 2,9,1");
    CHECK_STR(read_text(labelled, "layout=matrix unrated=none"), "1,7,5 1,8,0 2,8,2.5 2,9,1");
    CHECK_STR(read_text("movieId,7,8\n1,5,\n2,,3\n", "layout=matrix"), "7,1,5 8,2,3");
    CHECK_STR(read_text("movieId,7,8\nuserId,,\n1,5,\n", "layout=matrix"), "1,7,5");
    CHECK_CONTAINS(read_text("user,Up,Heat,Alien,Dune\n1,5,4,3,2\n2,1,2,3,4\n", ""), "layout=matrix");
    CHECK_CONTAINS(read_text("user,7,8\n1,5,good\n", "layout=matrix"), "input:2: 'good' in column '8'");
    CHECK_CONTAINS(read_text("user,7,8\n1,-5,0\n", "layout=matrix"), "unrated=none");
    const char *bare = "2,0,99,-1.5,99\n1,99,99,99,4\n";
    CHECK_CONTAINS(read_text(bare, ""), "layout=jester");
    CHECK_CONTAINS(read_text(bare, "layout=matrix"), "layout=bare-matrix");
    CHECK_STR(read_text(bare, "layout=jester"), "1,1,0 1,3,-1.5 2,4,4");
    CHECK_STR(read_text("5 0 0\n0 0 3\n", "layout=bare-matrix"), "1,1,5 2,3,3");
    CHECK_STR(read_text(",0,1,2\n0,7,70,3.0\n1,8,80,4.0\n", "layout=rows"), "7,70,3 8,80,4");
}

TEST(unsupported_formats_are_rejected_with_a_conversion_hint)
{
    const char *const cases[][3] = {
        {"printf 'PAR1\\025\\004\\000PAR1' > input", "Parquet", "read_parquet"},
        {"printf 'PAR1\\025\\004\\000PAR1' | gzip > input", "Parquet", "read_parquet"},
        {"printf '\\223NUMPY\\001\\000' > input", "NumPy", "savetxt"},
        {"mkdir xl; echo a > xl/workbook.xml; cmake -E tar cf input --format=zip xl", "xlsx",
         "save it as CSV"},
        {"printf 'version https://git-lfs.github.com/spec/v1\\noid sha256:1\\nsize 1\\n' > input", "Git LFS",
         "git lfs pull"},
        {"printf '%%%%MatrixMarket matrix\\n2 2 1\\n1 1 5\\n' > input", "Matrix Market", "tail"},
        {"printf '<!DOCTYPE html>\\n<html lang=en>\\n' > input", "HTML", "raw data"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        TestProject *project = test_project_new();
        run_shell_checked(project, "%s", cases[i][0]);
        const char *error = read_input(project, "");
        CHECK_CONTAINS(error, cases[i][1]);
        CHECK_CONTAINS(error, cases[i][2]);
    }
    CHECK_STR(read_text("PAR1,a,5\n", ""), "PAR1,a,5");
}

TEST(encoding_setting_decodes_input_that_is_not_utf8)
{
    CHECK_CONTAINS(read_text("Jos\xe9,a,5\n", ""), "encoding=windows-1252");
    CHECK_STR(read_text("Jos\xe9,a,5\n", "encoding=windows-1252"), "José,a,5");
    CHECK_STR(read_text("José,a,5\n", "encoding=windows-1252"), "José,a,5");
    CHECK_CONTAINS(read_text("a,b,5\n", "encoding=latin-one"), "not a known encoding");
}
