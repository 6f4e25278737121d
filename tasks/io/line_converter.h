/* line_converter.h: rewrites a format that has one record on each line as CSV, for the table reader. */
#pragma once

#include "support/error.h"

typedef struct LineConverter LineConverter;

/* The first member of each converter, which is allocated with g_new(). */
struct LineConverter {
    /* Appends the CSV of one NUL-terminated line, which it may modify. */
    bool (*convert_line)(LineConverter *self, char *line, GString *csv, GError **err);
    /* Optional: releases the converter's members. */
    void (*clear)(LineConverter *self);
    char *header; /* the first line of the CSV */
};

/* Marks a field that was a JSON array or object, so that no reader parses it as an id. */
#define JSON_NESTED_PREFIX "|"

/* `sample` is the start of the file in both pairs of functions. */
bool json_lines_detect_format(const char *sample);
LineConverter *json_lines_converter_new(const char *sample);

/* When a file is read as adjacency lists: a user, then that user's items. */
typedef enum {
    ADJACENCY_NEVER,
    ADJACENCY_IF_RAGGED, /* its rows of ids differ in length */
    ADJACENCY_IF_WIDE,   /* also if they have one length, of at least four */
    ADJACENCY_ALWAYS
} AdjacencyRule;

bool adjacency_detect_format(const char *sample, bool is_complete, AdjacencyRule rule);
LineConverter *adjacency_converter_new(const char *sample);
