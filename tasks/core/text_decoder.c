#include "tasks/core/text_decoder.h"

#include <errno.h>
#include <libxml/HTMLtree.h>
#include <libxml/parser.h>
#include <string.h>

enum { MAX_CHARACTER_BYTES = 4, DECLARATION_BYTES = 2048 };

static const char *configured_encoding;

struct TextDecoder {
    char *name, *content_type;
    char *head;     /* the first bytes, which may declare an encoding */
    char *encoding; /* NULL while all bytes have been ASCII, which needs no conversion */
    GIConv converter;
    GString *pending; /* the end of the last block, which may be part of a character */
    bool has_output;
};

bool text_decoder_check_encoding(const char *encoding, GError **err)
{
    g_autofree char *converted = *encoding ? g_convert("", 0, "UTF-8", encoding, NULL, NULL, NULL) : NULL;
    return converted || fail(err, "'%.80s' is not a known encoding; `iconv -l` lists them", encoding);
}

void text_decoder_set_encoding(const char *encoding)
{
    configured_encoding = g_intern_string(encoding);
}

TextDecoder *text_decoder_new(const char *name, const char *content_type)
{
    TextDecoder *decoder = g_new(TextDecoder, 1);
    *decoder = (TextDecoder){g_strdup(name), g_strdup(content_type), .pending = g_string_new(NULL)};
    return decoder;
}

void text_decoder_free(TextDecoder *decoder)
{
    if (!decoder)
        return;
    if (decoder->converter)
        g_iconv_close(decoder->converter);
    g_string_free(decoder->pending, TRUE);
    g_free(decoder->name);
    g_free(decoder->content_type);
    g_free(decoder->head);
    g_free(decoder->encoding);
    g_free(decoder);
}

/* NUL does not count as ASCII. */
static bool is_ascii(const char *bytes, size_t size)
{
    unsigned char combined_bits = 0;
    for (size_t i = 0; i < size; i++)
        combined_bits |= (unsigned char)(bytes[i] | (bytes[i] - 1));
    return combined_bits < 0x80;
}

/* libxml2 reads the XML declaration or the <meta> element. */
static char *read_markup_encoding(char *head)
{
    /* The HTML parser would report its own guess for bytes outside ASCII. */
    for (char *c = g_strchug(head); *c; c++)
        *c = (guchar)*c < 0x80 ? *c : '?';
    int options = XML_PARSE_RECOVER | XML_PARSE_NOERROR | XML_PARSE_NOWARNING | XML_PARSE_NONET;
    char *encoding = NULL;
    for (int is_html = !g_str_has_prefix(head, "<?xml"); *head == '<' && is_html <= 1 && !encoding;
         is_html++) {
        xmlDocPtr document =
            (is_html ? htmlReadMemory : xmlReadMemory)(head, (int)strlen(head), NULL, NULL, options);
        encoding = document ? g_strdup((const char *)document->encoding) : NULL;
        xmlFreeDoc(document);
    }
    return encoding;
}

static char *read_declared_encoding(const TextDecoder *decoder)
{
    const char *charset = decoder->content_type ? strcasestr(decoder->content_type, "charset=") : NULL;
    charset = charset ? charset + strlen("charset=") : NULL;
    charset = charset ? charset + strspn(charset, "\"'") : NULL;
    g_autofree char *label =
        charset ? g_strndup(charset, strcspn(charset, "\"'; ")) : read_markup_encoding(decoder->head);
    /* In web content, the label iso-8859-1 denotes its superset windows-1252. */
    return g_strdup(label && g_ascii_strcasecmp(label, "iso-8859-1") == 0 ? "windows-1252" : label);
}

static char *select_encoding(const TextDecoder *decoder, const char *bytes, size_t size, bool is_last)
{
    if (!decoder->has_output && (g_str_has_prefix(bytes, "\xff\xfe") || g_str_has_prefix(bytes, "\xfe\xff")))
        return g_strdup("UTF-16");
    const char *end = NULL;
    if (g_utf8_validate_len(bytes, size, &end) || (!is_last && bytes + size - end < MAX_CHARACTER_BYTES))
        return g_strdup("UTF-8");
    char *declared = read_declared_encoding(decoder);
    return declared ? declared : g_strdup(configured_encoding ? configured_encoding : "UTF-8");
}

static bool set_decode_error(const TextDecoder *decoder, GError **err)
{
    return fail(
        err,
        "%s is not text in %s; save the file as UTF-8, or name its encoding with the setting 'encoding', "
        "as in encoding=windows-1252",
        decoder->name, decoder->encoding);
}

static bool convert_block(TextDecoder *decoder, GString *text, size_t start, bool is_last, GError **err)
{
    gsize input_size = text->len - start, capacity = MAX_CHARACTER_BYTES * input_size;
    g_autofree char *bytes = g_memdup2(text->str + start, input_size);
    g_string_set_size(text, start + capacity);
    char *input = bytes, *output = text->str + start;
    bool is_valid = g_iconv(decoder->converter, &input, &input_size, &output, &capacity) != (gsize)-1 ||
                    (errno == EINVAL && !is_last);
    g_string_append_len(decoder->pending, input, (gssize)input_size);
    g_string_truncate(text, (gsize)(output - text->str));
    return (is_valid && !memchr(text->str + start, 0, text->len - start)) || set_decode_error(decoder, err);
}

bool text_decoder_decode_block(TextDecoder *decoder, GString *text, size_t start, bool is_last, GError **err)
{
    g_string_insert_len(text, (gssize)start, decoder->pending->str, (gssize)decoder->pending->len);
    g_string_truncate(decoder->pending, 0);
    size_t size = text->len - start;
    if (!decoder->head)
        decoder->head = g_strndup(text->str + start, DECLARATION_BYTES);
    /* The end of a block is deferred, so that a partial character never determines the encoding. */
    size_t pending_size = is_last ? 0 : MIN(size, 2 * MAX_CHARACTER_BYTES);
    if (!decoder->encoding && is_ascii(text->str + start, size - pending_size)) {
        g_string_append_len(decoder->pending, text->str + text->len - pending_size, (gssize)pending_size);
        g_string_truncate(text, text->len - pending_size);
    } else if (!decoder->encoding) {
        decoder->encoding = select_encoding(decoder, text->str + start, size, is_last);
        if (!text_decoder_check_encoding(decoder->encoding, err))
            return fail_with_context(err, "as declared for %s", decoder->name);
        decoder->converter = g_iconv_open("UTF-8", decoder->encoding);
    }
    if (decoder->converter && size && !convert_block(decoder, text, start, is_last, err))
        return false;
    if (!decoder->has_output && g_str_has_prefix(text->str + start, "\ufeff"))
        g_string_erase(text, (gssize)start, (gssize)strlen("\ufeff"));
    decoder->has_output = true;
    return true;
}
