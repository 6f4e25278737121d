#include "support/shell_scanner.h"

#include <stdint.h>
#include <string.h>

#define NO_OFFSET SIZE_MAX

typedef enum {
    FRAME_COMMANDS,
    FRAME_PATTERNS, /* a `case` before the `)` of a clause */
    FRAME_WORDS,    /* [[ ]], an array or an extended glob, where | is not a pipe */
    FRAME_SINGLE,
    FRAME_ANSI_C,
    FRAME_DOUBLE,
    FRAME_HERE,
    FRAME_COMMENT,
    FRAME_BRACES,
    FRAME_ARITHMETIC
} FrameKind;

typedef struct {
    FrameKind kind;
    const char *terminator; /* the word or operator that ends the frame; "" for the outermost */
    size_t stage_start;     /* offset of the current pipeline stage, or NO_OFFSET */
    int parenthesis_depth;  /* in arithmetic */
    bool is_in_word;        /* the enclosing word continues after the frame */
    bool was_command_position;
} Frame;

typedef struct {
    bool is_quoted, strips_tabs;
    char delimiter[];
} HereDocument;

struct ShellScanner {
    GArray *frames;
    GQueue documents; /* the first is being read if a FRAME_HERE is open */
    GString *word;    /* the current word, or line of a here-document */
    size_t offset;
    bool is_escaped, after_name;
    bool is_command_position; /* a keyword is recognised here */
    bool expects_name;        /* after `for` or `function` */
    PipelineStageCallback *on_stage;
    void *user_data;
};

static Frame *get_top_frame(const ShellScanner *scanner)
{
    return &g_array_index(scanner->frames, Frame, scanner->frames->len - 1);
}

static void push_frame(ShellScanner *scanner, FrameKind kind, const char *terminator)
{
    Frame frame = {.kind = kind, .terminator = terminator, .stage_start = NO_OFFSET};
    g_array_append_val(scanner->frames, frame);
}

/* For a construct that is part of a word, such as $( ). */
static void push_word_frame(ShellScanner *scanner, FrameKind kind, const char *terminator)
{
    push_frame(scanner, kind, terminator);
    get_top_frame(scanner)->is_in_word = true;
    get_top_frame(scanner)->was_command_position = scanner->is_command_position;
    scanner->is_command_position = kind == FRAME_COMMANDS;
    g_string_truncate(scanner->word, 0);
}

static void pop_frame(ShellScanner *scanner)
{
    const Frame *frame = get_top_frame(scanner);
    if (frame->is_in_word) {
        scanner->is_command_position = frame->was_command_position;
        g_string_assign(scanner->word, "$");
    } else if (frame->kind <= FRAME_WORDS) {
        scanner->is_command_position = true; /* as in `{ (a) }` */
    }
    g_array_set_size(scanner->frames, scanner->frames->len - 1);
}

ShellScanner *shell_scanner_new(PipelineStageCallback *on_stage, void *user_data)
{
    ShellScanner *scanner = g_new(ShellScanner, 1);
    *scanner = (ShellScanner){.frames = g_array_new(FALSE, FALSE, sizeof(Frame)),
                              .word = g_string_new(NULL),
                              .is_command_position = true,
                              .on_stage = on_stage,
                              .user_data = user_data};
    push_frame(scanner, FRAME_COMMANDS, "");
    return scanner;
}

void shell_scanner_free(ShellScanner *scanner)
{
    g_array_unref(scanner->frames);
    g_queue_clear_full(&scanner->documents, g_free);
    g_string_free(scanner->word, TRUE);
    g_free(scanner);
}

static void start_command(ShellScanner *scanner)
{
    get_top_frame(scanner)->stage_start = NO_OFFSET;
    scanner->is_command_position = true;
}

