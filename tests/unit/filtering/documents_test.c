#include "support/rng.h"
#include "tasks/filtering/documents/address_scope.h"
#include "tasks/filtering/documents/format_detection.h"
#include "tasks/filtering/documents/robots.h"
#include "tasks/filtering/documents/url.h"
#include "tests/support/test.h"

#include <arpa/inet.h>

static const char *register_string(char *text)
{
    return text ? register_cleanup(text, g_free) : "(none)";
}

static const GPtrArray *parse_documents(const char *text)
{
    GPtrArray *documents = register_cleanup(g_ptr_array_new_with_free_func((GDestroyNotify)document_free),
                                            (GDestroyNotify)g_ptr_array_unref);
    CHECK(content_read_documents(text, content_detect_kind(text, false), "http://a.example/news/", documents,
                                 NULL));
    return documents;
}

static const Document *parse_first_document(const char *text)
{
    const GPtrArray *documents = parse_documents(text);
    CHECK(documents->len > 0);
    return documents->pdata[0];
}

TEST(equivalent_urls_have_one_normal_form)
{
    static const char *const cases[][2] = {
        {"HTTP://A.Example:80", "http://a.example/"},
        {"https://ana:key@a.example:443/x/../y/./%7ez#part", "https://a.example/y/~z"},
        {"http://a.example/%c3%a9%2f?utm_source=x&id=A%26b&fbclid=1", "http://a.example/%C3%A9%2F?id=A%26b"},
        {"http://a.example/é b?", "http://a.example/%C3%A9%20b"},
        {"http://[::1]:8080/A", "http://[::1]:8080/A"},
        {"ftp://a.example/", "(none)"},
        {"http:///nowhere", "(none)"},
        {"javascript:f()", "(none)"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        CHECK_STR(register_string(url_normalize(cases[i][0])), cases[i][1]);
}

TEST(url_normalization_is_idempotent)
{
    static const char *const fragments[] = {"/", "..", ".", "%2e", "%",       "%41", "?", "&",
                                            "#", "a",  "é", " ",   "utm_x=1", "=",   ":", "\""};
    Rng rng = rng_from_seed(1, 0);
    for (int trial = 0; trial < 2000; trial++) {
        g_autoptr(GString) url = g_string_new("http://a.example/");
        for (int i = 0; i < 8; i++)
            g_string_append(url, fragments[rng_next_bounded(&rng, G_N_ELEMENTS(fragments))]);
        g_autofree char *once = url_normalize(url->str), *twice = once ? url_normalize(once) : NULL;
        CHECK_THAT(once && g_strcmp0(once, twice) == 0, "%s became %s, then %s", url->str, once, twice);
    }
}

static AddressScope parse_address_scope(const char *text)
{
    struct sockaddr_in ipv4 = {.sin_family = AF_INET};
    struct sockaddr_in6 ipv6 = {.sin6_family = AF_INET6};
    if (inet_pton(AF_INET, text, &ipv4.sin_addr) == 1)
        return address_get_scope((struct sockaddr *)&ipv4);
    CHECK_INT(inet_pton(AF_INET6, text, &ipv6.sin6_addr), 1);
    return address_get_scope((struct sockaddr *)&ipv6);
}

TEST(address_scopes_are_correct_at_range_boundaries)
{
    static const char *const addresses[] = {
        [ADDRESS_SCOPE_PUBLIC] =
            "9.255.255.255 11.0.0.0 172.15.255.255 172.32.0.0 100.63.255.255 100.128.0.0 "
            "192.169.0.0 223.255.255.255 "
            "2001:db8::1 ::ffff:203.0.113.7 64:ff9b::203.0.113.7",
        [ADDRESS_SCOPE_PRIVATE] =
            "10.0.0.0 172.16.0.0 172.31.255.255 192.168.1.1 100.64.0.0 100.127.255.255 224.0.0.1 "
            "255.255.255.255 fc00::1 "
            "fd12::1 fec0::1 ff02::1 ::ffff:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:c0a8:101::1",
        [ADDRESS_SCOPE_LOOPBACK] = "127.0.0.1 127.255.255.255 0.0.0.0 :: ::1 ::ffff:127.0.0.1",
        [ADDRESS_SCOPE_LINK_LOCAL] = "169.254.0.0 169.254.255.255 fe80::1 febf::1 ::ffff:169.254.0.1",
    };
    for (AddressScope scope = ADDRESS_SCOPE_PUBLIC; scope <= ADDRESS_SCOPE_LINK_LOCAL; scope++) {
        g_auto(GStrv) scope_addresses = g_strsplit(addresses[scope], " ", -1);
        for (char **address = scope_addresses; *address; address++)
            CHECK_THAT(parse_address_scope(*address) == scope, "%s is not in zone %d", *address, scope);
    }
}

static bool is_allowed(const char *text, const char *target)
{
    g_autoptr(Robots) robots = robots_parse(text);
    return robots_is_allowed(robots, target);
}

TEST(longest_robots_rule_of_the_matching_group_applies)
{
    const char *rules = "\ufeffUser-agent: *\r\nDisallow: /a # why\r\nAllow: /a/b\r\nDisallow: "
                        "/*.pdf$\r\nDisallow: /é\r\nDisallow:\r\n";
    CHECK(is_allowed(rules, "/") && is_allowed(rules, "/a/b/c") && is_allowed(rules, "/x.pdf?page=2") &&
          is_allowed(rules, "/A"));
    CHECK(!is_allowed(rules, "/a") && !is_allowed(rules, "/%61bc") && !is_allowed(rules, "/x.pdf/y.pdf") &&
          !is_allowed(rules, "/%c3%a9"));
    const char *groups = "User-agent: *\nDisallow: /\n\nUser-agent: XPflow/1\nUser-agent: other\nDisallow: "
                         "/x\nUser-agent: third\nDisallow: /y";
    CHECK(!is_allowed(groups, "/x") && is_allowed(groups, "/y"));
    CHECK(is_allowed("User-agent: *\nDisallow: /x\nAllow: /x", "/x"));
}

TEST(robots_patterns_agree_with_shell_patterns)
{
    Rng rng = rng_from_seed(2, 0);
    for (int trial = 0; trial < 3000; trial++) {
        char pattern[6] = "/", target[7] = "/";
        for (uint64_t i = rng_next_bounded(&rng, 5); i > 0; i--)
            pattern[i] = "ab*"[rng_next_bounded(&rng, 3)];
        for (uint64_t i = rng_next_bounded(&rng, 6); i > 0; i--)
            target[i] = "ab"[rng_next_bounded(&rng, 2)];
        bool anchored = trial % 2;
        g_autofree char *rules = g_strconcat("User-agent: *\nDisallow: ", pattern, anchored ? "$" : "", NULL);
        g_autofree char *glob = g_strconcat(pattern, anchored ? "" : "*", NULL);
        CHECK_THAT(is_allowed(rules, target) == !g_pattern_match_simple(glob, target), "%s against %s", rules,
                   target);
    }
}

TEST(html_parser_extracts_title_article_and_links)
{
    const Document *page = parse_first_document(
        "<!DOCTYPE html><head><title> Caf&eacute;\n news </title><base href='/b/'><style>p{}</style></head>"
        "<body><nav><a href=menu>Menu</a></nav><p>Cookies<article><h1>Big</h1><p>Un<b>bro</b>ken\nline &amp; "
        "<a href='../x#y'>link</a> <a href='mailto:a@b'>mail</a> <a rel=nofollow href=ad>ad</a>"
        "<script>if (a < b) write('</p>')</script><svg><title>Icon</title></svg></article><footer>Legal");
    CHECK_STR(page->title, "Café news");
    CHECK_STR(page->text, "Big\nUnbroken line & link mail ad");
    CHECK_INT(page->links->len, 2);
    CHECK_STR(page->links->pdata[0], "http://a.example/x");
    CHECK_STR(page->links->pdata[1], "http://a.example/b/menu");
}

TEST(deep_nesting_does_not_exhaust_the_stack)
{
    g_autoptr(GString) html = g_string_new("<html><title>Deep</title>"),
                       xml = g_string_new("<rss><channel><item><title>Deep</title>");
    for (int i = 0; i < 50000; i++) {
        g_string_append(html, "<div>");
        g_string_append(xml, "<description>");
    }
    CHECK_STR(parse_first_document(html->str)->title, "Deep");
    CHECK_STR(parse_first_document(xml->str)->title, "Deep");
}

TEST(rss_rdf_and_atom_parse_to_the_same_entry)
{
    static const char *const feeds[] = {
        "\n<?xml version='1.0' encoding='latin1'?><!-- <b> --><rss "
        "xmlns:m='http://search.yahoo.com/mrss/'><channel><item><m:title>Photo</m:title>"
        "<title>R&D "
        "caf&eacute;</title><guid>http://a.example/news/1?a=1&b=2</guid><description><![CDATA[<p>One &amp; "
        "two]]></description></item></channel></rss>",
        "<rdf:RDF xmlns:rdf='r' xmlns='http://purl.org/rss/1.0/'><channel/><item><title>R&amp;D "
        "café</title><link> 1?a=1&amp;b=2 </link>"
        "<description>&lt;b>One&lt;/b> &amp;amp; two</description></item></rdf:RDF>",
        "<feed xmlns='http://www.w3.org/2005/Atom' xml:base='/news/x/'><entry><title "
        "type='html'>&lt;i>R&amp;amp;D&lt;/i> café</title>"
        "<link rel='edit' href='no'/><link href='../1?a=1&amp;b=2'/><content type='xhtml'><div>One &amp; "
        "<b>two</b></div></content></entry></feed>",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(feeds); i++) {
        const Document *entry = parse_first_document(feeds[i]);
        CHECK_STR(entry->title, "R&D café");
        CHECK_STR(entry->text, "One & two");
        CHECK_STR(entry->url, "http://a.example/news/1?a=1&b=2");
    }
}

TEST(feed_that_declares_entities_is_rejected)
{
    const char *feed = "<!DOCTYPE rss [<!ENTITY a 'aaaa'><!ENTITY b "
                       "'&a;&a;'>]><rss><channel><item><title>&b;</title></item></channel></rss>";
    g_autoptr(GPtrArray) entries = g_ptr_array_new();
    g_autoptr(GError) error = NULL;
    CHECK(!content_read_documents(feed, content_detect_kind(feed, false), NULL, entries, &error));
    CHECK_CONTAINS(error->message, "declares entities");
}

static const char *decode_response(const char *bytes, const char *type)
{
    return register_string(content_decode_bytes(bytes, strlen(bytes), type, NULL));
}

TEST(response_is_decoded_only_with_the_declared_encoding)
{
    CHECK_STR(decode_response("\xef\xbb\xbfol\xc3\xa1", "text/plain; charset=iso-8859-1"), "olá");
    CHECK_STR(decode_response("\x93ol\xe1\x94", "text/plain; charset=iso-8859-1"), "“olá”");
    CHECK_STR(decode_response("<meta charset=\"koi8-r\">\xc4\xc1", "text/html"),
              "<meta charset=\"koi8-r\">да");
    CHECK_CONTAINS(
        decode_response(
            "<html><head><meta http-equiv='Content-Type' content='text/html; charset=koi8-r'>\xc4\xc1", NULL),
        "да");
    CHECK_CONTAINS(decode_response("<?xml version='1.0' encoding='koi8-r'?><rss>\xc4\xc1", NULL), "да");
    CHECK_STR(decode_response("ol\xe1", "text/html; charset=UTF-8"), "ol\ufffd");
    g_autoptr(GError) error = NULL;
    CHECK(!content_decode_bytes("<p>informa\xe7\xe3o", 13, "text/html", &error));
    CHECK_CONTAINS(error->message, "the setting 'encoding'");
}

TEST(checksum_ignores_markup_and_whitespace)
{
    const char *checksum = parse_first_document("Title\n\nOne two\n")->checksum;
    CHECK_STR(parse_first_document("<html><title>Title</title><p>One<br>two")->checksum, checksum);
    CHECK(strcmp(parse_first_document("Title\nOne too")->checksum, checksum) != 0);
}

TEST(title_only_entries_are_distinguished_by_url)
{
    const GPtrArray *entries =
        parse_documents("<feed><entry><title>Briefing</title><link href='monday'/></entry>"
                        "<entry><title>Briefing</title><link href='tuesday'/></entry></feed>");
    const Document *monday = entries->pdata[0], *tuesday = entries->pdata[1];
    CHECK(strcmp(monday->checksum, tuesday->checksum) != 0);
}
