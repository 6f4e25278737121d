/* Any bytes give an error, or a model that can rank items. The input is a list of edits to a valid model
 * file, whose header is then corrected, as random bytes would never pass the checksum. */
#include "tasks/models/model_config.h"
#include "tasks/models/model_file.h"
#include "tasks/models/ranking.h"
#include "tests/fuzz/fuzz_file.h"

#include <string.h>

static char *write_text_file(const char *text, Fd *fd)
{
    return write_fuzz_file((const uint8_t *)text, strlen(text), fd);
}

/* The training set has more items than users or the reverse, for the two forms of EASE. */
static GBytes *create_model_file(const char *model, bool has_more_items)
{
    g_auto(Fd) ratings_fd = -1, items_fd = -1, model_fd = -1;
    g_autofree char *ratings =
        write_text_file(has_more_items ? "user,item,rating\na,x,1\na,y,2\nb,x,3\nb,z,5\n"
                                       : "user,item,rating\na,x,1\na,y,2\nb,x,3\nc,y,5\n",
                        &ratings_fd);
    g_autofree char *items = write_text_file("item,feature,value\nx,f,1\ny,g,1\n", &items_fd);
    g_autofree char *path = write_text_file("", &model_fd);
    g_autoptr(GHashTable) values = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_insert(values, "model", (gpointer)model);
    g_auto(ModelBundle) bundle = {.settings = settings_new(model_config_params, values, NULL, NULL, NULL),
                                  .training = training_set_read(ratings, items, NULL, NULL)};
    bundle.fitted = model_config_fit_model(bundle.training, bundle.settings, NULL);
    bool written = model_file_write(&bundle, path, NULL);
    g_assert(written);
    return files_read_with_limit(path, 1 << 24, NULL);
}

static const GPtrArray *get_valid_files(void)
{
    static GPtrArray *files;
    if (!files) {
        files = g_ptr_array_new();
        for (const Variant *const *model = model_variants; *model; model++) {
            g_ptr_array_add(files, create_model_file((*model)->name, false));
            g_ptr_array_add(files, create_model_file((*model)->name, true));
        }
    }
    return files;
}

/* data[0] selects a file and data[1] a number of 8-byte words to remove from its end. Each further three
 * bytes are an offset and its new value. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    const GPtrArray *files = get_valid_files();
    size_t file_size = 0;
    g_autofree uint8_t *bytes =
        g_bytes_unref_to_data(g_bytes_ref(files->pdata[data[0] % files->len]), &file_size);
    file_size -= MIN(8 * (size_t)data[1], file_size - sizeof(BinaryHeader));
    for (size_t index = 2; index + 3 <= size; index += 3)
        bytes[(size_t)(data[index] << 8 | data[index + 1]) % file_size] = data[index + 2];
    BinaryHeader *header = (BinaryHeader *)bytes;
    header->file_size = file_size;
    header->checksum = binary_compute_checksum(header + 1, file_size - sizeof *header);
    g_auto(Fd) fd = -1;
    g_autofree char *path = write_fuzz_file(bytes, file_size, &fd);
    for (ModelPurpose purpose = MODEL_FOR_SCORES; purpose <= MODEL_FOR_LISTS; purpose++) {
        g_auto(ModelBundle) bundle = {0};
        g_autoptr(GError) error = NULL;
        bool is_loaded = model_file_read(path, purpose, &bundle, &error);
        g_assert(is_loaded == !error);
        if (is_loaded)
            user_lists_free(ranking_build_top_n(bundle.fitted, NULL, 2, 1, NULL));
    }
    return 0;
}
