#include "tests/integration/store/random_project.h"

#include "support/files.h"
#include "tests/support/test.h"

enum { VALUES = 3, EXTRAS = 3, DATA_FILES = 2, MIN_TRIALS = 3, ALL_PARAMS = (1 << RANDOM_PARAMS) - 1 };

/* The data come first. The first script reads the last, which no command names. */
static const char *const file_names[RANDOM_FILES] = {"a.txt", "b.txt", "one.sh", "two.sh", "library.sh"};

static bool draw_with_probability(GRand *random, int count)
{
    return g_rand_int_range(random, 0, count) == 0;
}

static unsigned draw_bitmask(GRand *random, int count)
{
    return (unsigned)g_rand_int_range(random, 0, 1 << count);
}

RandomProject random_project_new(GRand *random, bool is_dynamic)
{
    RandomProject project = {.task_count = g_rand_int_range(random, 3, RANDOM_MAX_TASKS + 1)};
    project.active_count = project.task_count;
    project.extras = draw_bitmask(random, EXTRAS);
    for (int param = 0; param < RANDOM_PARAMS; param++)
        project.values[param] = (unsigned)g_rand_int_range(random, 1, (1 << VALUES) - 1);
    for (int param = RANDOM_STATIC_PARAMS; param < RANDOM_PARAMS; param++)
        project.late[param] =
            (RandomLateParam){is_dynamic ? param - RANDOM_STATIC_PARAMS : RANDOM_MAX_TASKS,
                              (RandomRowFormat)g_rand_int_range(random, 0, ROWS_FORMAT_COUNT)};
    project.study = (RandomStudy){is_dynamic, g_rand_boolean(random), MIN_TRIALS, 1};
    for (int i = 0; i < project.task_count; i++) {
        RandomTask *task = &project.tasks[i];
        task->product = (RandomProduct)g_rand_int_range(random, MAKES_FILE, MAKES_NO_OUTPUT + 1);
        task->mentions =
            draw_bitmask(random, RANDOM_PARAMS) & (i ? draw_bitmask(random, RANDOM_PARAMS) : ALL_PARAMS);
        /* The task after each producer uses its param, so that the second is nested in the first. */
        if (is_dynamic && i > 0 && RANDOM_STATIC_PARAMS + i - 1 < RANDOM_PARAMS)
            task->mentions |= 1U << (RANDOM_STATIC_PARAMS + i - 1);
        task->gathers = draw_with_probability(random, 2) ? draw_bitmask(random, RANDOM_PARAMS) : 0;
        task->inputs = i ? 1U << g_rand_int_range(random, 0, i) : 0;
        task->inputs ^= draw_with_probability(random, 2) ? draw_bitmask(random, i) : 0;
        task->declared = g_rand_int_range(random, -1, DATA_FILES);
        task->undeclared = g_rand_int_range(random, -1, RANDOM_FILES - 1);
        task->listing = draw_with_probability(random, 5);
        task->lossy = draw_with_probability(random, 5);
        task->unpublished = draw_with_probability(random, 4);
        task->slow = draw_with_probability(random, 6);
    }
    return project;
}

const char *random_project_edit_source(RandomProject *project, GRand *random)
{
    int file = g_rand_int_range(random, 0, RANDOM_FILES + 1);
    if (file == RANDOM_FILES) {
        project->extras ^= 1U << g_rand_int_range(random, 0, EXTRAS);
        return "extra/";
    }
    project->versions[file] = (project->versions[file] + 1) % 10;
    return file_names[file];
}

const char *random_project_edit_sweep(RandomProject *project, GRand *random)
{
    int param = g_rand_int_range(random, 0, RANDOM_STATIC_PARAMS);
    project->values[param] = (unsigned)g_rand_int_range(random, 1, 1 << VALUES);
    return param ? "p1" : "p0";
}

const char *random_project_edit_task(RandomProject *project, GRand *random)
{
    RandomTask *task = &project->tasks[g_rand_int_range(random, 0, project->active_count)];
    switch (g_rand_int_range(random, 0, 4)) {
    case 0:
        task->unpublished = !task->unpublished;
        return "publish";
    case 1:
        task->product = (RandomProduct)g_rand_int_range(random, MAKES_FILE, MAKES_NO_OUTPUT + 1);
        return "outputs";
    case 2:
        project->active_count = g_rand_int_range(random, project->task_count - 2, project->task_count + 1);
        return "number of tasks";
    default:
        task->version++;
        return "command";
    }
}

