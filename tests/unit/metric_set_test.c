#include "support/metrics/metric_set.h"
#include "tests/support/test.h"

/* Returns "NAME=VALUE ...", or the error. */
static const char *parse_metrics(const char *name, const char *text)
{
    g_auto(MetricSet) set = {0};
    g_autoptr(GError) error = NULL;
    g_autoptr(GString) out = g_string_new(NULL);
    if (!metric_set_parse_text(&set, name, text, strlen(text), &error))
        g_string_append(out, error->message);
    for (size_t i = 0; i < set.count; i++) {
        g_string_append_printf(out, "%s%s=", i ? " " : "", set.metrics[i].name);
        metric_append_number(out, set.metrics[i].value);
    }
    return test_format_string("%s", out->str);
}

/* `format` has one %d. */
static const char *join_numbered_items(const char *format, int count, const char *separator)
{
    g_autoptr(GString) out = g_string_new(NULL);
    for (int i = 0; i < count; i++) {
        g_autoptr(GString) item = g_string_new(format);
        g_string_replace(item, "%d", test_format_string("%d", i), 0);
        g_string_append_printf(out, "%s%s", i ? separator : "", item->str);
    }
    return test_format_string("%s", out->str);
}

TEST(json_metrics_include_nested_and_non_finite_numbers)
{
    CHECK_STR(parse_metrics("m.json",
                            "{\"a\":{\"b c\":1e-3},\"n\":NaN,\"i\":-Infinity,\"s\":\"x NaN\",\"t\":true,"
                            "\"big\":123456789012345678901234567890,\"\\u00e9\\n\":2,\"q\":\"NaN\"}"),
              "a.b c=0.001 n=NaN i=-Infinity big=1.2345678901234568e+29 é =2 q=NaN");
    CHECK_STR(parse_metrics("m.JSON", "\xEF\xBB\xBF{\r\n \"f1\": [0.5, 0.25]\r\n}\r\n"),
              "f1.last=0.25 f1[0]=0.5 f1[1]=0.25");
}

TEST(long_arrays_and_large_objects_do_not_hide_other_metrics)
{
    const char *text =
        test_format_string("{\"a\":1,\"loss\":[%s],\"vocabulary\":{%s},\"log\":[%s],\"z\":2}",
                           join_numbered_items("%d", 150, ","), join_numbered_items("\"w%d\":%d", 5000, ","),
                           join_numbered_items("{\"acc\":%d}", 30, ","));
    CHECK_STR(parse_metrics("m.json", text), "a=1 loss.last=149 log.acc.last=29 z=2");
}

TEST(training_logs_give_the_last_value_of_each_metric)
{
    CHECK_STR(parse_metrics("m.jsonl", "{\"epoch\":1,\"loss\":3,\"val\":9}\n\n{\"epoch\":2,\"loss\":NaN}\n"),
              "epoch=2 loss=NaN val=9");
    CHECK_STR(parse_metrics("m.csv", "epoch,loss,val\n0,3,\n0,,9\n1,2,\n"), "epoch=1 loss=2 val=9");
    CHECK_STR(parse_metrics("m.csv",
                            test_format_string("Step\tloss\n%s", join_numbered_items("%d\t%d.5", 900, "\n"))),
              "Step=899 loss=899.5");
}

TEST(quoted_decimals_are_numbers_and_other_text_is_not)
{
    CHECK_STR(parse_metrics("m.json", "{\"acc\": \"0.5\", \"id\": \"12\", \"version\": \"1.2.3\"}"),
              "acc=0.5");
    CHECK_STR(parse_metrics("m.csv", "epoch,loss\n1,0.5\n2,#DIV/0!\n"), "epoch=2 loss=NaN");
}

TEST(tables_as_users_save_them_give_the_same_metrics)
{
    static const char *const texts[] = {"acc,loss\n0.5,2\n",
                                        "\xEF\xBB\xBF\"acc\",\"loss\"\r\n\r\n0.5,2\r\n,\r\n",
                                        "Results\nacc;loss\n0,5;2",
                                        ",acc,loss\n0,0.5,2\n",
                                        "metric,value,users\nacc,0.5,9\nloss,2,9\n",
                                        "acc,0.5\nloss,2\n",
                                        ",0\nacc,0.5\nloss,2\n",
                                        "model\tacc\tloss\nknn\t0.5\t2\n"};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        CHECK_STR(parse_metrics("m.csv", texts[i]), "acc=0.5 loss=2");
    CHECK_STR(parse_metrics("m.csv", "split,acc\ntrain,1\ntest,nan\n"), "train acc=1 test acc=NaN");
}

TEST(data_files_have_no_metrics)
{
    CHECK_STR(parse_metrics("r.csv",
                            test_format_string("user,score\n%s", join_numbered_items("%d,0.5", 201, "\n"))),
              "");
    CHECK_STR(parse_metrics("ids.txt", "1\n2\n3\n"), "");
    CHECK_STR(parse_metrics("log.txt", "3 errors"), "");
    CHECK_STR(parse_metrics("model.pt", "3"), "");
}

TEST(malformed_metrics_are_named_with_their_line)
{
    CHECK_STR(parse_metrics("m.json", "{\n \"a\": 1,\n 'b': 2}"),
              "m.json:3:2: invalid JSON: expected a key in double quotes");
    CHECK_STR(parse_metrics("m.jsonl", "{\"a\":1}\n{\"a\":\n"),
              "m.jsonl:2:6: invalid JSON: expected a value, but the file ends");
    CHECK_STR(parse_metrics("m.csv", "a,b\n1,2\n\n3,4\n5,6,7\n"),
              "m.csv:5:1: the row has 3 fields, and the header has 2");
    CHECK_CONTAINS(parse_metrics("m.json", join_numbered_items("[", 1000, "")), "levels of nesting");
}

TEST(curves_have_the_steps_of_their_records)
{
    const char *text =
        "{\"step\":10,\"loss\":3}\n{\"step\":20,\"val\":5}\n{\"step\":30,\"loss\":1}\n{\"step\":40,\"lo";
    g_auto(MetricSet) set = {.collects_curves = true, .accepts_partial_line = true};
    CHECK(metric_set_parse_text(&set, "m.jsonl", text, strlen(text), NULL));
    CHECK_INT(set.curves->len, 2);
    const MetricCurve *loss = set.curves->pdata[0];
    CHECK_STR(loss->step_name, "step");
    CHECK_INT(loss->points->len, 2);
    CHECK_NEAR(g_array_index(loss->points, CurvePoint, 1).step, 30, 0);
    CHECK_NEAR(g_array_index(loss->points, CurvePoint, 1).value, 1, 0);
}
