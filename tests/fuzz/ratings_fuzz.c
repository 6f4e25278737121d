/* Any bytes give ratings or an error, and ratings that were written read back the same. */
#include "tasks/data/ratings_file.h"
#include "tests/fuzz/fuzz_file.h"

#include <math.h>

static void check_round_trip(const Ratings *ratings)
{
    g_auto(Fd) fd = -1;
    g_autofree char *path = write_fuzz_file(NULL, 0, &fd);
    bool written = ratings_write(ratings, NULL, ratings->count, path, NULL);
    g_autoptr(Ratings) again = ratings_read(path, ratings->users, ratings->items, NULL);
    g_assert(written && again && again->count == ratings->count);
    for (size_t row = 0; row < ratings->count; row++) {
        g_assert(again->user[row] == ratings->user[row] && again->item[row] == ratings->item[row]);
        g_assert(isfinite(ratings->rating[row]) && again->rating[row] == ratings->rating[row]);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_auto(Fd) fd = -1;
    g_autofree char *path = write_fuzz_file(data, size, &fd);
    RatingsFormat format = {.duplicates = size % (DUPLICATES_ERROR + 1),
                            .missing_policy = size % (MISSING_ITEM_MEAN + 1)};
    g_autoptr(GError) error = NULL;
    g_autoptr(Ids) users = ids_new(), items = ids_new();
    g_autoptr(Ratings) ratings = ratings_read_with_format(path, &format, users, items, NULL, &error);
    g_assert(!ratings != !error);
    if (ratings)
        check_round_trip(ratings);
    return 0;
}
