/* state_directory.h: creates .xpflow/. If the project's directory is group-writable, so is all that a second
 * member of that group needs to run there. Sharing adds write access only where there is read access. */
#pragma once

#include "support/error.h"

bool state_directory_create(const char *root, GError **err);
/* In a group-writable project, creates or shares results/ in the same way. */
void state_directory_share_results(const char *root);
/* Creates a file in .xpflow/ that each writer of the project must be able to write, or shares the existing
 * one. A failure shows when the file is opened. */
void state_directory_create_file(const char *path);
