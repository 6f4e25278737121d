/* Guards against silent errors in model evaluation: leakage, biased ties and cold entities. */
#include "tests/integration/models/model_tasks.h"

static const char small_train[] =
    "user,item,rating\nann,10,5\nann,9,3\nbob,10,4\nbob,2,1\ncy,10,2\ncy,30,3\n";

static const TestProject *create_small_project(void)
{
    const TestProject *project = test_project_new();
    write_project_file(project, "train.csv", small_train);
    return project;
}

TEST(shuffled_test_ratings_do_not_change_scores_or_lists)
{
    const TestProject *project = models_create_project();
    run_shell_checked(
        project, "awk -F, -v OFS=, 'NR > 1 { $3 = NR %% 5 + 1 } 1' test.csv > scrambled.csv && "
                 "cut -d, -f1,2 test.csv > bare.csv && sed '1s/$/,rating/; 1!s/$/,?/' bare.csv > blank.csv");
    for (const char *const *model = (const char *const[]){"item-knn", "svd", "ease", NULL}; *model; model++) {
        const char *score = test_format_string("score train=train.csv model=%s pairs=", *model);
        const char *scores = models_run_task(project, test_format_string("%stest.csv", score), "scores.csv");
        CHECK_STR(models_run_task(project, test_format_string("%sscrambled.csv", score), "scores.csv"),
                  scores);
        CHECK_STR(models_run_task(project, test_format_string("%sbare.csv", score), "scores.csv"), scores);
        CHECK_STR(models_run_task(project, test_format_string("%sblank.csv", score), "scores.csv"), scores);
    }
    const char *lists =
        models_run_task(project, "recommend train=train.csv model=svd users=test.csv", "lists.csv");
    CHECK_STR(
        models_run_task(project, "recommend train=train.csv model=svd users=scrambled.csv", "lists.csv"),
        lists);
}

TEST(output_is_identical_with_one_and_sixteen_threads)
{
    const TestProject *project = models_create_project();
    run_shell_checked(
        project,
        "for n in 1 16; do export OMP_NUM_THREADS=$n OMP_WAIT_POLICY=passive; "
        "for m in svd ease pure-svd; do "
        "xpflow-task score train=train.csv pairs=test.csv model=$m -o $n/$m || exit; done; "
        "xpflow-task tune fit=fit.csv validation=validation.csv model=rp3beta trials=12 -o $n || exit; "
        "done; diff -r 1 16");
}

/* Each of 200 users has rated one of the items 11 to 100, and holds out all of 1 to 10. */
static const TestProject *create_low_id_holdout_project(void)
{
    const TestProject *project = test_project_new();
    run_shell_checked(project,
                      "awk 'BEGIN { print \"user,item\"; for (i = 1; i <= 100; i++) print 0 \",\" i; "
                      "for (u = 1; u <= 200; u++) print u \",\" 11 + u %% 90 }' > train.csv && "
                      "awk 'BEGIN { print \"user,item,score\"; for (u = 1; u <= 200; u++) "
                      "for (i = 1; i <= 100; i++) print u \",\" i \",1\" }' > constant.csv && "
                      "awk -F, 'NR == 1 || $2 <= 10' constant.csv | cut -d, -f1,2 > test.csv");
    return project;
}

TEST(a_constant_scorer_performs_at_chance_where_small_ids_are_held_out)
{
    const TestProject *project = create_low_id_holdout_project();
    const char *const commands[] = {"recommend train=train.csv model=baseline",
                                    "recommend train=train.csv model=slope-one", "mix lists=constant.csv"};
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        models_run_task(project, commands[i], "lists.csv");
        CHECK_NEAR(models_evaluate_metric(project, "lists=out/lists.csv test=test.csv metrics=precision@10"),
                   0.1, 0.03);
    }
    CHECK_CONTAINS(run_shell_checked(project, "xpflow-task %s -o out", commands[0])->out,
                   "has nothing to learn");
}

