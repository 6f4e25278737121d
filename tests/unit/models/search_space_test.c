#include "tasks/models/model_config.h"
#include "tasks/models/tuning/search_space.h"
#include "tests/unit/models/model_fixture.h"

TEST(every_default_search_space_is_valid_at_both_bounds)
{
    const ParamSpec params[] = {
        {.include = model_config_params}, {.name = "space", .is_optional = true}, {0}};
    for (const Variant *const *variant = model_variants; *variant; variant++) {
        const Settings *settings =
            sample_parse_settings(params, test_format_string("model=%s", (*variant)->name));
        g_autoptr(SearchSpace) space = search_space_new(settings, NULL);
        CHECK_THAT(space && space->count <= 4, "%s", (*variant)->name);
        g_autoptr(Settings) low = search_space_build_settings(space, settings, (double[]){0, 0, 0, 0}, NULL);
        g_autoptr(Settings) high = search_space_build_settings(space, settings, (double[]){1, 1, 1, 1}, NULL);
        CHECK_THAT(low && high, "%s", (*variant)->name);
        /* The only setting of `popular` does not change its order of the items, and `masked-ae` is searched
         * only on request. */
        CHECK_INT(space->count > 0,
                  (*variant)->params && !g_strv_contains(CHOICES("popular", "masked-ae"), (*variant)->name));
    }
}