const char *random_project_edit_growth(RandomProject *project, GRand *random)
{
    RandomLateParam *late = &project->late[g_rand_int_range(random, RANDOM_STATIC_PARAMS, RANDOM_PARAMS)];
    switch (g_rand_int_range(random, 0, 5)) {
    case 0:
        late->format = (RandomRowFormat)g_rand_int_range(random, 0, ROWS_FORMAT_COUNT);
        return "format of a table";
    case 1:
        project->study.trial_count = g_rand_int_range(random, MIN_TRIALS, 2 * MIN_TRIALS);
        return "number of trials";
    case 2:
        project->study.seed++;
        return "seed of the search";
    case 3:
        project->study.has_halving = !project->study.has_halving;
        return "halving";
    default:
        project->tasks[MIN(late->task, RANDOM_MAX_TASKS - 1)].version++;
        return "command of a producer of values";
    }
}

/* A task with the params that it ends up with. It gathers only what reaches it through outputs alone. */
typedef struct {
    const RandomTask *task;
    unsigned params, gathers, mentions;
    const RandomLateParam *late;
} TaskLocation;

static const char *const row_files[ROWS_FORMAT_COUNT] = {"rows.txt", "rows.csv", "rows.json", "rows/"};

static bool is_directory_param(const RandomLateParam *late, int param)
{
    return param >= RANDOM_STATIC_PARAMS && late[param].format == ROWS_DIRECTORY;
}

/* The late param that task `index` gives values, or -1. */
static int find_produced_param(const RandomLateParam *late, int index)
{
    for (int param = RANDOM_STATIC_PARAMS; param < RANDOM_PARAMS; param++)
        if (late[param].task == index)
            return param;
    return -1;
}

static void append_side_file(GString *text, int index, const TaskLocation *location)
{
    g_string_append_printf(text, "side/t%d", index);
    for (int param = 0; param < RANDOM_PARAMS; param++)
        if (location->params & (1U << param))
            g_string_append_printf(text, "-p%d{p%d%s}", param, param,
                                   is_directory_param(location->late, param) ? ".name" : "");
}

static TaskLocation locate_task(const RandomTask *task, const RandomLateParam *late,
                                const TaskLocation *earlier, int count)
{
    unsigned inherited = 0, mentions = task->mentions;
    for (int param = RANDOM_STATIC_PARAMS; param < RANDOM_PARAMS; param++)
        if (late[param].task >= count)
            mentions &= ~(1U << param);
    unsigned named = mentions;
    for (int param = RANDOM_STATIC_PARAMS; param < RANDOM_PARAMS; param++)
        if (mentions & (1U << param))
            named |= earlier[late[param].task].params;
    for (int k = 0; k < count; k++)
        if (task->inputs & (1U << k))
            *(earlier[k].task->product == MAKES_NO_OUTPUT ? &named : &inherited) |= earlier[k].params;
    unsigned gathers = task->gathers & inherited & ~named;
    unsigned dropped = gathers; /* a late param is gathered along with its parents */
    for (int param = RANDOM_STATIC_PARAMS; param < RANDOM_PARAMS; param++)
        if (late[param].task < count && earlier[late[param].task].params & dropped)
            dropped |= 1U << param;
    return (TaskLocation){task, (inherited | named) & ~dropped, gathers, mentions, late};
}

static void append_reads(const TaskLocation *all, int index, GString *command, GString *inputs, GString *deps)
{
    const RandomTask *task = all[index].task;
    for (int k = 0; k < index; k++) {
        RandomProduct product = all[k].task->product;
        if (!(task->inputs & (1U << k)))
            continue;
        if (product == MAKES_NO_OUTPUT) {
            append_side_file(g_string_append(command, "; cat "), k, &all[k]);
            g_string_append_printf(deps, "t%d, ", k);
        } else {
            g_string_append_printf(inputs, "i%d: t%d.%s, ", k, k,
                                   product == MAKES_FILE ? "file" : "directory");
            g_string_append_printf(command,
                                   product == MAKES_FILE ? "; cat {in.i%d}"
                                                         : "; for d in {in.i%d}; do cat $d/x $d/deep/y; done",
                                   k);
        }
    }
    if (task->declared >= 0) {
        g_string_append_printf(inputs, "data: %s", file_names[task->declared]);
        g_string_append(command, "; cat {in.data}");
    }
    if (task->undeclared >= 0)
        g_string_append_printf(command, task->undeclared < DATA_FILES ? "; cat %s" : "; . ./%s",
                               file_names[task->undeclared]);
    if (task->listing)
        g_string_append(command, "; echo extra/*");
}

