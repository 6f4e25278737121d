/* change_detection.h: detects new text on a watched page, without storing the page. */
#pragma once

#include "tasks/filtering/documents/document.h"

#include <jansson.h>

/* Returns a snapshot of `page`: its URL, its checksum and a hash of each paragraph. */
json_t *change_detection_create_snapshot(const Document *page);
/* Returns the paragraphs of `page` that are not in `snapshot`; "" if there are none. */
char *change_detection_find_added_text(const Document *page, const json_t *snapshot);