TEST(ties_are_broken_by_seed_as_in_evaluate)
{
    const TestProject *project = create_low_id_holdout_project();
    for (int rating = -1; rating <= 1; rating++) {
        run_shell_checked(project, "sed '1s/$/,rating/; 1!s/$/,%d/' train.csv > rated.csv", rating);
        const char *arguments = "recommend train=rated.csv model=baseline";
        const char *first = models_run_task(project, arguments, "lists.csv");
        CHECK(!g_str_equal(models_run_task(project, test_format_string("%s seed=2", arguments), "lists.csv"),
                           first));
        const char *evaluate_arguments = "train=train.csv test=test.csv metrics=ndcg@10 seed=2";
        double list_ndcg =
            models_evaluate_metric(project, test_format_string("lists=out/lists.csv %s", evaluate_arguments));
        CHECK_NEAR(
            models_evaluate_metric(project, test_format_string("scores=constant.csv %s", evaluate_arguments)),
            list_ndcg, 0);
    }
}

TEST(equally_popular_items_have_the_same_order_for_all_users)
{
    const TestProject *project = test_project_new();
    write_project_file(project, "train.csv", "user,item\nann,30\nbob,b\nbob,10\nbob,9\nbob,a\n");
    CHECK_STR(models_run_task(project, "recommend train=train.csv model=popular", "lists.csv"),
              "user,item,rank,score\nann,9,1,1\nann,10,2,1\nann,a,3,1\nann,b,4,1\nbob,30,1,1\n");
}

TEST(the_random_model_performs_at_chance)
{
    const TestProject *project = models_create_project();
    models_run_task(project, "recommend train=train.csv model=random top_n=50", "lists.csv");
    /* A user has about 99 unseen items, so half of the held-out ones are among any 50. */
    CHECK_NEAR(models_evaluate_metric(project, "lists=out/lists.csv test=test.csv metrics=recall@50"), 0.5,
               0.08);
}

TEST(cold_pairs_get_the_stated_fallback_and_are_counted)
{
    const TestProject *project = create_small_project();
    write_project_file(project, "pairs.csv", "user,item\nnew,10\nann,77\nnew,77\n");
    const char *score = "xpflow-task score train=train.csv pairs=pairs.csv -o . model=";
    CHECK_CONTAINS(run_shell_checked(project, "%sitem-knn", score)->out,
                   "of 3 pairs, 2 have a cold user and 2 a cold item");
    CHECK_STR(read_project_file(project, "scores.csv"), "user,item,score\nnew,10,3\nann,77,3\nnew,77,3\n");
    CHECK_CONTAINS(run_shell_checked(project, "%sease", score)->out, "a score of 0");
    CHECK_STR(read_project_file(project, "scores.csv"), "user,item,score\nnew,10,0\nann,77,0\nnew,77,0\n");
    run_shell_checked(project, "%spopular", score);
    CHECK_STR(read_project_file(project, "scores.csv"), "user,item,score\nnew,10,3\nann,77,0\nnew,77,0\n");
}

TEST(cold_users_get_the_most_popular_items_on_request)
{
    const TestProject *project = create_small_project();
    write_project_file(project, "users.csv", "age,UserID\n30,zed\n40,cy\n50,al\n");
    const CommandResult *result = run_shell_checked(
        project,
        "xpflow-task recommend train=train.csv users=users.csv model=popular top_n=2 cold=popular -o .");
    CHECK_CONTAINS(result->out, "the most popular items: 2");
    CHECK_STR(read_project_file(project, "lists.csv"),
              "user,item,rank,score\nal,10,1,3\nal,2,2,1\ncy,2,1,1\ncy,9,2,1\n"
              "zed,10,1,3\nzed,2,2,1\n");
}

