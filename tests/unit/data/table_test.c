#include "support/rng.h"
#include "tasks/core/text_decoder.h"
#include "tasks/io/csv_writer.h"
#include "tasks/io/ids.h"
#include "tasks/io/parallel_reader.h"
#include "tests/unit/data/scratch.h"

static void append_rows(GString *text, Table *table, GError **err)
{
    while (table_next(table, err))
        for (size_t i = 0; i < table_get_column_count(table); i++)
            g_string_append_printf(text, "%s%s", i ? "|" : "/", table_get_field(table, i, NULL));
}

static void *parse_chunk(Table *chunk, const void *data G_GNUC_UNUSED, GError **err)
{
    GString *text = g_string_new(NULL);
    append_rows(text, chunk, err);
    return g_string_free(text, *err != NULL);
}

static void append_chunk(const void *rows, void *text)
{
    g_string_append(text, rows);
}

static const char *read_table(const char *path, bool is_chunked)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Table) table = table_open(path, &error);
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; table && i < table_get_column_count(table); i++)
        g_string_append_printf(text, "%s%s", i ? "|" : "", table_get_column_name(table, i));
    if (table && is_chunked)
        parallel_reader_read_table(table, &(ChunkParser){parse_chunk, append_chunk, g_free}, text, &error);
    else if (table)
        append_rows(text, table, &error);
    return test_format_string("%s", error ? error->message : text->str);
}

/* Returns the header and rows as "a|b/1|2", or the error. Checks that chunked parsing has the same result. */
static const char *read_contents(const char *path)
{
    const char *text = read_table(path, false);
    CHECK_STR(read_table(path, true), text);
    return text;
}

/* The last column's numbers, or the error. */
static const char *read_numbers(const char *file)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Table) table = table_open(scratch_create_file(file), &error);
    g_autoptr(GString) text = g_string_new(NULL);
    for (double value; table_next(table, &error) &&
                       table_parse_number(table, table_get_column_count(table) - 1, &value, &error);)
        g_string_append_printf(text, "%s%.10g", text->len ? " " : "", value);
    return test_format_string("%s", error ? error->message : text->str);
}

