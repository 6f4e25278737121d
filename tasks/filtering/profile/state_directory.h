/* state_directory.h: the directory that contains one reader's state. It belongs to the user, and is not a
 * task output.
 */
#pragma once

#include "tasks/filtering/profile/event_log.h"

typedef struct {
    char *name; /* of the reader */
    char *sources, *profile, *ratings, *digests, *event_log_path;
    char *inbox; /* the browser's download directory */
} StateDirectory;

/* Creates any missing subdirectories and sources.txt. */
StateDirectory *state_directory_open(const char *path, const char *inbox, GError **err);
void state_directory_free(StateDirectory *directory);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StateDirectory, state_directory_free)

/* Writes the HTML page and the ratings template of each digest in `event_log` that has no page. */
bool state_directory_archive_digests(const StateDirectory *directory, const EventLog *event_log,
                                     GError **err);
/* Writes the HTML page of `digest` to `path`, outside the state directory. `previous` is the number of the
 * previous digest, or 0. */
bool state_directory_publish_digest(const StateDirectory *directory, const EventLog *event_log,
                                    const json_t *digest, uint32_t previous, const char *path, GError **err);
