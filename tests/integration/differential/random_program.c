#include "tests/integration/differential/random_program.h"

typedef struct {
    GRand *random;
    GPtrArray *paths; /* that the case has used; reusing them makes operations interact */
    bool has_external_symlinks;
} Generator;

#define IS_ONE_OF(text, ...) g_strv_contains((const char *const[]){__VA_ARGS__, NULL}, text)
#define CHOOSE(generator, ...) \
    choose_string(generator, (const char *const[]){__VA_ARGS__}, \
                  G_N_ELEMENTS(((const char *const[]){__VA_ARGS__})))

static int choose_index(Generator *generator, size_t count)
{
    return g_rand_int_range(generator->random, 0, (gint32)count);
}

static const char *choose_string(Generator *generator, const char *const *choices, size_t count)
{
    return choices[choose_index(generator, count)];
}

/* Every path and symlink target ends in a name, and has ".." only after one. So none resolves to a base
 * directory, and ".." never leads out of one. */
static const char *generate_path(Generator *generator, const char *base)
{
    const char *directory =
        CHOOSE(generator, "", "", "", "", "a/", "a/", "b/", "c/", "a/b/", "a/../", "b/../");
    const char *name = CHOOSE(generator, "a", "b", "c", "d");
    g_ptr_array_add(generator->paths, g_strconcat(base, directory, name, NULL));
    return generator->paths->pdata[generator->paths->len - 1];
}

static const char *choose_path(Generator *generator, ProgramPhase phase)
{
    if (phase == PHASE_SETUP)
        return generate_path(generator, CHOOSE(generator, "", "", "E/"));
    if (generator->paths->len > 0 && choose_index(generator, 10) < (phase == PHASE_EDIT ? 8 : 5))
        return generator->paths->pdata[choose_index(generator, generator->paths->len)];
    return generate_path(generator, CHOOSE(generator, "", "", "", "", "../", "P/", "E/", "E/", "T/"));
}

static char *format_operation(Generator *generator, ProgramPhase phase, const char *verb, const char *path)
{
    const char *argument = NULL;
    if (IS_ONE_OF(verb, "create", "append", "default"))
        argument = phase == PHASE_SETUP  ? CHOOSE(generator, "s1", "s2", "s33")
                   : phase == PHASE_TASK ? CHOOSE(generator, "t1", "t2", "t33")
                                         : CHOOSE(generator, "e1", "e22", "s1", "");
    else if (IS_ONE_OF(verb, "symlink", "relink"))
        argument = generate_path(generator,
                                 CHOOSE(generator, "", "", "", generator->has_external_symlinks ? "E/" : ""));
    else if (g_str_equal(verb, "rename"))
        argument = choose_path(generator, phase);
    return argument ? g_strjoin(",", verb, argument, path, NULL) : g_strjoin(",", verb, path, NULL);
}

static void append_operation(Generator *generator, Program *program, ProgramPhase phase, const char *verb,
                             const char *path)
{
    path = path ? path : choose_path(generator, phase);
    g_ptr_array_add(program->operations[phase], format_operation(generator, phase, verb, path));
}

static void generate_setup(Generator *generator, Program *program)
{
    static const char *const directories[] = {"a", "b", "a/b", "E/a", "E/b", "E/a/b"};
    for (size_t i = 0; i < G_N_ELEMENTS(directories); i++)
        if (choose_index(generator, 3) > 0)
            append_operation(generator, program, PHASE_SETUP, "mkdir", directories[i]);
    for (int count = 3 + choose_index(generator, 8); count > 0; count--)
        append_operation(generator, program, PHASE_SETUP,
                         CHOOSE(generator, "create", "create", "create", "symlink"), NULL);
}

static void generate_task(Generator *generator, Program *program)
{
    for (int count = 1 + choose_index(generator, 8); count > 0; count--) {
        const char *verb =
            choose_index(generator, 2)
                ? CHOOSE(generator, "read", "read", "read", "stat", "lstat", "list", "list", "chdir")
                : CHOOSE(generator, "create", "create", "append", "default", "touch", "rename", "rename",
                         "symlink", "relink", "mkdir", "ensure", "remove", "rmtree");
        append_operation(generator, program, PHASE_TASK, verb, NULL);
    }
}

static void generate_edit(Generator *generator, Program *program)
{
    const char *path = choose_path(generator, PHASE_EDIT);
    const char *verb =
        CHOOSE(generator, "create", "create", "create", "append", "rmtree", "mkdir", "symlink", "rename");
    if (IS_ONE_OF(verb, "mkdir", "symlink") || choose_index(generator, 3) == 0)
        append_operation(generator, program, PHASE_EDIT, "rmtree", path);
    append_operation(generator, program, PHASE_EDIT, verb, path);
}

static Program *program_new(guint32 seed)
{
    Program *program = g_new(Program, 1);
    program->seed = seed;
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        program->operations[phase] = g_ptr_array_new_with_free_func(g_free);
    return program;
}

Program *program_generate(guint32 seed, bool has_external_symlinks)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    Generator generator = {random, paths, has_external_symlinks};
    Program *program = program_new(seed);
    generate_setup(&generator, program);
    generate_task(&generator, program);
    generate_edit(&generator, program);
    return program;
}

Program *program_copy_without(const Program *program, guint index)
{
    Program *copy = program_new(program->seed);
    guint count = 0;
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        for (guint i = 0; i < program->operations[phase]->len; i++)
            if (count++ != index)
                g_ptr_array_add(copy->operations[phase], g_strdup(program->operations[phase]->pdata[i]));
    if (index >= count)
        g_clear_pointer(&copy, program_free);
    return copy;
}

char *program_format_phase(const Program *program, ProgramPhase phase)
{
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < program->operations[phase]->len; i++)
        g_string_append_printf(text, " %s", (char *)program->operations[phase]->pdata[i]);
    return g_string_free(text, FALSE);
}

void program_free(gpointer program)
{
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        g_ptr_array_unref(((Program *)program)->operations[phase]);
    g_free(program);
}