static bool open_compound_command(ShellScanner *scanner, const char *keyword)
{
    static const struct {
        const char *keyword, *terminator;
        FrameKind kind;
    } compounds[] = {{"if", "fi", FRAME_COMMANDS},       {"while", "done", FRAME_COMMANDS},
                     {"until", "done", FRAME_COMMANDS},  {"for", "done", FRAME_COMMANDS},
                     {"select", "done", FRAME_COMMANDS}, {"{", "}", FRAME_COMMANDS},
                     {"case", "esac", FRAME_PATTERNS},   {"[[", "]]", FRAME_WORDS}};
    for (size_t i = 0; i < G_N_ELEMENTS(compounds); i++)
        if (g_str_equal(keyword, compounds[i].keyword)) {
            push_frame(scanner, compounds[i].kind, compounds[i].terminator);
            scanner->is_command_position = compounds[i].kind == FRAME_COMMANDS;
            return true;
        }
    return false;
}

static void interpret_first_word(ShellScanner *scanner, const char *word)
{
    static const char *const prefixes[] = {"then", "else", "elif", "do", "!", "time", "-p", NULL};
    static const char *const declarations[] = {"for", "select", "function", NULL};
    scanner->expects_name = g_strv_contains(declarations, word);
    if (g_strv_contains(prefixes, word))
        start_command(scanner);
    else if (!open_compound_command(scanner, word))
        scanner->is_command_position = scanner->expects_name;
}

static void end_word(ShellScanner *scanner)
{
    const char *word = scanner->word->str;
    const Frame *frame = get_top_frame(scanner);
    if (!*word)
        return;
    bool holds_commands = frame->kind == FRAME_COMMANDS;
    if (scanner->expects_name)
        scanner->expects_name = false;
    else if ((scanner->is_command_position || !holds_commands) && g_str_equal(word, frame->terminator))
        pop_frame(scanner);
    else if (scanner->is_command_position && holds_commands)
        interpret_first_word(scanner, word);
    g_string_truncate(scanner->word, 0);
}

static void push_arithmetic_frame(ShellScanner *scanner)
{
    push_frame(scanner, FRAME_ARITHMETIC, ")");
    get_top_frame(scanner)->parenthesis_depth = 1;
}

/* Each scan_ function starts at code[0], and returns the number of bytes consumed. */
static size_t scan_expansion(ShellScanner *scanner, const char *code)
{
    if (g_str_has_prefix(code, "\\\n"))
        return 2;
    g_string_append_c(scanner->word, *code);
    if (*code == '\\') {
        scanner->is_escaped = true;
    } else if (*code == '`') {
        push_word_frame(scanner, FRAME_COMMANDS, "`");
    } else if (g_str_has_prefix(code, "$((")) {
        push_arithmetic_frame(scanner);
        return 3;
    } else if (g_str_has_prefix(code, "$(")) {
        push_word_frame(scanner, FRAME_COMMANDS, ")");
        return 2;
    } else if (g_str_has_prefix(code, "${")) {
        push_frame(scanner, FRAME_BRACES, "}");
        return 2;
    }
    return 1;
}

static size_t scan_word(ShellScanner *scanner, const char *code)
{
    if (*code == '#' && scanner->word->len == 0) {
        push_frame(scanner, FRAME_COMMENT, "\n");
        return 1;
    }
    bool is_ansi_c = g_str_has_prefix(code, "$'");
    if (*code != '\'' && *code != '"' && !is_ansi_c)
        return scan_expansion(scanner, code);
    g_string_append_c(scanner->word, *code);
    if (*code == '"')
        push_frame(scanner, FRAME_DOUBLE, "\"");
    else
        push_frame(scanner, is_ansi_c ? FRAME_ANSI_C : FRAME_SINGLE, "'");
    return 1 + is_ansi_c;
}

static size_t scan_here_operator(ShellScanner *scanner, const char *code)
{
    const char *start = code + 2 + (code[2] == '-');
    start += strspn(start, " \t");
    size_t length = strcspn(start, " \t\n;|&<>()");
    if (length == 0)
        return (size_t)(start - code) + (*start == '<');
    HereDocument *document = g_malloc0(sizeof *document + length + 1);
    document->strips_tabs = code[2] == '-';
    for (size_t i = 0, copied = 0; i < length; i++) {
        if (strchr("'\"\\", start[i]))
            document->is_quoted = true;
        else
            document->delimiter[copied++] = start[i];
    }
    g_queue_push_tail(&scanner->documents, document);
    return (size_t)(start - code) + length;
}