TEST(disjoint_ids_are_an_error)
{
    const TestProject *project = create_small_project();
    write_project_file(project, "users.csv", "user,item\nu-ann,10\n");
    write_project_file(project, "items.csv", "user,item\nann,i10\n");
    models_check_rejected(project, "score train=train.csv pairs=users.csv model=svd",
                          "users.csv has no user in common");
    models_check_rejected(project, "score train=train.csv pairs=items.csv model=svd",
                          "items.csv has no item in common");
    models_check_rejected(project, "recommend train=train.csv users=users.csv model=svd",
                          "none of the listed users");
}

TEST(a_duplicate_training_pair_counts_once_with_its_last_rating)
{
    const TestProject *project = create_small_project();
    write_project_file(project, "repeats.csv",
                       test_format_string("user,item,rating\nann,10,1\n%s", strchr(small_train, '\n') + 1));
    const char *lists = models_run_task(project, "recommend train=train.csv model=baseline", "lists.csv");
    CHECK_STR(models_run_task(project, "recommend train=repeats.csv model=baseline", "lists.csv"), lists);
}

TEST(scores_are_clipped_but_lists_are_not)
{
    const TestProject *project = test_project_new();
    write_project_file(project, "train.csv", "user,item,rating\na,1,1\na,2,2\na,3,3\nb,1,3\n");
    write_project_file(project, "pairs.csv", "user,item\nb,3\nb,2\n");
    CHECK_STR(models_run_task(project, "score train=train.csv pairs=pairs.csv model=slope-one", "scores.csv"),
              "user,item,score\nb,3,3\nb,2,3\n");
    CHECK_STR(models_run_task(project, "recommend train=train.csv model=slope-one", "lists.csv"),
              "user,item,rank,score\nb,3,1,5\nb,2,2,4\n");
}

TEST(knn_uses_the_implicit_form_without_ratings)
{
    const TestProject *project = models_create_project();
    run_shell_checked(project, "cut -d, -f1,2 train.csv > clicks.csv");
    const char *lists = models_run_task(project, "recommend train=clicks.csv model=item-knn", "lists.csv");
    CHECK_STR(models_run_task(project,
                              "recommend train=clicks.csv model=item-knn form=implicit similarity=cosine",
                              "lists.csv"),
              lists);
    models_check_rejected(project, "recommend train=clicks.csv model=item-knn similarity=msd",
                          "is uninformative");
}

TEST(a_model_that_diverges_is_an_error_and_writes_nothing)
{
    const TestProject *project = models_create_project();
    models_check_rejected(project, "score train=train.csv pairs=test.csv model=svd rate=5", "diverged");
    models_check_rejected(project, "recommend train=train.csv model=svd++ rate=5", "diverged");
    run_shell_checked(project, "rmdir refused");
}

TEST(a_catalogue_too_large_for_a_dense_model_is_rejected_with_its_size)
{
    const TestProject *project = test_project_new();
    run_shell_checked(project, "awk 'BEGIN { print \"user,item\"; for (i = 0; i < 600000; i++) print i \",\" "
                               "i }' > wide.csv");
    models_check_rejected(project, "recommend train=wide.csv model=ease",
                          "'ease' on 600000 items would need 2880.0 GB");
    models_check_rejected(project, "recommend train=wide.csv model=slim", "would need 1440.0 GB");
}

TEST(the_content_model_recommends_unrated_items)
{
    const TestProject *project = create_small_project();
    write_project_file(project, "items.csv",
                       "item,genres\n10,Drama\n9,Drama|War\n2,Comedy\n30,Comedy\n7,Drama|War\n");
    const char *arguments = "recommend train=train.csv model=content top_n=1";
    models_check_rejected(project, arguments, "needs the input 'items'");
    CHECK_CONTAINS(models_run_task(project, test_format_string("%s items=items.csv", arguments), "lists.csv"),
                   "\nann,7,1,0.8");
    CHECK_CONTAINS(models_run_task(project,
                                   test_format_string("%s items=items.csv new_items=false", arguments),
                                   "lists.csv"),
                   "\nann,30,1,0\n"); /* item 30 ties with item 2, and has the smaller tie-break key */
}
