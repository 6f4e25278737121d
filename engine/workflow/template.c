#include "engine/workflow/template.h"

#include "engine/workflow/index_set.h"
#include "engine/workflow/placeholder.h"
#include "engine/workflow/properties.h"
#include "engine/workflow/scope.h"
#include "engine/workflow/shell_quoting.h"
#include "executor/shell.h"
#include "support/string_append.h"
#include "support/suggest.h"

typedef struct {
    Workflow *workflow;
    Task *task;
    TemplateKind kind;
    Template *template;
    GArray *segments;
    GString *literal;
    size_t scanned;  /* of `literal` */
    GString *braces; /* those that are open: '2' for a doubled one, whose end is doubled too */
    ShellScanner *shell;
} Parser;

Position template_locate_segment(const Template *template, const TemplateSegment *segment)
{
    return node_locate_text(template->node, segment->text, segment->length);
}

static bool bind_path(const Parser *parser, char **names, TemplateSegment *segment, GError **err)
{
    Task *task = parser->task;
    bool input = g_str_equal(names[0], "in");
    if (parser->kind == TEMPLATE_PARAMS)
        return fail(err, "%.*s can be used only in command and env", (int)segment->length, segment->text);
    g_autoptr(GPtrArray) declared_names = g_ptr_array_new();
    for (uint32_t i = 0; i < (input ? task->input_count : task->outputs.count); i++)
        g_ptr_array_add(declared_names,
                        (gpointer)(input ? task->inputs[i].name : task->outputs.items[i].name));
    if (!g_ptr_array_find_with_equal_func(declared_names, names[1], g_str_equal, &segment->index)) {
        g_autofree char *suggestion = suggest_name_from_array(names[1], declared_names);
        return fail(err, "the task has no %s '%s'%s", input ? "input" : "output", names[1],
                    declared_names->len ? suggestion
                    : input             ? "; declare it under inputs"
                                        : "; declare it under outputs");
    }
    if (input && names[2] && !names[3] && g_str_equal(names[2], "missing") &&
        !task->inputs[segment->index].config_keys) {
        segment->kind = SEGMENT_MISSING;
        task->inputs[segment->index].uses_missing = true;
        return true;
    }
    if (names[2] && (!input || !g_str_equal(names[2], "index") || names[3]))
        return fail(err, "only {in.NAME}, {in.NAME.index}, {in.NAME.missing} and {out.NAME} are paths");
    segment->kind = names[2] ? SEGMENT_INDEX : input ? SEGMENT_INPUT : SEGMENT_OUTPUT;
    if (names[2] && task->inputs[segment->index].config_keys)
        return fail(err, "the config input '%s' is one file, so it has no index", names[1]);
    if (names[2])
        task->inputs[segment->index].uses_index = true;
    return true;
}

/* Suggests the equivalent of another tool's placeholder syntax. */
static void add_placeholder_hint(const Parser *parser, char **names, GError **err)
{
    const char *name = names[names[1] != NULL];
    const Node *task = parser->task->node;
    if (names[1] && scope_find_task(parser->workflow, parser->template->node, names[0], NULL) != NO_INDEX)
        error_add_context(err, "another task's output goes under inputs, as NAME: %s.%s", names[0], name);
    else if (node_get_value(node_get_value(task, "inputs"), name))
        error_add_context(err, "for the input, write {in.%s}", name);
    else if (node_get_value(node_get_value(task, "outputs"), name))
        error_add_context(err, "for the output, write {out.%s}", name);
    else if (scope_find_param(parser->workflow, parser->template->node, name, NULL) != NO_INDEX)
        error_add_context(err, "for the param, write {%s}", name);
}

