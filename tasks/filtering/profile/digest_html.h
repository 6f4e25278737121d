/* digest_html.h: a digest as one HTML file, which loads nothing and needs no server. */
#pragma once

#include <glib.h>
#include <jansson.h>

typedef struct {
    const char *reader;       /* the reader's name */
    const char *ratings_file; /* the file name prefix under which the page saves ratings */
    const char *inbox;        /* the directory from which the next run reads that file */
    const char *previous_url; /* the URL of the previous digest, or NULL */
} DigestHtmlContext;

/* `digest` is an event of the event log. */
char *digest_html_render(const json_t *digest, const DigestHtmlContext *context);