TEST(every_dialect_parses_to_the_same_table)
{
    const char *files[] = {
        "a,b\n1,x\n2,y\n",
        "a\tb\n1\tx\n2\ty",
        "a;b\r\n1;x\r\n2;y\r\n",
        "a::b\r1::x\r2::y\r",
        "a|b\n1|x\n2|y\n",
        "  a   b\n  1 \t x  \n  2   y\n",
        "\ufeff\"a\",\"b\"\n\"1\", \"x\" \n 2 , y\n",
        "\n\na,b\n\n1,x\n,\n  \n2,y\n\n",
        "sep=;\na;b\n1;x\n2;y\n",
        "My export,\nMade on Monday,\n,\na,b\n1,x\n2,y\n",
        "# a comment, with, commas\na,b\n1,x,\n2,y\n",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        CHECK_STR(read_contents(scratch_create_file(files[i])), "a|b/1|x/2|y");
}

TEST(every_encoding_and_compression_parses_to_the_same_table)
{
    const char *filters[] = {"cat",
                             "iconv -f utf-8 -t latin1",
                             "iconv -f utf-8 -t utf-16",
                             "printf '\\376\\377'; iconv -f utf-8 -t utf-16be",
                             "gzip",
                             "iconv -f utf-8 -t utf-16 | gzip",
                             "cmake -E tar cf a.zip --format=zip plain; cat a.zip",
                             "tar cz plain"};
    text_decoder_set_encoding("latin1");
    for (size_t i = 0; i < G_N_ELEMENTS(filters); i++)
        CHECK_STR(read_contents(scratch_create_filtered_file("a,b\nJosé,1\n", filters[i])), "a|b/José|1");
    text_decoder_set_encoding(NULL);
}

TEST(encoding_other_than_utf8_must_be_named)
{
    const char *encodings[] = {"windows-1251", "shift_jis", "utf-16le"};
    for (size_t i = 0; i < G_N_ELEMENTS(encodings); i++) {
        const char *path = scratch_create_filtered_file(
            "a,b\nда,1\n", test_format_string("iconv -f utf-8 -t %s", encodings[i]));
        CHECK_CONTAINS(read_contents(path), "the setting 'encoding'");
        text_decoder_set_encoding(encodings[i]);
        CHECK_STR(read_contents(path), "a|b/да|1");
        text_decoder_set_encoding(NULL);
    }
}

TEST(first_non_ascii_character_may_be_at_a_block_boundary)
{
    text_decoder_set_encoding("latin1");
    for (size_t length = (1 << 17) - 16; length < (1 << 17) - 4; length++) {
        g_autofree char *filler = g_strnfill(length, 'x');
        const char *ends[] = {"é", "\xe9"};
        for (size_t i = 0; i < 2; i++)
            CHECK(g_str_has_suffix(
                read_contents(scratch_create_file(test_format_string("a,b\n1,%s%s\n2,y\n", filler, ends[i]))),
                "xé/2|y"));
    }
    text_decoder_set_encoding(NULL);
}

TEST(quotes_escape_separators_and_line_breaks)
{
    CHECK_STR(read_contents(scratch_create_file("a,b\n\"x,\"\"y\"\"\",\"1\n2\"\n")), "a|b/x,\"y\"|1\n2");
    CHECK_STR(read_contents(scratch_create_file("a::b\n1::x:y\n123456789012345:::z\n")),
              "a|b/1|x:y/123456789012345|:z");
    CHECK_STR(read_contents(scratch_create_file("a::b\n1::\"Great\" Cats: 2\n")), "a|b/1|\"Great\" Cats: 2");
}

TEST(invalid_rows_are_reported_with_line_numbers)
{
    CHECK_CONTAINS(read_contents(scratch_create_file("Title\n\na,b\n\"1\n\",2\r\n\n3\n")),
                   "in.txt:7: the row has 1 field, and the header has 2");
    CHECK_CONTAINS(read_contents(scratch_create_file("a,b\n1,2,5\n3,4,5\n5,6,5\n")),
                   "in.txt:2: the row has 3 fields");
    CHECK_CONTAINS(read_contents(scratch_create_file("a,b\n1,2\n3,\"4\n5,6\n")),
                   "in.txt:3: a quote is opened and never closed");
    CHECK_CONTAINS(read_numbers("a,b\n1,2\n1,two\n"), "in.txt:3: 'two' in column 'b' is not a number");
}

TEST(unreadable_files_report_the_cause)
{
    CHECK_CONTAINS(read_contents(scratch_create_file("\n \n")), "is empty");
    CHECK_CONTAINS(read_contents(test_project_new()->root), "is a directory");
    CHECK_CONTAINS(read_contents(get_project_path(test_project_new(), "absent")), "No such file");
    CHECK_CONTAINS(read_contents(scratch_create_filtered_file("a,b\n", "cat; head -c 3 /dev/zero")),
                   "is not text");
    CHECK_CONTAINS(read_contents(scratch_create_filtered_file("", "seq 50000 | gzip | head -c 50000")),
                   "cannot read");
    CHECK_CONTAINS(read_contents(scratch_create_filtered_file("", "touch b; tar c plain b")),
                   "must contain one file, but contains plain, b");
}

TEST(local_number_formats_are_read_unless_ambiguous)
{
    CHECK_STR(read_numbers("a;b\n1;3,5\n1;1,250\n1;1.234,5\n1;1 234,5\n1;−2\n"), "3.5 1.25 1234.5 1234.5 -2");
    CHECK_STR(read_numbers("a,b\n1,\"1,234.5\"\n1,\"1,234,567\"\n1,1.234\n1,+2e3\n"),
              "1234.5 1234567 1.234 2000");
    CHECK_CONTAINS(read_numbers("a;b\n1;7\n1;1,234\n"),
                   ":3: '1,234' in column 'b' could have decimals or thousands");
    CHECK_CONTAINS(read_numbers("a;b\n1;0,5\n1;1.234\n"),
                   ":3: '1.234' in column 'b' could have decimals or thousands");
    CHECK_CONTAINS(read_numbers("a;b\n1;1,2,3\n"), "is not a number");
}

TEST(input_exceeding_a_limit_is_rejected)
{
    CHECK_CONTAINS(read_contents(scratch_create_filtered_file("", "head -c 40000000 /dev/zero | tr '\\0' x")),
                   ":1: the row is longer than the limit of 16 MiB");
    CHECK_CONTAINS(read_contents(scratch_create_filtered_file(
                       "", "echo a,b; seq -f %g,1 99; head -c 20000000 /dev/zero | tr '\\0' x")),
                   ":101: the row is longer");
    CHECK_CONTAINS(read_contents(scratch_create_filtered_file("", "seq -s, 100001")),
                   "more than 100000 fields");
}

TEST(unterminated_last_line_after_a_block_boundary_is_read)
{
    enum { BLOCK_SIZE = 128 * 1024 };
    for (size_t overflow_length = 0; overflow_length < 24; overflow_length++) {
        g_autoptr(GString) text = g_string_new("a,b\n");
        while (text->len < BLOCK_SIZE - 100)
            g_string_append(text, "1,some text\n");
        for (g_string_append(text, "2,"); text->len < BLOCK_SIZE - 12 + overflow_length;)
            g_string_append_c(text, 'x');
        CHECK(g_str_has_suffix(read_contents(scratch_create_file(g_string_append(text, "\n3,end")->str)),
                               "xx/3|end"));
    }
}

static char *generate_random_text(Rng *rng)
{
    static const char *const fragments[] = {"a",  "7", ",",  "\"", "\n", "\r",          " ",
                                            "\t", ";", "::", "é",  "# ", "longer piece"};
    GString *text = g_string_new(NULL);
    for (uint64_t n = 1 + rng_next_bounded(rng, 6); n > 0; n--)
        g_string_append(text, fragments[rng_next_bounded(rng, G_N_ELEMENTS(fragments))]);
    return g_string_free(text, FALSE);
}

static void write_random_row(CsvWriter *out, size_t row, const void *seed)
{
    Rng rng = rng_from_seed(*(const uint64_t *)seed, row);
    g_autofree char *text = generate_random_text(&rng);
    csv_write_text(out, text);
    csv_write_double(out, rng_next_normal(&rng));
    csv_write_int(out, (int64_t)row);
}

TEST(random_rows_round_trip_in_order)
{
    for (uint64_t seed = 0; seed < 60; seed++) {
        size_t count = seed ? seed % 6 : 40000, row = 0;
        const char *path = scratch_create_file("");
        g_autoptr(GError) error = NULL;
        g_autoptr(CsvWriter) out = csv_writer_open(path, "text,value,row", &error);
        csv_write_rows(out, count, write_random_row, &seed);
        CHECK(csv_writer_finish(out, &error));
        g_autoptr(Table) table = table_open(path, &error);
        for (double value; table_next(table, &error); row++) {
            Rng rng = rng_from_seed(seed, row);
            g_autofree char *text = generate_random_text(&rng);
            CHECK_STR(table_get_field(table, 0, NULL), text);
            CHECK(table_parse_number(table, 1, &value, &error) && value == rng_next_normal(&rng));
        }
        CHECK_THAT(!error, "%s", error->message);
        CHECK_INT(row, count);
        CHECK(g_str_has_prefix(read_contents(path), "text|value|row"));
    }
}

TEST(first_invalid_row_is_reported_regardless_of_thread_order)
{
    const char *path = scratch_create_filtered_file("", "echo a,b; seq -f '\"%g\n\",1\r' 50000; seq 200000");
    CHECK_CONTAINS(read_contents(path), ":100002: the row has 1 field");
}

TEST(quoted_field_may_span_chunks)
{
    g_autofree char *filler = g_strnfill(1 << 18, 'x');
    const char *rows = "1,2\n1,2\n1,2\n1,2\n1,2\n1,2\n1,2\n1,2\n";
    const char *text =
        read_contents(scratch_create_file(test_format_string("a,b\n%s3,\"Cats\n4,7\" %s\n", rows, filler)));
    CHECK_CONTAINS(text, "/3|\"Cats/4|7\" xxx");
}

TEST(full_disk_is_reported)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(CsvWriter) out = csv_writer_open("/dev/full", "a,b", &error);
    CHECK(!csv_writer_finish(out, &error));
    CHECK_CONTAINS(error->message, "No space left");
}

TEST(ids_sort_by_value_then_by_bytes)
{
    const char *names[] = {"b",   "10", "a long id, number 2", "9",
                           "007", "7",  "a long id, number 1", "100000000000000000000"};
    const uint32_t expected[] = {7, 3, 6, 2, 0, 1, 5, 4};
    g_autoptr(Ids) ids = ids_new();
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(names); i++)
        CHECK_INT(ids_intern(ids, names[i % 8], strlen(names[i % 8])), i % 8);
    CHECK_INT(ids_find(ids, "07", 2), ID_NONE);
    g_autofree uint32_t *ranks = ids_compute_ranks(ids);
    assert_memory_equal(ranks, expected, sizeof expected);
}