static bool bind_param(const Parser *parser, char **names, TemplateSegment *segment, GError **err)
{
    segment->kind = SEGMENT_PARAM;
    segment->index = scope_find_param(parser->workflow, parser->template->node, names[0], err);
    if (segment->index == NO_INDEX) {
        add_placeholder_hint(parser, names, err);
        return fail_with_context(err, "for the text itself, write {%.*s}", (int)segment->length,
                                 segment->text);
    }
    if (names[1] && names[2])
        return fail(err, "a field of a param has no fields of its own");
    segment->field = arena_strdup(&parser->workflow->arena, names[1]);
    if (segment->field &&
        !(segment->field = param_find_field(&parser->workflow->params[segment->index], segment->field, err)))
        return false;
    ParamReference reference = {segment->index, segment->field, parser->task->references};
    parser->task->references = arena_copy(&parser->workflow->arena, &reference, sizeof reference);
    index_set_add(&parser->workflow->arena, &parser->task->referenced_params, segment->index);
    return true;
}

static void flush_literal(Parser *parser)
{
    TemplateSegment segment = {.kind = SEGMENT_TEXT, .length = (uint32_t)parser->literal->len};
    segment.text = arena_strdup(&parser->workflow->arena, parser->literal->str);
    if (segment.length > 0)
        g_array_append_val(parser->segments, segment);
    g_string_truncate(parser->literal, 0);
    parser->scanned = 0;
}

/* `segment` has the quoting of the placeholder that it replaces. */
static void append_segment(Parser *parser, TemplateSegment segment)
{
    if (segment.kind == SEGMENT_TEXT && !segment.quoted) {
        g_string_append(parser->literal, segment.text);
        return;
    }
    flush_literal(parser);
    g_array_append_val(parser->segments, segment);
    if (parser->shell)
        shell_scanner_feed(parser->shell, "-", 1);
}

static void append_text(Parser *parser, TemplateSegment placeholder, const char *text)
{
    placeholder.kind = SEGMENT_TEXT;
    placeholder.text = arena_strdup(&parser->workflow->arena, text);
    placeholder.length = (uint32_t)strlen(text);
    append_segment(parser, placeholder);
}

/* `text` is what an include passes for the param in `placeholder`. */
static bool append_passed_text(Parser *parser, TemplateSegment placeholder, const Node *text, GError **err)
{
    Template passed;
    if (!template_parse(parser->workflow, parser->task, text, text->text, TEMPLATE_PARAMS, &passed, err))
        return false;
    for (const TemplateSegment *part = passed.segments; part < passed.segments + passed.count; part++) {
        TemplateSegment segment = placeholder;
        segment.kind = part->kind;
        segment.index = part->index;
        segment.field = part->field;
        if (part->kind == SEGMENT_TEXT)
            append_text(parser, segment, part->text);
        else
            append_segment(parser, segment);
    }
    return true;
}

/* `value` is what an include's `inputs` passes for the param in `segment`. */
static bool bind_passed_input(const Parser *parser, const Node *value, TemplateSegment *segment, GError **err)
{
    segment->kind = SEGMENT_INPUT;
    for (segment->index = 0; parser->kind != TEMPLATE_PARAMS && segment->index < parser->task->input_count;
         segment->index++)
        if (parser->task->inputs[segment->index].node == value)
            return true;
    return fail(
        err,
        "%.*s stands for the input on line %u of %s, so it must be a whole input, or be in command or env",
        (int)segment->length, segment->text, value->position.line, value->position.file);
}

