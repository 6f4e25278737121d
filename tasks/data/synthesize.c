/* Generates ratings with latent preferences, biases, long-tailed popularity and informative item text. */
#include "support/rng.h"
#include "tasks/core/task.h"
#include "tasks/io/csv_writer.h"
#include "tasks/io/timestamp.h"

#include <math.h>

enum { FACTOR_COUNT = 12, WORD_COUNT = 6, START_TIME_SECONDS = 1420070400 /* 2015 */, SPAN_DAYS = 3000 };
/* User u uses the random stream FIRST_USER_STREAM + u. */
enum { ITEM_STREAM, ACTIVITY_STREAM, FIRST_USER_STREAM };

/* Each category is one latent factor, so an item's text predicts its ratings. */
static const struct {
    const char *name, *words[WORD_COUNT];
} categories[FACTOR_COUNT] = {
    {"Action", {"Pursuit", "Strike", "Fury", "Target", "Impact", "Showdown"}},
    {"Adventure", {"Voyage", "Island", "Treasure", "Compass", "Summit", "Expedition"}},
    {"Animation", {"Penguin", "Teapot", "Balloon", "Puppet", "Rabbit", "Carousel"}},
    {"Comedy", {"Wedding", "Holiday", "Roommate", "Blunder", "Reunion", "Picnic"}},
    {"Crime", {"Heist", "Alibi", "Witness", "Syndicate", "Ransom", "Verdict"}},
    {"Documentary", {"Planet", "Archive", "Portrait", "Glacier", "Century", "Migration"}},
    {"Drama", {"Promise", "Inheritance", "Harvest", "Letter", "Farewell", "Orchard"}},
    {"Fantasy", {"Dragon", "Kingdom", "Spell", "Throne", "Amulet", "Prophecy"}},
    {"Horror", {"Cellar", "Curse", "Shadow", "Crypt", "Nightmare", "Haunting"}},
    {"Romance", {"Kiss", "Summer", "Heart", "Serenade", "Waltz", "Rose"}},
    {"Sci-Fi", {"Orbit", "Android", "Signal", "Nebula", "Colony", "Paradox"}},
    {"Western", {"Canyon", "Outlaw", "Frontier", "Saddle", "Sheriff", "Prairie"}},
};
static const char *const adjectives[] = {"Last",     "Silent",  "Golden",  "Broken",    "Hidden", "Distant",
                                         "Little",   "Endless", "Crimson", "Forgotten", "Second", "Wild",
                                         "Midnight", "Bitter",  "Great",   "Lost"};

typedef struct {
    float factors[FACTOR_COUNT]; /* of length 1 */
    float quality;
    uint32_t id;
    uint32_t last_rater; /* the last user who rated it, from 1 */
} Item;

typedef struct {
    Item *items; /* the most popular first */
    uint32_t item_count;
    double rank_offset; /* popularity is proportional to (rank + rank_offset)^-2 */
    double noise;
} Catalogue;

static void sample_factors(Item *item, Rng *rng, const int *chosen, int count)
{
    double factors[FACTOR_COUNT], square = 0;
    for (int f = 0; f < FACTOR_COUNT; f++)
        factors[f] = 0.25 * rng_next_normal(rng);
    for (int i = 0; i < count; i++)
        factors[chosen[i]] += i == 0 ? 1 : 0.6;
    for (int f = 0; f < FACTOR_COUNT; f++)
        square += factors[f] * factors[f];
    for (int f = 0; f < FACTOR_COUNT; f++)
        item->factors[f] = (float)(factors[f] / sqrt(square));
}

static void generate_item(Item *item, Rng *rng, CsvWriter *out)
{
    int count = 1 + (rng_next_uniform(rng) < 0.6) + (rng_next_uniform(rng) < 0.2),
        chosen[3] = {(int)rng_next_bounded(rng, FACTOR_COUNT)};
    g_autoptr(GString) category_list = g_string_new(categories[chosen[0]].name);
    for (int i = 1; i < count; i++) {
        chosen[i] = (chosen[i - 1] + 1 + (int)rng_next_bounded(rng, FACTOR_COUNT / 2 - 1)) % FACTOR_COUNT;
        g_string_append_printf(category_list, "|%s", categories[chosen[i]].name);
    }
    sample_factors(item, rng, chosen, count);
    const char *adjective = adjectives[rng_next_bounded(rng, G_N_ELEMENTS(adjectives))];
    uint64_t word = rng_next_bounded(rng, WORD_COUNT),
             other = (word + 1 + rng_next_bounded(rng, WORD_COUNT - 1)) % WORD_COUNT;
    g_autofree char *title =
        g_strdup_printf("The %s %s of the %s", adjective, categories[chosen[0]].words[word],
                        categories[chosen[count - 1]].words[other]);
    csv_write_int(out, item->id);
    csv_write_text(out, title);
    csv_write_text(out, category_list->str);
    csv_end_row(out);
}

