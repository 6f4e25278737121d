#include "tasks/core/text_decoder.h"
#include "tasks/data/item_features.h"
#include "tests/unit/data/scratch.h"

static const char *analyze_text(const char *text, AnalyzerOptions options)
{
    g_autoptr(Analyzer) analyzer = analyzer_new(&options);
    return register_cleanup(g_strjoinv(" ", (char **)analyzer_extract_terms(analyzer, text)), g_free);
}

/* Item 1's features as "name*value ...", or the error. */
static const char *format_first_item(const char *path, ItemOptions options)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Ids) items = ids_new();
    ids_intern(items, "1", 1);
    g_autoptr(ItemFeatures) read = item_features_read(path, items, &options, &error);
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; read && i < read->vectors->start[1]; i++) {
        g_string_append_printf(text, "%s%s", i ? " " : "",
                               ids_get_name(read->features, read->vectors->column[i]));
        if (read->vectors->value[i] != 1)
            g_string_append_printf(text, "*%.6g", read->vectors->value[i]);
    }
    return test_format_string("%s", error ? error->message : text->str);
}

static const char *format_term_counts(const char *file)
{
    return format_first_item(scratch_create_file(file), (ItemOptions){.weighting = WEIGHT_COUNTS});
}

TEST(text_becomes_stems_without_stop_words)
{
    const char *text = "The Children’s RUNNING stories, and why we don't read them (1995)";
    CHECK_STR(analyze_text(text, (AnalyzerOptions){0}), "children run stori read 1995");
    CHECK_STR(
        analyze_text(text, (AnalyzerOptions){.stop_words = STOP_WORDS_COMMONEST, .skip_stemming = true}),
        "childrens running stories why we dont read them 1995");
    AnalyzerOptions portuguese = {.language = (const Language *)languages[1]};
    CHECK_STR(analyze_text("As MENINAS não estão cantando", portuguese), "menin cant");
    CHECK_STR(analyze_text("CAFÉ cafe\u0301", (AnalyzerOptions){0}), "café café");
}

TEST(common_item_file_formats_are_read)
{
    CHECK_STR(format_term_counts("1::Toy Story::Animation|Comedy\n2::Heat::Action\n"),
              "2:stori 2:toy 3=Animation 3=Comedy");
    CHECK_STR(
        format_term_counts("movieId,title,genres\n1,\"Heat, The\",Film Noir\n2,Up,(no genres listed)\n"),
        "genres=Film Noir title:heat");
    CHECK_STR(
        format_term_counts("userId,movieId,tag,timestamp\n5,1,dark,99\n6,1,Dark humor,99\n1,2,fun,99\n"),
        "tag:dark*2 tag:humor");
    CHECK_STR(format_term_counts("15::1::dark::1215184630\n1::2::fun::1215184630\n"), "3:dark");
    CHECK_STR(format_term_counts("item_id:token\tmovie_title:token_seq\trelease_year:token\tclass:token_"
                                 "seq\n1\tHeat\t1995\tAction Crime\n"),
              "class=Action class=Crime movie_title:heat release_year=1995");
    CHECK_STR(format_term_counts(
                  "id,price,url,Action,Drama,tags\n1,9.5,https://x.example/1,1,0,\"['a b', 'c']\"\n"),
              "Action tags=a b tags=c");
    CHECK_STR(format_term_counts("item,description\n1,<p>Caf&eacute;</p><p class=x>x < y</p>\n"),
              "description:café description:x description:y");
    CHECK_STR(format_term_counts("x,Game\ny,Up\n1,Heat\n"), "2:heat");
    CHECK_STR(format_term_counts("item,feature,value\n1,b,0.5\n1,a,-2\n"), "a*-2 b*0.5");
}

TEST(movielens_100k_gives_titles_and_named_genres)
{
    const char *path = get_shared_path("data/ml-100k/u.item");
    text_decoder_set_encoding("latin1");
    CHECK_STR(format_first_item(path, (ItemOptions){.weighting = WEIGHT_BINARY}),
              "Animation Children's Comedy title:1995 title:stori title:toy");
    CHECK_STR(format_first_item(path, (ItemOptions){.weighting = WEIGHT_BINARY, .prefer_categories = true}),
              "Animation Children's Comedy");
    text_decoder_set_encoding(NULL);
}

TEST(tf_idf_is_smoothed_and_counts_unrated_items)
{
    double common = 2, rare = log(4.0 / 2) + 1, length = hypot(common, rare);
    CHECK_STR(format_first_item(scratch_create_file("item,text\n1,red red fox\n2,red\n3,red hen\n"),
                                (ItemOptions){0}),
              test_format_string("text:fox*%.6g text:red*%.6g", rare / length, common / length));
}

TEST(settings_choose_columns_and_drop_rare_features)
{
    const char *path = scratch_create_file("name,code,year\nred fox,1,1995\nred hen,2,1996\n");
    ItemOptions options = {
        .weighting = WEIGHT_COUNTS, .id_column = "code", .category_columns = CHOICES("year")};
    CHECK_STR(format_first_item(path, options), "year=1995");
    options.text_columns = CHOICES("1");
    options.min_items = 2;
    CHECK_STR(format_first_item(path, options), "name:red");
}

TEST(item_file_without_usable_features_is_an_error)
{
    CHECK_CONTAINS(format_term_counts("item,title\nm1,Heat\n"),
                   "describes none of the rated items: its ids look like 'm1'");
    CHECK_CONTAINS(format_term_counts("item,price\n1,9.5\n"), "contains no words or categories");
    CHECK_CONTAINS(format_term_counts("item,title\n1,Heat\n,Up\n"), ":3: the item's id is missing");
}

TEST(written_features_round_trip)
{
    const char *raw = scratch_create_file(
        "item,title,genres\n2,Heat,Action|Crime\n1,\"Heat, again\",\"Noir, French\"\n3,The,\n");
    const char *written = scratch_create_file("");
    g_autoptr(Ids) items = ids_new(), reread_items = ids_new();
    g_autoptr(ItemFeatures) features =
        item_features_read(raw, items, &(ItemOptions){.add_items = true}, NULL);
    CHECK(item_features_write(features, items, written, NULL));
    CHECK_STR(format_first_item(written, (ItemOptions){0}), format_first_item(raw, (ItemOptions){0}));
    item_features_free(item_features_read(written, reread_items, &(ItemOptions){.add_items = true}, NULL));
    CHECK_INT(ids_get_count(reread_items), 3);
}