/* Sets `*length` to 0 if the braces turn out to be plain text. */
static bool parse_placeholder(Parser *parser, const char *text, size_t *length, GError **err)
{
    g_autofree char *inside = g_strndup(text + 1, *length - 2);
    bool raw = g_str_has_suffix(inside, ":raw");
    inside[strcspn(inside, ":")] = '\0';
    g_auto(GStrv) names = g_strsplit(inside, ".", -1);
    TemplateSegment segment = {
        .text = text, .length = (uint32_t)*length, .quoted = parser->kind == TEMPLATE_SHELL && !raw};
    if (parser->kind == TEMPLATE_SHELL)
        segment.context.quoting = SHELL_OTHER_LANGUAGE;
    if (parser->shell) {
        shell_scanner_feed(parser->shell, parser->literal->str + parser->scanned,
                           parser->literal->len - parser->scanned);
        parser->scanned = parser->literal->len;
        segment.context = shell_scanner_get_context(parser->shell, text[*length]);
        segment.context.delimiter = arena_strdup(&parser->workflow->arena, segment.context.delimiter);
    }
    NameBinding binding = scope_resolve_name(parser->workflow, parser->template->node, names[0]);
    bool known = binding.param != NO_INDEX || binding.text || binding.input;
    bool repeat_count =
        !known && strspn(inside, "0123456789") == strlen(inside); /* as in a regular expression */
    if (repeat_count || segment.context.quoting == SHELL_COMMENT ||
        segment.context.quoting == SHELL_ESCAPED) {
        *length = 0;
        return true;
    }
    g_autofree char *property =
        !known && names[1] && !names[2] && g_str_equal(names[0], "workflow")
            ? workflow_get_property(parser->workflow, scope_get(parser->workflow, parser->template->node),
                                    names[1])
            : NULL;
    if (property) {
        segment.quoted &= g_str_equal(names[1], "dir"); /* the others have no special characters */
        append_text(parser, segment, property);
        return true;
    }
    if (binding.text && !names[1])
        return append_passed_text(parser, segment, binding.text, err);
    bool path = names[1] && (g_str_equal(names[0], "in") || g_str_equal(names[0], "out"));
    if (path                         ? !bind_path(parser, names, &segment, err)
        : binding.input && !names[1] ? !bind_passed_input(parser, binding.input, &segment, err)
                                     : !bind_param(parser, names, &segment, err))
        return fail_with_position(err, template_locate_segment(parser->template, &segment));
    append_segment(parser, segment);
    return true;
}

static size_t parse_literal(Parser *parser, const char *text)
{
    GString *braces = parser->braces;
    bool doubled = text[0] == text[1];
    g_string_append_c(parser->literal, *text);
    if (*text == '{') {
        g_string_append_c(braces, doubled ? '2' : '1');
        return 1 + doubled;
    }
    if (*text != '}' || braces->len == 0)
        return 1;
    doubled &= braces->str[braces->len - 1] == '2';
    g_string_truncate(braces, braces->len - 1);
    return 1 + doubled;
}

bool template_parse(Workflow *workflow, Task *task, const Node *node, const char *text, TemplateKind kind,
                    Template *template, GError **err)
{
    *template = (Template){.node = node};
    g_autoptr(GArray) segments = g_array_new(FALSE, FALSE, sizeof(TemplateSegment));
    g_autoptr(GString) literal = g_string_new(NULL);
    g_autoptr(GString) braces = g_string_new(NULL);
    bool is_shell_code = kind == TEMPLATE_SHELL && shell_get_kind(task->shell) <= SHELL_KIND_POSIX;
    g_autoptr(ShellScanner) shell = is_shell_code ? shell_scanner_new(NULL, NULL) : NULL;
    Parser parser = {workflow, task, kind, template, segments, literal, 0, braces, shell};
    for (const char *next = text; *next;) {
        size_t length = *next == '{' && (next == text || next[-1] != '$') ? placeholder_measure(next) : 0;
        if (length > 0 && !parse_placeholder(&parser, next, &length, err))
            return false;
        next += length > 0 ? length : parse_literal(&parser, next);
    }
    flush_literal(&parser);
    template->count = segments->len;
    template->segments =
        arena_copy(&workflow->arena, segments->data, segments->len * sizeof(TemplateSegment));
    return true;
}

const char *template_get_literal(const Template *template)
{
    if (template->count == 0)
        return "";
    return template->count == 1 && template->segments[0].kind == SEGMENT_TEXT && !template->segments[0].quoted
               ? template->segments[0].text
               : NULL;
}

static const Value *get_bound_value(const TemplateSegment *segment, const Bindings *bindings)
{
    uint32_t value = bindings->values[index_set_find(bindings->task->params, segment->index)];
    return &bindings->params[segment->index].values[value];
}

bool template_has_pending_value(const Template *template, const Bindings *bindings)
{
    for (uint32_t i = 0; bindings->task->is_late && i < template->count; i++)
        if (template->segments[i].kind == SEGMENT_PARAM &&
            value_is_pending(get_bound_value(&template->segments[i], bindings)))
            return true;
    return false;
}