static bool generate_items(Catalogue *catalogue, uint64_t seed, const char *path, GError **err)
{
    g_autoptr(CsvWriter) out = csv_writer_open(path, "item,title,categories", err);
    if (!out)
        return false;
    Rng rng = rng_from_seed(seed, ITEM_STREAM);
    uint32_t count = catalogue->item_count;
    g_autofree uint32_t *ranks = g_new(uint32_t, count);
    for (uint32_t i = 0; i < count; i++)
        ranks[i] = i;
    rng_shuffle(&rng, ranks, count);
    for (uint32_t i = 0; i < count; i++) {
        Item *item = &catalogue->items[ranks[i]];
        double popularity = catalogue->rank_offset / (ranks[i] + catalogue->rank_offset);
        *item =
            (Item){.id = i + 1, .quality = (float)(0.4 * rng_next_normal(&rng) + 0.7 * (popularity - 0.5))};
        generate_item(item, &rng, out);
    }
    return csv_writer_finish(out, err);
}

/* Returns log-normal rating counts, each from 1 to `max_user_rating_count`, that sum to `total`. */
static uint32_t *sample_rating_counts(uint32_t users, uint32_t max_user_rating_count, uint64_t total,
                                      uint64_t seed)
{
    Rng rng = rng_from_seed(seed, ACTIVITY_STREAM);
    g_autofree double *weights = g_new(double, users);
    double sum = 0;
    for (uint32_t u = 0; u < users; u++)
        sum += weights[u] = 0.25 + exp(0.9 * rng_next_normal(&rng));
    uint32_t *counts = g_new0(uint32_t, users);
    uint64_t remaining_count = total;
    for (uint32_t u = 0; u < users; u++)
        remaining_count -= counts[u] =
            (uint32_t)MIN(1 + weights[u] / sum * (double)(total - users), max_user_rating_count);
    for (uint32_t u = 0; remaining_count > 0; u = (u + 1) % users)
        if (counts[u] < max_user_rating_count)
            counts[u]++, remaining_count--;
    return counts;
}

static float compute_affinity(const Item *item, const float *preferences)
{
    float sum = 0;
    for (int f = 0; f < FACTOR_COUNT; f++)
        sum += item->factors[f] * preferences[f];
    return sum;
}

/* Rejection sampling: proposes items by popularity, and accepts them with a probability that grows with
 * affinity. */
static Item *sample_item(const Catalogue *catalogue, uint32_t user, const float *preferences, Rng *rng)
{
    enum { MAX_WEIGHTED_ATTEMPTS = 40 }; /* later attempts sample the catalogue uniformly */
    double count = catalogue->item_count, rank_offset = catalogue->rank_offset;
    for (int attempt_count = 0;; attempt_count++) {
        double draw = rng_next_uniform(rng);
        uint32_t rank = (uint32_t)(attempt_count < MAX_WEIGHTED_ATTEMPTS
                                       ? rank_offset * count * draw / (rank_offset + count * (1 - draw))
                                       : count * draw);
        Item *item = &catalogue->items[MIN(rank, catalogue->item_count - 1)];
        double odds = 1.5 * (compute_affinity(item, preferences) - 1),
               probability = 0.5 + 0.5 * odds / sqrt(1 + odds * odds);
        if (item->last_rater != user && rng_next_uniform(rng) < MAX(probability, 0.02)) {
            item->last_rater = user;
            return item;
        }
    }
}

