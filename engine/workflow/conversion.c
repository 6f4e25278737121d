#include "engine/workflow/conversion.h"

#include "engine/workflow/position.h"
#include "support/install_path.h"
#include "support/subprocess.h"

#include <jansson.h>

bool is_convertible_config(const char *file, const char *text)
{
    const char *extension = strrchr(file, '.');
    return extension && g_ascii_strcasecmp(extension, ".json") == 0 && strstr(text, "\"experiments\"") &&
           !strstr(text, "\"tasks\"") && !strstr(text, "\"processes\"");
}

static void set_conversion_error(const char *file, const json_t *reply, GError **err)
{
    const char *message = json_string_value(json_object_get(reply, "error"));
    Position position = {file, (uint32_t)json_integer_value(json_object_get(reply, "line")),
                         (uint32_t)json_integer_value(json_object_get(reply, "column"))};
    if (position.line > 0)
        error_set_at(err, position, "%s", message);
    else
        error_set(err, ERROR_INPUT, "%s: %s", file, message ? message : "the converter gave no reply");
}

char *convert_to_workflow(const char *file, const char *text, GString *notes, GError **err)
{
    g_autofree char *program = resolve_install_path("bin/xpflow-task");
    g_autofree char *output =
        subprocess_capture_output((const char *const[]){program, "--convert", NULL}, text, err);
    if (!output)
        return NULL;
    json_auto_t *reply = json_loads(output, 0, NULL);
    const char *workflow = json_string_value(json_object_get(reply, "workflow"));
    if (!workflow)
        set_conversion_error(file, reply, err);
    const json_t *lines = json_object_get(reply, "notes");
    for (size_t i = 0; i < json_array_size(lines); i++)
        g_string_append_printf(notes, "note: %s: %s\n", file, json_string_value(json_array_get(lines, i)));
    return g_strdup(workflow);
}