bool template_is_applicable(const Template *template, const Bindings *bindings)
{
    for (const TemplateSegment *segment = template->segments; segment < template->segments + template->count;
         segment++)
        if (segment->field &&
            !key_value_list_get_value(get_bound_value(segment, bindings)->fields, segment->field))
            return false;
    return !template_has_pending_value(template, bindings);
}

void template_append_index_path(const Input *input, GString *out)
{
    string_append(string_append(string_append(out, ACTION_INPUTS "/"), input->name), ".index.csv");
}

void template_append_missing_path(const Input *input, GString *out)
{
    string_append(string_append(string_append(out, ACTION_INPUTS "/"), input->name), ".missing.csv");
}

void template_append_config_path(const Input *input, const Bindings *bindings, GString *out)
{
    g_autoptr(GString) file = g_string_new("/");
    template_fill(&input->sources[0].path, bindings, file, NULL);
    string_append(string_append(string_append(out, ACTION_INPUTS "/"), input->name), strrchr(file->str, '/'));
}

static bool append_value(const TemplateSegment *segment, const char *text, GString *out, GError **err)
{
    if (segment->quoted)
        return shell_append_value(out, &segment->context, text, err);
    string_append(out, text);
    return true;
}

static bool fill_path(const TemplateSegment *segment, const Bindings *bindings, GString *out, GError **err)
{
    const Input *input = segment->kind == SEGMENT_OUTPUT ? NULL : &bindings->task->inputs[segment->index];
    if (segment->kind == SEGMENT_INPUT && !input->config_keys) {
        uint32_t first = bindings->first_file[segment->index];
        for (uint32_t i = first; i < bindings->first_file[segment->index + 1]; i++)
            if (!append_value(segment, bindings->files[i].path, i > first ? g_string_append_c(out, ' ') : out,
                              err))
                return false;
        return true;
    }
    if (input) {
        g_autoptr(GString) path = g_string_new(NULL);
        if (input->config_keys)
            template_append_config_path(input, bindings, path);
        else if (segment->kind == SEGMENT_MISSING)
            template_append_missing_path(input, path);
        else
            template_append_index_path(input, path);
        return append_value(segment, path->str, out, err);
    }
    char path[PATH_MAX];
    const char *file = bindings->outputs.items[segment->index].value;
    g_strlcpy(g_stpcpy(path, ACTION_WORK "/"), file, sizeof path - strlen(ACTION_WORK "/"));
    if (g_str_has_suffix(path, "/"))
        path[strlen(path) - 1] = '\0';
    return append_value(segment, path, out, err);
}

static bool fill_segment(const TemplateSegment *segment, const Bindings *bindings, GString *out, GError **err)
{
    if (segment->kind == SEGMENT_TEXT && segment->quoted)
        return append_value(segment, segment->text, out, err);
    if (segment->kind == SEGMENT_TEXT) {
        string_append_bytes(out, segment->text, segment->length);
        return true;
    }
    if (segment->kind != SEGMENT_PARAM)
        return !bindings->first_file || fill_path(segment, bindings, out, err);
    const Value *value = get_bound_value(segment, bindings);
    const char *text = segment->field && !value_is_pending(value)
                           ? key_value_list_get_value(value->fields, segment->field)
                           : value->text;
    if (!text)
        return fail(err, "the value '%s' of '%s' has no field '%s'", value->text,
                    bindings->workflow->params[segment->index].name, segment->field);
    if (value_is_pending(value)) { /* it is only displayed, and could not be quoted inside $(( )) */
        string_append(out, text);
        return true;
    }
    return append_value(segment, text, out, err);
}

bool template_fill(const Template *template, const Bindings *bindings, GString *out, GError **err)
{
    for (const TemplateSegment *segment = template->segments; segment < template->segments + template->count;
         segment++)
        if (!fill_segment(segment, bindings, out, err))
            return fail_with_position(err, template_locate_segment(template, segment));
    return true;
}
