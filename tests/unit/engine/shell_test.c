#include "executor/shell.h"
#include "support/shell_scanner.h"
#include "tests/support/test.h"

typedef struct {
    const char *code;
    GString *stages;
} StageCollector;

static void collect_stage(size_t start, size_t end, void *user_data)
{
    StageCollector *collector = user_data;
    g_string_append_printf(collector->stages, "<%.*s>", (int)(end - start), collector->code + start);
}

TEST(scanner_finds_each_stage_that_writes_to_a_pipe)
{
    static const struct {
        const char *code, *expected;
    } cases[] = {
        {"a | b | c", "<a ><b >"},
        {"a || b && c|d; e & f |& g", "<c><f >"},
        {"a 2>&1 &> x >| y | b", "<a 2>&1 &> x >| y >"},
        {"a '|' \"|\" \\| $'\\'|' ${x//|/} # |", ""},
        {"if ! a | b; then c | d; fi | e", "<a ><c ><if ! a | b; then c | d; fi >"},
        {"for x in done; do a | b; done | c", "<a ><for x in done; do a | b; done >"},
        {"for x do a | b; done", "<a >"},
        {"for ((i = 1 | 2; i < 4; i++)) do a | b; done", "<a >"},
        {"{ a; (b | c) } | d", "<b ><{ a; (b | c) } >"},
        {"case x in a|b) c | d;; (e|f) g | h;; esac | i",
         "<c ><g ><case x in a|b) c | d;; (e|f) g | h;; esac >"},
        {"[[ a =~ (b|c)|d ]] && ((1 | 2)) && ls @(a|b) $((1|2))", ""},
        {"x=$(a | b) c \"$(d | e)\" <(f | g) `h | i` | j",
         "<a ><d ><f ><h ><x=$(a | b) c \"$(d | e)\" <(f | g) `h | i` >"},
        {"cat <<E | a\nb | c\nE\nd | e", "<cat <<E ><d >"},
        {"a | # comment\n b \\\n| time -p c", "<a ><b \\\n>"},
        {"f() { a | b; }; function g { c | d; }; x=(if done); e | f", "<a ><c ><e >"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GString) stages = g_string_new(NULL);
        StageCollector collector = {cases[i].code, stages};
        g_autoptr(ShellScanner) scanner = shell_scanner_new(collect_stage, &collector);
        shell_scanner_feed(scanner, cases[i].code, strlen(cases[i].code));
        CHECK_STR(stages->str, cases[i].expected);
    }
}

TEST(only_commands_with_one_meaning_in_every_shell_are_portable)
{
    const char *portable[] = {"cp a b", "python3 t.py 'a b' \"c;d\" > o 2>&1\n", "cd x && make *.o",
                              "echo 1 > o"};
    const char *others[] = {"a; b", "a\nb",     "a | b",     "a $X",        "a \"$(b)\"", "a {x,y}",
                            "a &",  "a &> log", "echo -e x", "echo 'a\\n'", "a 'open"};
    for (size_t i = 0; i < G_N_ELEMENTS(portable); i++)
        CHECK_THAT(shell_is_command_portable(portable[i]), "%s", portable[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        CHECK_THAT(!shell_is_command_portable(others[i]), "%s", others[i]);
}
