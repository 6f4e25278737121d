#include "engine/workflow/value_table.h"

#include "tests/support/test.h"

/* "LABEL(field=value field=value) LABEL...", or the error. */
static const char *parse_table(const char *path, const char *text, bool is_sample_sheet)
{
    g_auto(Arena) arena = {0};
    g_autoptr(GArray) values = g_array_new(FALSE, FALSE, sizeof(Value));
    g_autoptr(GError) error = NULL;
    if (!value_table_parse(&arena, &(TableText){path, text, strlen(text), is_sample_sheet}, values, &error))
        return test_format_string("%s", error->message);
    g_autoptr(GString) description = g_string_new(NULL);
    for (guint i = 0; i < values->len; i++) {
        const Value *value = &g_array_index(values, Value, i);
        g_string_append_printf(description, "%s%s", i ? " " : "", value->label);
        for (size_t k = 0; k < value->fields.count; k++)
            g_string_append_printf(description, "%s%s=%s%s", k ? " " : "(", value->fields.items[k].name,
                                   value->fields.items[k].value, k + 1 == value->fields.count ? ")" : "");
    }
    return test_format_string("%s", description->str);
}

TEST(a_sample_sheet_gives_the_same_rows_however_it_was_saved)
{
    static const KeyValue sheets[] = {
        {"s.csv", "name,lr\na,0.10\nb,1e-5\n"},
        {"s.csv", "\xef\xbb\xbfname,lr\r\na,0.10\r\nb,1e-5"},
        {"s.csv", "name,lr\ra,0.10\rb,1e-5\r"},
        {"S.CSV", "Name;lr\n\"a\";\"0.10\"\nb;1e-5\n"},
        {"s.csv", "sep=;\nname;lr\na;0.10\nb;1e-5\n"},
        {"s.csv", "Samples of May,\n,\nname,lr\na,0.10\n,\n\nb,1e-5\n,\n"},
        {"s.csv", "Samples, May\n\nname;lr\na;0.10\nb;1e-5\n"},
        {"s.csv", "# exported, by hand\nname, lr\na , 0.10\nb, 1e-5\n"},
        {"s.csv", "name,lr,,\na,0.10,,\nb,1e-5,,\n"},
        {"s.csv", "\"\",name,lr\n1,a,0.10\n2,b,1e-5\n"},
        {"s.tsv", "name\tlr\na\t0.10\nb\t1e-5\n"},
        {"s.txt", "name\tlr\na\t0.10\nb\t1e-5\n"},
        {"s.json", "[{\"name\": \"a\", \"lr\": 0.10},\n {\"name\": \"b\", \"lr\": 1e-5}]\n"},
        {"s.jsonl", "{\"name\": \"a\", \"lr\": 0.10}\n{\"name\": \"b\", \"lr\": 1e-5}\n"},
        {"s.yaml", "- {name: a, lr: 0.10}\n- name: b\n  lr: 1e-5\n"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(sheets); i++)
        CHECK_STR(parse_table(sheets[i].name, sheets[i].value, true), "a(name=a lr=0.10) b(name=b lr=1e-5)");
}

TEST(the_values_of_one_column_may_contain_any_separator)
{
    CHECK_STR(parse_table("s.csv", "name\nnew york\nlos angeles\n", true),
              "new%20york(name=new york) los%20angeles(name=los angeles)");
    CHECK_STR(parse_table("s.csv", "name\na;b\nc;d\n", true), "a%3Bb(name=a;b) c%3Bd(name=c;d)");
    CHECK_STR(parse_table("s.tsv", "name\na,b\nc,d\n", true), "a%2Cb(name=a,b) c%2Cd(name=c,d)");
}

TEST(headings_become_names_that_a_placeholder_can_have)
{
    CHECK_STR(parse_table("s.csv", "Sample ID,dose (mg)\nx,\"1,5\"\n", true),
              "x-1%2C5(Sample_ID=x dose_mg=1,5)");
    CHECK_STR(parse_table("s.json",
                          "{\"label\": \"w\", \"best\": {\"loss\": NaN}, \"l\": [1, true], \"n\": null}",
                          false),
              "w(label=w best_loss=NaN l=1,true n=)");
}

TEST(lines_and_arrays_give_plain_values)
{
    CHECK_STR(parse_table("o.txt", " a \r\n\nb,c\n7", false), "a b%2Cc 7");
    CHECK_STR(parse_table("o.json", "[1.50, \"x \\\" 2\", \"\\ud83d\\ude00\"]", false),
              "1.50 x%20%22%202 %F0%9F%98%80");
}

TEST(a_table_without_rows_has_no_values)
{
    static const KeyValue tables[] = {{"o.txt", ""},        {"o.csv", ""},    {"o.csv", "a,b\n"},
                                      {"o.json", " [ ]\n"}, {"o.json", "{}"}, {"o.yaml", ""},
                                      {"o.yaml", "[]"},     {"o.jsonl", ""}};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        CHECK_STR(parse_table(tables[i].name, tables[i].value, false), "");
}

TEST(a_malformed_table_is_named_with_its_line)
{
    static const char *const cases[][3] = {
        {"o.csv", "a,b\nx,y\n\nx,y,z\n", "o.csv:4:1: this row has 3 fields, and the header has 2"},
        {"o.csv", "a,b\nx,y,z\np,q,r\n", "o.csv:2:1: this row has 3 fields, and the header has 2"},
        {"o.csv", "a,b\n\"x\ny\",1\nz\n", "o.csv:4:1: this row has 1 field, and the header has 2"},
        {"o.csv", "a,b\n1,\"2\n", "o.csv:2:1: this row has a quote that is never closed"},
        {"o.csv", "a,a\n1,2\n", "o.csv:1:1: two columns are called 'a'"},
        {"o.csv", "a,,b\n1,2,3\n", "o.csv:2:1: column 2 has a value and no heading"},
        {"o.csv", "a,b\n1,2\n1,2\n", "the value '1-2' is there twice"},
        {"o.csv", "a,b\n\xe9,2\n", "o.csv:2:1: the byte 0xe9 is not UTF-8 text"},
        {"o.json", "", "this file is empty"},
        {"o.json", "oops", "this file is neither"},
        {"o.json", "[1,\n2 3]", "o.json:2:1: this is not valid JSON: expected , or ]"},
        {"o.json", "[{\"a\": 1},\n{\"a\":\n", "o.json:3:1: this is not valid JSON"},
        {"o.json", "[1] 2", "text follows the array"},
        {"o.json", "[1,]", "this is not valid JSON"},
        {"o.json", "[{\"a\": [{}]}]", "a list in a row can hold only numbers and strings"},
        {"o.yaml", "just text", "o.yaml:1:1: a table is a list of maps"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        CHECK_CONTAINS(parse_table(cases[i][0], cases[i][1], false), cases[i][2]);
        CHECK_CONTAINS(parse_table(cases[i][0], cases[i][1], true), cases[i][2]);
    }
}