static void generate_user_ratings(const Catalogue *catalogue, uint32_t user, uint32_t count, Rng *rng,
                                  CsvWriter *out)
{
    float preferences[FACTOR_COUNT];
    for (int f = 0; f < FACTOR_COUNT; f++)
        preferences[f] = (float)rng_next_normal(rng);
    double bias = 3.1 + 0.4 * rng_next_normal(rng), noise = catalogue->noise * (0.5 + rng_next_uniform(rng));
    int64_t time = START_TIME_SECONDS + (int64_t)rng_next_bounded(rng, SPAN_DAYS * SECONDS_PER_DAY / 2);
    uint64_t max_session_gap = 1 + (uint64_t)SPAN_DAYS * SECONDS_PER_DAY / (1 + count / 5);
    for (uint32_t i = 0; i < count; i++) {
        const Item *item = sample_item(catalogue, user, preferences, rng);
        double rating =
            bias + item->quality + 0.6 * compute_affinity(item, preferences) + noise * rng_next_normal(rng);
        bool new_session = rng_next_bounded(rng, 10) == 0;
        time += 5 + (int64_t)rng_next_bounded(rng, new_session ? max_session_gap : 120);
        csv_write_int(out, user);
        csv_write_int(out, item->id);
        csv_write_int(out, lround(CLAMP(rating, 1, 5)));
        csv_write_int(out, time);
        csv_end_row(out);
    }
}

static int64_t get_rating_count(const Settings *settings)
{
    if (settings_has_value(settings, "ratings"))
        return settings_get_int(settings, "ratings");
    return settings_get_int(settings, "users") * CLAMP(settings_get_int(settings, "items") / 8, 1, 100);
}

static bool check_synthesize(const Task *task, GError **err)
{
    const Settings *settings = task_get_settings(task);
    int64_t users = settings_get_int(settings, "users"), pairs = users * settings_get_int(settings, "items");
    if (get_rating_count(settings) < users || get_rating_count(settings) > pairs)
        return fail(err,
                    "'ratings' must be from %" G_GINT64_FORMAT " (one for each user) to %" G_GINT64_FORMAT
                    " (every pair)",
                    users, pairs);
    return true;
}

static bool run_synthesize(const Task *task, GError **err)
{
    const Settings *settings = task_get_settings(task);
    uint32_t users = (uint32_t)settings_get_int(settings, "users"),
             count = (uint32_t)settings_get_int(settings, "items");
    uint64_t seed = (uint64_t)settings_get_int(settings, "seed"),
             total = (uint64_t)get_rating_count(settings);
    g_autofree Item *items = g_new(Item, count);
    Catalogue catalogue = {items, count, 1 + count / 20.0, settings_get_double(settings, "noise")};
    if (!generate_items(&catalogue, seed, task_get_output_path(task, "items"), err))
        return false;
    g_autoptr(CsvWriter) out =
        csv_writer_open(task_get_output_path(task, "ratings"), "user,item,rating,timestamp", err);
    if (!out)
        return false;
    /* No user rates more than half of the catalogue, unless `total` requires it. */
    uint32_t max_user_rating_count = (uint32_t)MIN(count, MAX(count / 2, 2 * total / users + 1));
    g_autofree uint32_t *activity = sample_rating_counts(users, max_user_rating_count, total, seed);
    for (uint32_t u = 0; u < users; u++) {
        Rng rng = rng_from_seed(seed, FIRST_USER_STREAM + u);
        generate_user_ratings(&catalogue, u + 1, activity[u], &rng, out);
    }
    return csv_writer_finish(out, err);
}

static const OutputSpec outputs[] = {
    {.name = "ratings", .help = "user, item, rating (1 to 5), timestamp"},
    {.name = "items", .help = "item, title, categories"},
    {0},
};

static const ParamSpec params[] = {
    {.name = "users",
     .type = PARAM_INT,
     .default_value = "1000",
     .min = 1,
     .max = 1e7,
     .help = "number of users"},
    {.name = "items",
     .type = PARAM_INT,
     .default_value = "800",
     .min = 1,
     .max = 1e7,
     .help = "number of items"},
    {.name = "ratings",
     .type = PARAM_INT,
     .is_optional = true,
     .min = 1,
     .max = 1e9,
     .help = "number of ratings; by default 100 for each user, or an eighth of the items if that is fewer"},
    {.name = "noise",
     .type = PARAM_REAL,
     .default_value = "0.6",
     .max = 10,
     .help = "typical error of a rating, in stars"},
    PARAM_SEED,
    {0},
};

const TaskType task_synthesize = {
    .name = "synthesize",
    .help = "Generate synthetic ratings and items\n"
            "Users have latent preferences and biases, and item popularity is long-tailed.",
    .outputs = outputs,
    .params = params,
    .check = check_synthesize,
    .run = run_synthesize,
};
