/* text_decoder.h: decodes bytes to UTF-8, without heuristics: input that is not UTF-8 needs a byte-order
 * mark, a declaration or the setting `encoding`. */
#pragma once

#include "tasks/core/settings.h"

#define PARAM_ENCODING \
    { \
        .name = "encoding", .is_optional = true, .check = text_decoder_check_encoding, \
        .help = "the encoding of input that is not UTF-8, such as windows-1252" \
    }

bool text_decoder_check_encoding(const char *encoding, GError **err);
/* Sets the encoding for all input of the process, which runs one task. Call it before starting threads. */
void text_decoder_set_encoding(const char *encoding);

typedef struct TextDecoder TextDecoder;

/* `name` is for errors. `content_type` is an HTTP header's value, or NULL. */
TextDecoder *text_decoder_new(const char *name, const char *content_type);
void text_decoder_free(TextDecoder *decoder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TextDecoder, text_decoder_free)

/* Replaces the next block of bytes, which is `text` from `start` on, with its UTF-8. */
bool text_decoder_decode_block(TextDecoder *decoder, GString *text, size_t start, bool is_last, GError **err);
