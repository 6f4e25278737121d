#include "tests/integration/models/model_tasks.h"

/* item-knn has one form for scores and another for lists. */
TEST(one_model_file_gives_the_scores_and_lists_of_direct_fits)
{
    const TestProject *project = models_create_project();
    static const char *const models[] = {"item-knn", "bpr seed=7 epochs=2", "popular",
                                         "content items=items.csv"};
    for (size_t m = 0; m < G_N_ELEMENTS(models); m++) {
        run_shell_checked(project, "xpflow-task fit train=train.csv model=%s -o saved", models[m]);
        CHECK_STR(models_run_task(project, "score fitted=saved/model.bin pairs=test.csv", "scores.csv"),
                  models_run_task(
                      project, test_format_string("score train=train.csv pairs=test.csv model=%s", models[m]),
                      "scores.csv"));
        CHECK_STR(models_run_task(project, "recommend fitted=saved/model.bin", "lists.csv"),
                  models_run_task(project,
                                  test_format_string("recommend train=train.csv model=%s", models[m]),
                                  "lists.csv"));
    }
}

TEST(a_damaged_model_file_is_rejected_with_its_cause)
{
    const TestProject *project = models_create_project();
    run_shell_checked(
        project, "xpflow-task fit train=train.csv model=ease -o . && head -c 5000 model.bin >short.bin && "
                 "head -c 9 model.bin >header.bin && : >empty.bin && cat model.bin model.bin >long.bin && "
                 "cp model.bin changed.bin && printf xx | dd of=changed.bin bs=1 seek=70000 conv=notrunc && "
                 "cp model.bin newer.bin && printf c | dd of=newer.bin bs=1 seek=16 conv=notrunc");
    models_check_rejected(project, "recommend fitted=short.bin",
                          "short.bin is truncated: the file has 5000 bytes");
    models_check_rejected(project, "recommend fitted=header.bin", "header.bin is truncated");
    models_check_rejected(project, "recommend fitted=empty.bin", "empty.bin is truncated");
    models_check_rejected(project, "recommend fitted=long.bin", "long.bin is corrupt");
    models_check_rejected(project, "recommend fitted=changed.bin", "changed.bin is corrupt: its checksum");
    models_check_rejected(project, "recommend fitted=newer.bin",
                          "format version 99, and this xpflow reads version 1");
    models_check_rejected(project, "recommend fitted=train.csv", "train.csv is not an xpflow model file");
    models_check_rejected(project, "recommend fitted=.", ". is not a regular file");
}

TEST(a_model_file_is_rejected_with_other_data_or_settings)
{
    const TestProject *project = models_create_project();
    write_project_file(project, "original.csv", "user,item,rating\na,x,1\na,y,2\nb,x,3\n");
    write_project_file(project, "reordered.tsv", "b\tx\t3\na\ty\t2\na\tx\t1\n");
    write_project_file(project, "edited.csv", "user,item,rating\na,x,1\na,y,5\nb,x,3\n");
    write_project_file(project, "other_items.csv", "item,feature,value\nx,f,1\n");
    run_shell_checked(project, "xpflow-task fit train=original.csv model=popular -o . && "
                               "xpflow-task fit train=train.csv items=items.csv model=content -o content");
    CHECK_STR(models_run_task(project, "recommend fitted=model.bin train=reordered.tsv", "lists.csv"),
              "user,item,rank,score\nb,y,1,1\n");
    models_check_rejected(project, "recommend fitted=model.bin train=edited.csv",
                          "other data, without the rating 5 of user 'a' and item 'y' in edited.csv");
    models_check_rejected(project, "score fitted=model.bin train=train.csv pairs=test.csv",
                          "other data: 3 ratings");
    models_check_rejected(project, "score fitted=model.bin pairs=test.csv", "test.csv");
    models_check_rejected(project, "recommend fitted=content/model.bin items=other_items.csv",
                          "other item descriptions");
    models_check_rejected(project, "recommend fitted=model.bin seed=2", "fitted with seed 1, not 2");
    models_check_rejected(project, "recommend fitted=model.bin model=ease", "omit 'model'");
    models_check_rejected(project, "recommend model=ease", "the input 'train' is required");
    models_check_rejected(project, "fit train=train.csv model=svd rate=100", "diverged");
}

TEST(combining_tasks_decode_lists_with_the_given_encoding)
{
    const TestProject *project = test_project_new();
    write_project_file(project, "lists.csv", "user,item,rank\nJos\xe9,x,1\n");
    models_check_rejected(project, "candidates lists=lists.csv", "the setting 'encoding'");
    CHECK_STR(models_run_task(project, "candidates lists=lists.csv encoding=latin1", "pairs.csv"),
              "user,item\nJos\xc3\xa9,x\n");
}

/* The data is large enough for a grid of cells in bpr, and for several strips in ease. */
TEST(model_files_of_larger_data_are_independent_of_thread_count)
{
    run_shell_checked(
        test_project_new(),
        "xpflow-task synthesize users=900 items=500 ratings=70000 -o . && "
        "for model in 'bpr epochs=2' 'bpr epochs=2 blocks=true' 'implicit-als epochs=2' ease; do "
        "for threads in 1 3; do OMP_NUM_THREADS=$threads xpflow-task fit train=ratings.csv model=$model -o "
        "$threads || exit 1; done; "
        "cmp 1/model.bin 3/model.bin || exit 1; done");
}