static void append_writes(const TaskLocation *placed, int index, GString *command)
{
    RandomProduct product = placed->task->product;
    if (product == MAKES_NO_OUTPUT)
        append_side_file(g_string_append(command, "; echo $s > "), index, placed);
    if (product == MAKES_FILE || product == MAKES_BOTH)
        g_string_append(command, "; echo $s > {out.file}");
    if (product == MAKES_DIRECTORY || product == MAKES_BOTH)
        g_string_append(
            command,
            "; mkdir -p {out.directory}/deep; echo $s > {out.directory}/x; echo y > {out.directory}/deep/y");
    if (placed->task->slow)
        g_string_append(command, "; sleep 0.02");
}

/* Each of the last digits of the checksum decides one value, and the last is also its field. */
static void append_row_writes(RandomRowFormat format, GString *command)
{
    static const char *const writers[ROWS_FORMAT_COUNT] = {
        "for v in $vs; do echo $v; done > {out.rows}",
        "(echo name,digit; for v in $vs; do echo $v,$((n % 2)); done) > {out.rows}",
        "(echo [; c=; for v in $vs; do echo $c\\\"$v\\\"; c=,; done; echo ]) > {out.rows}",
        "mkdir -p {out.rows}; for v in $vs; do echo $((n % 2)) > {out.rows}/$v; done"};
    g_string_append_printf(command,
                           "; n=${s%%%% *}; vs=; for i in 1 2; do if [ $((n / 10 ** i %% 10)) -lt 7 ]; then "
                           "vs+=\" v$i\"; fi; done; %s",
                           writers[format]);
}

static void append_task(const TaskLocation *all, int index, GString *yaml)
{
    static const char *const outputs[] = {"file: out.txt", "directory: tree/",
                                          "file: sub/out.txt, directory: tree/", ""};
    const RandomTask *task = all[index].task;
    g_autoptr(GString) command = g_string_new(NULL), inputs = g_string_new(NULL), deps = g_string_new(NULL);
    g_string_printf(command, "set -e; s=$(echo t%d v%d", index, task->version);
    for (int param = 0; param < RANDOM_PARAMS; param++)
        if (all[index].mentions & (1U << param))
            g_string_append_printf(
                command,
                is_directory_param(all[index].late, param)                                   ? " $(cat {p%d})"
                : param >= RANDOM_STATIC_PARAMS && all[index].late[param].format == ROWS_CSV ? " {p%d.digit}"
                                                                                             : " {p%d}",
                param);
    append_reads(all, index, command, inputs, deps);
    g_string_append(command, task->lossy ? "); s=${#s}" : "); s=$(echo $s | cksum)");
    append_writes(&all[index], index, command);
    g_autoptr(GString) declared = g_string_new(outputs[task->product]), gathers = g_string_new(NULL);
    int produced = find_produced_param(all[index].late, index);
    if (produced >= 0) {
        append_row_writes(all[index].late[produced].format, command);
        g_string_append_printf(declared, ", rows: %s", row_files[all[index].late[produced].format]);
    }
    for (int param = 0; param < RANDOM_PARAMS; param++)
        if (all[index].gathers & (1U << param))
            g_string_append_printf(gathers, "p%d, ", param);
    g_string_append_printf(
        yaml,
        "  - id: t%d\n    command: '%s'\n    inputs: {%s}\n    outputs: {%s}\n    deps: [%s]\n"
        "    gather: [%s]\n    publish: %s\n",
        index, command->str, inputs->str, declared->str, deps->str, gathers->str,
        task->unpublished ? "false" : "true");
}