static size_t scan_redirection(ShellScanner *scanner, const char *code)
{
    scanner->is_command_position = false;
    if (code[1] == '(') {
        push_word_frame(scanner, FRAME_COMMANDS, ")");
        return 2;
    }
    if (g_str_has_prefix(code, "<<"))
        return scan_here_operator(scanner, code);
    return 1 + (code[1] == '&' || g_str_has_prefix(code, ">|"));
}

static size_t scan_open_parenthesis(ShellScanner *scanner, const char *code)
{
    const GString *word = scanner->word;
    if (word->len > 0 && strchr("=?*+@!", word->str[word->len - 1]) && !g_str_equal(word->str, "!")) {
        push_word_frame(scanner, FRAME_WORDS, ")");
        return 1;
    }
    end_word(scanner);
    FrameKind kind = get_top_frame(scanner)->kind;
    if (kind == FRAME_COMMANDS && code[1] == '(') {
        scanner->expects_name = false;
        push_arithmetic_frame(scanner);
        return 2;
    }
    if (kind != FRAME_PATTERNS) { /* where it is optional, and does not nest */
        push_frame(scanner, kind, ")");
        scanner->is_command_position = kind == FRAME_COMMANDS;
    }
    return 1;
}

static size_t scan_control_operator(ShellScanner *scanner, const char *code)
{
    Frame *frame = get_top_frame(scanner);
    bool is_doubled = code[1] == code[0] && *code != '\n';
    if (*code == '|' && !is_doubled && frame->stage_start != NO_OFFSET && scanner->on_stage)
        scanner->on_stage(frame->stage_start, scanner->offset, scanner->user_data);
    start_command(scanner);
    if (*code == ';' && (is_doubled || code[1] == '&') && g_str_equal(frame->terminator, "esac")) {
        frame->kind = FRAME_PATTERNS;
        scanner->is_command_position = false;
    }
    return 1 + is_doubled;
}

static size_t scan_operator(ShellScanner *scanner, const char *code)
{
    Frame *frame = get_top_frame(scanner);
    size_t length = 1;
    if (*code == ')' && frame->kind == FRAME_PATTERNS) {
        frame->kind = FRAME_COMMANDS;
        start_command(scanner);
    } else if (*code == ')' || *code == '`') {
        if (*code == *frame->terminator)
            pop_frame(scanner);
    } else if (frame->kind == FRAME_COMMANDS && (*code == '<' || *code == '>')) {
        length = scan_redirection(scanner, code);
    } else if (frame->kind == FRAME_COMMANDS && strchr("\n;|&", *code) && !g_str_has_prefix(code, "&>")) {
        length = scan_control_operator(scanner, code);
    }
    if (*code == '\n' && scanner->documents.length > 0)
        push_frame(scanner, FRAME_HERE, "");
    return length;
}

static size_t scan_code(ShellScanner *scanner, const char *code)
{
    Frame *frame = get_top_frame(scanner);
    if (frame->stage_start == NO_OFFSET && !strchr(" \t\n;|&", *code) && !g_str_has_prefix(code, "\\\n"))
        frame->stage_start = scanner->offset;
    if (*code == '(')
        return scan_open_parenthesis(scanner, code);
    bool ends_backquotes =
        *code == '`' && (*frame->terminator == '`' || g_str_equal(scanner->word->str, frame->terminator));
    if (!strchr(" \t\n;|&<>)", *code) && !(ends_backquotes && *frame->terminator))
        return scan_word(scanner, code);
    end_word(scanner);
    return scan_operator(scanner, code);
}

