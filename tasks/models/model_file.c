#include "tasks/models/model_file.h"

#include "tasks/models/model_config.h"
#include "tasks/models/training_set_file.h"

/* Any change to what a model saves, or to how it scores with that, needs a new version. */
static const BinaryFormat model_format = {.name = "model", .version = 1};

enum { MAX_SETTING_COUNT = 1000 };

void model_bundle_clear(ModelBundle *bundle)
{
    g_clear_pointer(&bundle->fitted, fitted_model_free);
    g_clear_pointer(&bundle->training, training_set_free);
    g_clear_pointer(&bundle->settings, settings_free);
}

static void save_model(const Settings *settings, const FittedModel *fitted, BinaryWriter *writer)
{
    const char *const *names = settings_get_names(settings);
    binary_write_integer(writer, g_strv_length((char **)names));
    for (; *names; names++) {
        binary_write_string(writer, *names);
        binary_write_string(writer, settings_get_string(settings, *names));
    }
    if (fitted->ops->save)
        fitted->ops->save(fitted, writer);
}

bool model_file_write(const ModelBundle *bundle, const char *path, GError **err)
{
    g_autoptr(Settings) list_settings = model_config_resolve_list_defaults(bundle->settings);
    bool has_list_model = model_config_uses_list_default(bundle->settings);
    g_autoptr(FittedModel) list_model =
        has_list_model ? model_config_fit_model(bundle->training, list_settings, err) : NULL;
    g_autoptr(BinaryWriter) writer =
        list_model || !has_list_model ? binary_writer_open(path, &model_format, err) : NULL;
    if (!writer)
        return false;
    binary_write_array(writer, &bundle->checksums, sizeof bundle->checksums);
    training_set_save(bundle->training, writer);
    save_model(bundle->settings, bundle->fitted, writer);
    if (list_model)
        save_model(list_settings, list_model, writer);
    return binary_writer_finish(writer, err);
}

static bool load_model(BinaryReader *reader, const char *path, ModelBundle *bundle, GError **err)
{
    g_clear_pointer(&bundle->fitted, fitted_model_free);
    g_clear_pointer(&bundle->settings, settings_free);
    g_autoptr(GHashTable) values = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint64_t count = binary_read_integer(reader, MAX_SETTING_COUNT); count > 0; count--) {
        const char *name = binary_read_string(reader), *value = binary_read_string(reader);
        binary_reader_require(reader, g_utf8_validate(name, -1, NULL) && g_utf8_validate(value, -1, NULL));
        g_hash_table_insert(values, (gpointer)name, (gpointer)value);
    }
    binary_reader_require(reader, g_hash_table_contains(values, "model"));
    if (!binary_reader_check(reader, err))
        return false;
    if (!(bundle->settings = settings_new(model_config_params, values, NULL, NULL, err)))
        return fail_with_context(err, "in the model file %s", path);
    const Model *model = settings_get_variant(bundle->settings, "model");
    if (binary_reader_require(reader, !model->needs_content || bundle->training->content))
        bundle->fitted = model->load ? model->load(bundle->training, bundle->settings, reader)
                                     : model->fit(bundle->training, bundle->settings, NULL);
    binary_reader_require(reader, bundle->fitted != NULL);
    return binary_reader_check(reader, err);
}

bool model_file_read(const char *path, ModelPurpose purpose, ModelBundle *bundle, GError **err)
{
    g_autoptr(BinaryReader) reader = binary_reader_open(path, &model_format, err);
    if (!reader)
        return fail_with_context(err, "the task `fit` writes a model file");
    binary_read_into(reader, &bundle->checksums, sizeof bundle->checksums);
    bundle->training = training_set_load(reader);
    if (!binary_reader_check(reader, err) || !load_model(reader, path, bundle, err))
        return false;
    return purpose == MODEL_FOR_SCORES || !model_config_uses_list_default(bundle->settings) ||
           load_model(reader, path, bundle, err);
}