/* A producer of values has declared outputs, and publishes them. */
static RandomProject normalize_project(RandomProject project)
{
    for (int param = RANDOM_STATIC_PARAMS; param < RANDOM_PARAMS; param++) {
        if (project.late[param].task >= project.active_count) {
            project.late[param].task = RANDOM_MAX_TASKS;
            continue;
        }
        RandomTask *task = &project.tasks[project.late[param].task];
        task->product = task->product == MAKES_NO_OUTPUT ? MAKES_FILE : task->product;
        task->unpublished &= project.late[param].format != ROWS_DIRECTORY;
    }
    return project;
}

/* A trial fails where x is 3. */
static char *format_study(const RandomStudy *study)
{
    return g_strdup_printf(
        "params:\n"
        "  k: [0]\n"
        "  hp: {search: {space: {x: 0..19}, minimize: 'score.metrics:v', trials: %d, seed: %d, parallel: 2, "
        "warm_up: 2%s}}\n"
        "  winner: {best: hp}\n"
        "  part: {from: retrain.parts}\n"
        "tasks:\n"
        "  - id: score\n"
        "    command: '%stest {hp.x} != 3; printf ''{\"v\": %%s}'' $((({hp.x} * 7 + $(cut -d- -f2 a.txt) * "
        "3) "
        "%% 20)) > {out.metrics}'\n"
        "    outputs: {metrics: metrics.json}\n"
        "  - {id: retrain, command: 'seq $(({winner.x} %% 3)) > {out.parts}', outputs: {parts: parts.txt}}\n"
        "  - {id: test, command: 'echo {winner.x} {part} > {out.o}', outputs: {o: o.txt}}\n"
        "  - id: report\n"
        "    gather: [winner]\n"
        "    inputs: {tests: test.o}\n"
        "    command: 'echo {k} | cat - {in.tests} > {out.o}'\n"
        "    outputs: {o: o.txt}\n",
        study->trial_count, study->seed, study->has_halving ? ", halving: {e: [1, 3]}" : "",
        study->has_halving ? ": {hp.e}; " : "");
}

static char *format_workflow(const RandomProject *project)
{
    GString *yaml = g_string_new("params:\n");
    for (int param = 0; param < RANDOM_PARAMS; param++) {
        if (param >= RANDOM_STATIC_PARAMS) {
            if (project->late[param].task < project->active_count)
                g_string_append_printf(yaml, "  p%d: {from: t%d.rows}\n", param, project->late[param].task);
            continue;
        }
        g_string_append_printf(yaml, "  p%d: [", param);
        for (int value = 0; value < VALUES; value++)
            if (project->values[param] & (1U << value))
                g_string_append_printf(yaml, "%d, ", value);
        g_string_append(yaml, "]\n");
    }
    g_string_append(yaml, "tasks:\n");
    TaskLocation all[RANDOM_MAX_TASKS];
    for (int i = 0; i < project->active_count; i++) {
        all[i] = locate_task(&project->tasks[i], project->late, all, i);
        append_task(all, i, yaml);
    }
    if (project->study.is_included)
        g_string_append(yaml, "  - {id: study, workflow: study.yaml, with: {k: '{p0}'}}\n");
    return g_string_free(yaml, FALSE);
}

/* NULL removes the file. */
static void write_if_changed(const char *directory, const char *name, const char *text)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    g_autofree char *now = files_read(path, NULL, NULL);
    CHECK(g_strcmp0(now, text) == 0 ||
          (text ? files_write(path, text, strlen(text), NULL) : files_remove(path, NULL)));
}

void random_project_write(const RandomProject *project, const char *directory)
{
    RandomProject normalized = normalize_project(*project);
    g_autofree char *yaml = format_workflow(&normalized), *study = format_study(&project->study);
    write_if_changed(directory, "study.yaml", project->study.is_included ? study : NULL);
    write_if_changed(directory, "w.yaml", yaml);
    write_if_changed(directory, "side/.keep", "");
    write_if_changed(directory, "extra/.keep", "");
    for (int i = 0; i < RANDOM_FILES; i++) {
        g_autofree char *text = g_strdup_printf("%secho %d-%d\n", i == DATA_FILES ? ". ./library.sh; " : "",
                                                i, project->versions[i]);
        write_if_changed(directory, file_names[i], text);
    }
    for (int i = 0; i < EXTRAS; i++) {
        g_autofree char *name = g_strdup_printf("extra/%d", i);
        write_if_changed(directory, name, project->extras & (1U << i) ? "" : NULL);
    }
}
