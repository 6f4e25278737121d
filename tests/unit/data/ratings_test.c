#include "tasks/data/ratings_file.h"
#include "tests/unit/data/scratch.h"

/* The rows as "user item rating time; ...", or the error. */
static const char *read_rows_with_format(const char *file, RatingsFormat format)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Ids) users = ids_new(), items = ids_new();
    g_autoptr(Ratings) ratings =
        ratings_read_with_format(scratch_create_file(file), &format, users, items, NULL, &error);
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t row = 0; ratings && row < ratings->count; row++) {
        g_string_append_printf(text, "%s%s %s %g", row ? "; " : "", ids_get_name(users, ratings->user[row]),
                               ids_get_name(items, ratings->item[row]), ratings->rating[row]);
        if (ratings->time)
            g_string_append_printf(text, " %" G_GINT64_FORMAT, ratings->time[row]);
    }
    return test_format_string("%s", error ? error->message : text->str);
}

static const char *read_rows(const char *file)
{
    return read_rows_with_format(file, (RatingsFormat){0});
}

TEST(columns_are_found_by_name_or_position)
{
    const char *files[] = {
        "7,b,3.5\n2,a,4\n",
        "7 b 3,5\n2 a 4,0\n",
        "7::b::3.5::0\n2::a::4::0\n",
        "7;b;3,5\n2;a;4\n",
        "Rating,Movie ID,USER_ID\n3.5,b,7\n4,a,2\n",
        "user_id:token\titem_id:token\trating:float\n7\tb\t3.5\n2\ta\t4\n",
        ",userId,movieId,rating\n0,7.0,b,3.5\n1,2.0,a,4.0\n",
        "who,what,how\n7,b,3.5\n2,a,4\n",
        "Usuário;Filme;Nota\n7;b;3,5\n2;a;4\n",
        "User-ID;ISBN;Book-Rating\n7;b;3.5\n2;a;4\n",
        "userID\tartistID\tweight\n7\tb\t3.5\n2\ta\t4\n",
        "id,title,item,user,liking\n1,B,b,7,3.5\n2,A,a,2,4\n",
        "Ratings, as of March, final\nuser,item,rating\n7,b,3.5\n2,a,4\n",
        "Our ratings\n7,b,3.5\n2,a,4\n",
        "# item user rating\nb 7 3.5\na 2 4\n",
        "user,item,rating,2024\n7,b,3.5,x\n2,a,4,y\n",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        CHECK_THAT(g_str_equal(read_rows(files[i]), "7 b 3.5; 2 a 4"), "%s gave %s", files[i],
                   read_rows(files[i]));
    CHECK_STR(read_rows("0,1,2,3\n7,8,4,900000000\n"), "7 8 4 900000000");
}

TEST(file_without_ratings_is_implicit_feedback)
{
    CHECK_STR(read_rows("ann,dune\nbob,emma\n"), "ann dune 1; bob emma 1");
    CHECK_STR(read_rows("user,thing\nann,dune\n"), "ann dune 1");
    CHECK_STR(read_rows("1,2,900000000\n"), "1 2 1 900000000");
    CHECK_STR(read_rows("userId,movieId,tag,timestamp\n1,2,funny,5\n"), "1 2 1 5");
}

TEST(ambiguous_columns_must_be_named)
{
    const char *file = "user,item,price,liking\n1,2,9.99,4\n";
    CHECK_CONTAINS(read_rows(file), "cannot identify the rating column");
    CHECK_STR(read_rows_with_format(file, (RatingsFormat){.columns[ROLE_RATING] = "Liking"}), "1 2 4");
    CHECK_STR(read_rows_with_format(file, (RatingsFormat){.columns[ROLE_RATING] = "none"}), "1 2 1");
    CHECK_STR(read_rows_with_format("5,2,1\n", (RatingsFormat){.columns = {"3", "2", "1"}}), "1 2 5");
    CHECK_CONTAINS(read_rows_with_format(file, (RatingsFormat){.columns = {"buyer"}}),
                   "has no column 'buyer'; its columns are user, item");
    CHECK_CONTAINS(read_rows("user,item,rating,rating\n1,2,3,4\n"), "two columns named 'rating'");
}

TEST(invalid_row_is_never_dropped_silently)
{
    CHECK_CONTAINS(read_rows("1,2\n1,3,4\n1,4,4\n1,5,4\n"),
                   ":2: the row has 3 fields, and the first row has 2");
    CHECK_CONTAINS(read_rows("u1,i1\nu1,i2,4\nu1,i3,4\n"), ":2: the row has 3 fields");
    CHECK_CONTAINS(read_rows("u1,i1,NA\nu1,i2,4\n"), ":1: the rating is missing");
    CHECK_CONTAINS(read_rows("ann,dune,\nbob,emma,4\n"), ":1: the rating is missing");
    CHECK_CONTAINS(read_rows("1,2,good\n1,3,4\n"), ":1: 'good' in column '3' is not a number");
    CHECK_CONTAINS(read_rows("user,item,rating\n1,2,3\n1,,3\n"), ":3: the item is missing");
    CHECK_CONTAINS(read_rows("user,item,rating\n1,2,3,5\n1,3,4,5\n"), ":2: the row has 4 fields");
    CHECK_CONTAINS(read_rows("1,2,3,900000000\n1,3,3,\n"), ":2: the time is missing");
    CHECK_CONTAINS(read_rows("user,item,rating\n"), "has no ratings");
}

TEST(duplicate_pairs_follow_the_selected_policy)
{
    const char *file = "1,a,2,30\n2,a,1,5\n1,a,6,20\n1,a,1,10\n";
    const char *expected[] = {"2 a 1 5; 1 a 1 10", "1 a 2 30; 2 a 1 5",
                              "1 a 2 30; 2 a 1 5", "2 a 1 5; 1 a 1 10",
                              "2 a 1 5; 1 a 3 30", "2 a 1 5; 1 a 9 30",
                              "2 a 1 5; 1 a 6 20", "user '1' has item 'a' more than once"};
    for (DuplicatePolicy policy = DUPLICATES_LAST; policy <= DUPLICATES_ERROR; policy++)
        CHECK_CONTAINS(read_rows_with_format(file, (RatingsFormat){.duplicates = policy}), expected[policy]);
}

TEST(missing_ratings_follow_the_selected_policy)
{
    const char *file = "1,a,1\n2,b,2\n2,a,6\n1,b,NA\n";
    CHECK_STR(read_rows_with_format(file, (RatingsFormat){.missing_policy = MISSING_DROP}),
              "1 a 1; 2 b 2; 2 a 6");
    CHECK_CONTAINS(read_rows_with_format(file, (RatingsFormat){.missing_policy = MISSING_MEAN}), "1 b 3");
    CHECK_CONTAINS(read_rows_with_format(file, (RatingsFormat){.missing_policy = MISSING_USER_MEAN}),
                   "1 b 1");
    CHECK_CONTAINS(read_rows_with_format(file, (RatingsFormat){.missing_policy = MISSING_ITEM_MEAN}),
                   "1 b 2");
}

TEST(every_time_format_parses_to_the_same_timestamp)
{
    const char *times[] = {"1710513000",
                           "1710513000.25",
                           "1710513000000",
                           "1.710513e18",
                           "2024-03-15 14:30",
                           "2024/3/15 14:30:00",
                           "2024-03-15T14:30:00.000Z",
                           "2024-03-15T11:30:00-03:00",
                           "15.03.2024 14:30",
                           "15/03/24 14:30",
                           "3/15/2024 2:30 PM",
                           "15-Mar-2024 14:30",
                           "March 15th, 2024 2:30pm",
                           "Fri, 15 Mar 2024 14:30:00 GMT",
                           "20240315T143000Z",
                           "1,710,513,000",
                           "45366.6041667"};
    for (size_t i = 0; i < G_N_ELEMENTS(times); i++) {
        const char *read = read_rows(test_format_string("user;item;rating;date\n1;2;3;%s\n", times[i]));
        CHECK_THAT(g_str_equal(read, "1 2 3 1710513000"), "%s gave %s", times[i], read);
    }
    CHECK_STR(read_rows("1,2,3,20240315\n"), "1 2 3 1710460800");
    CHECK_CONTAINS(read_rows("user,item,date\n1,2,2023-02-29\n"),
                   ":2: '2023-02-29' in column 'date' is not a date");
}

TEST(ambiguous_date_order_is_an_error)
{
    CHECK_STR(read_rows("1,a,3,01/02/1970\n1,b,3,01/13/1970\n"), "1 a 3 86400; 1 b 3 1036800");
    CHECK_STR(read_rows("1,a,3,02/01/1970\n1,b,3,13/01/1970\n"), "1 a 3 86400; 1 b 3 1036800");
    CHECK_CONTAINS(read_rows("1,a,3,01/02/1970\n"), ":1: '01/02/1970' could have the day or the month first");
    CHECK_STR(read_rows_with_format("1,a,3,01/02/1970\n", (RatingsFormat){.date_order = DATES_MONTH_FIRST}),
              "1 a 3 86400");
    CHECK_CONTAINS(read_rows("1,a,3,13/01/1970\n1,b,3,01/13/1970\n"),
                   ":2: '01/13/1970' is not a date with the day first");
}

TEST(groups_preserve_file_order)
{
    g_autoptr(Ids) users = ids_new(), items = ids_new();
    g_autoptr(Ratings) ratings =
        ratings_read(scratch_create_file("9,z,1\n3,a,2\n9,a,3\n"), users, items, NULL);
    g_autoptr(RatingGroups) by_user = ratings_group_by_user(ratings),
                            by_item = ratings_group_by_item(ratings);
    assert_memory_equal(by_user->start, ((size_t[]){0, 2, 3}), 3 * sizeof(size_t));
    assert_memory_equal(by_user->rating, ((double[]){1, 3, 2}), 3 * sizeof(double));
    assert_memory_equal(by_item->other, ((uint32_t[]){0, 1, 0}), 3 * sizeof(uint32_t));
}
