/* random_program.h: generates the cases of the differential test, as operations of file_operations.h. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef enum {
    PHASE_SETUP, /* creates the initial files */
    PHASE_TASK,
    PHASE_EDIT, /* the user's change between two runs */
    PHASE_COUNT,
} ProgramPhase;

typedef struct {
    guint32 seed;
    GPtrArray *operations[PHASE_COUNT];
} Program;

/* With `has_external_symlinks`, symlinks may have absolute targets outside the project. */
Program *program_generate(guint32 seed, bool has_external_symlinks);
/* A copy without the operation at `index`, counted across all phases; NULL if there is no such operation. */
Program *program_copy_without(const Program *program, guint index);
char *program_format_phase(const Program *program, ProgramPhase phase);
void program_free(gpointer program);