static size_t scan_here_document(ShellScanner *scanner, const char *code)
{
    const HereDocument *document = g_queue_peek_head(&scanner->documents);
    if (!document) {
        pop_frame(scanner);
        return 0;
    }
    if (*code != '\n' && !document->is_quoted)
        return scan_expansion(scanner, code);
    if (*code != '\n') {
        g_string_append_c(scanner->word, *code);
        return 1;
    }
    const char *line = scanner->word->str;
    if (g_str_equal(line + (document->strips_tabs ? strspn(line, "\t") : 0), document->delimiter))
        g_free(g_queue_pop_head(&scanner->documents));
    if (scanner->documents.length == 0)
        pop_frame(scanner);
    g_string_truncate(scanner->word, 0);
    return 1;
}

static size_t scan_next(ShellScanner *scanner, const char *code)
{
    Frame *frame = get_top_frame(scanner);
    if (frame->kind <= FRAME_WORDS)
        return scan_code(scanner, code);
    if (frame->kind == FRAME_HERE)
        return scan_here_document(scanner, code);
    if (frame->kind == FRAME_ARITHMETIC && (*code == '(' || *code == ')')) {
        if ((frame->parenthesis_depth += *code == '(' ? 1 : -1) < 0)
            pop_frame(scanner);
        return 1;
    }
    if (*code == *frame->terminator) {
        bool was_comment = frame->kind == FRAME_COMMENT;
        pop_frame(scanner);
        return !was_comment;
    }
    switch (frame->kind) {
    case FRAME_DOUBLE:
        return scan_expansion(scanner, code);
    case FRAME_BRACES:
        return *code == '"' ? scan_word(scanner, code) : scan_expansion(scanner, code);
    case FRAME_ARITHMETIC:
        return *code == '$' ? scan_expansion(scanner, code) : 1;
    default:
        scanner->is_escaped = frame->kind == FRAME_ANSI_C && *code == '\\';
        return 1;
    }
}

void shell_scanner_feed(ShellScanner *scanner, const char *code, size_t length)
{
    g_autofree char *text = g_strndup(code, length);
    for (const char *next = text; *next;) {
        bool is_escaped = scanner->is_escaped;
        scanner->is_escaped = false;
        scanner->after_name =
            !is_escaped &&
            (*next == '$' || (scanner->after_name && (g_ascii_isalnum(*next) || *next == '_')));
        size_t consumed = is_escaped ? 1 : scan_next(scanner, next);
        next += consumed;
        scanner->offset += consumed;
    }
}

QuotingContext shell_scanner_get_context(const ShellScanner *scanner, char next)
{
    static const ShellQuoting quotings[] = {[FRAME_SINGLE] = SHELL_SINGLE,
                                            [FRAME_ANSI_C] = SHELL_ANSI_C,
                                            [FRAME_DOUBLE] = SHELL_DOUBLE,
                                            [FRAME_HERE] = SHELL_HERE,
                                            [FRAME_COMMENT] = SHELL_COMMENT};
    if (scanner->is_escaped)
        return (QuotingContext){.quoting = SHELL_ESCAPED};
    for (guint i = scanner->frames->len; i-- > 0;) {
        const Frame *frame = &g_array_index(scanner->frames, Frame, i);
        bool is_inside_document = frame->kind == FRAME_HERE && i + 1 < scanner->frames->len;
        if (frame->kind >= FRAME_BRACES || *frame->terminator == '`' || is_inside_document)
            return (QuotingContext){.quoting = SHELL_PLAIN_ONLY};
    }
    QuotingContext context = {.quoting = quotings[get_top_frame(scanner)->kind],
                              .after_name = scanner->after_name};
    context.always_quote =
        next == '<' || next == '>' || (scanner->is_command_position && !strchr(scanner->word->str, '='));
    if (context.quoting == SHELL_HERE && scanner->documents.head) {
        const HereDocument *document = scanner->documents.head->data;
        context.delimiter = document->delimiter;
        context.quoting = document->is_quoted ? SHELL_HERE_QUOTED : SHELL_HERE;
    }
    return context;
}
