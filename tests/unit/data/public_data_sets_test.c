#include "tasks/data/ratings.h"
#include "tests/support/test.h"

static void check_data_set(const char *file, size_t count, uint32_t user_count, uint32_t item_count,
                           bool has_timestamps, double mean)
{
    const char *path = get_shared_path(file);
    g_autoptr(Ids) users = ids_new(), items = ids_new();
    g_autoptr(GError) error = NULL;
    g_autoptr(Ratings) ratings = ratings_read(path, users, items, &error);
    CHECK_THAT(ratings, "%s", error->message);
    CHECK_INT(ratings->count, count);
    CHECK_INT(ratings->user_count, user_count);
    CHECK_INT(ratings->item_count, item_count);
    CHECK_INT(ratings->time != NULL, has_timestamps);
    double sum = 0;
    for (size_t row = 0; row < count; row++)
        sum += ratings->rating[row];
    CHECK_NEAR(sum / count, mean, 1e-4);
}

TEST(public_data_sets_are_read_unmodified)
{
    check_data_set("data/ml-100k/u.data", 100000, 943, 1682, true, 3.52986);
    check_data_set("data/ml-1m/ratings.dat.gz", 1000209, 6040, 3706, false, 3.581564);
    check_data_set("data/ml-latest-small/ratings.csv", 100836, 610, 9724, true, 3.501557);
    check_data_set("data/filmtrust/ratings.txt", 35494, 1508, 2071, false, 3.00273);
}
