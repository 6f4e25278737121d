#include "tests/integration/filtering/reader_fixture.h"

#define SOURCES_PATH "readers/me/sources.txt"

static const char *format_rss_feed(const char *items)
{
    return test_format_string(
        "<?xml version='1.0'?><rss version='2.0'><channel><title>News</title>%s</channel></rss>", items);
}

TEST(workflow_reads_feeds_follows_redirects_and_tolerates_failed_sources)
{
    TestProject *project = test_project_new();
    const char *site = reader_start_server(project);
    write_project_file(
        project, "site/rss.xml",
        format_rss_feed(
            "<item><title>Tides</title><link>/old.html?utm_source=rss</link></item>"
            "<item><title>Lost</title><link>/gone.html</link><description>A teaser</description></item>"));
    write_project_file(project, "site/atom.xml",
                       "<feed xmlns='http://www.w3.org/2005/Atom'><entry><title>Tides again</title><link "
                       "href='tides.html#top'/></entry>"
                       "<entry><title>Knots</title><content>Bowline and hitch</content></entry></feed>");
    write_project_file(project, "site/old.html.do", "redirect /tides.html");
    reader_write_page(project, "tides.html", "Tides | The Paper",
                      "<nav>Menu</nav><p>Spring tides follow the moon");
    write_project_file(project, "site/moved.xml.do", "redirect /atom.xml");
    write_project_file(project, "site/broken.xml.do", "status 500");
    write_project_file(project, "site/loop.xml.do", "redirect /loop.xml");
    write_project_file(
        project, SOURCES_PATH,
        test_format_string("%1$s/broken.xml\n%1$s/rss.xml\n%1$s/moved.xml\n%1$s/loop.xml\nno-directory\n",
                           site));
    const char *page = reader_run_workflow(project, "");
    CHECK_STR(reader_list_titles(page), "Knots;Lost;Tides;");
    CHECK_CONTAINS(page, "<p class=\"summary\">Spring tides follow the moon</p>");
    CHECK_CONTAINS(page, "broken.xml: the server returned HTTP status 500");
    CHECK_CONTAINS(page, "loop.xml: the URL redirects too many times");
    CHECK_CONTAINS(page, "rss.xml: the server returned HTTP status 404");
    CHECK_CONTAINS(page, "no-directory");

    page = reader_run_workflow(project, "");
    CHECK_STR(reader_list_titles(page), "");
    CHECK_CONTAINS(page, "readers/me/digests/0001.html\">Previous digest");
}

TEST(watched_page_is_reported_once_for_each_change_of_its_text)
{
    TestProject *project = test_project_new();
    write_project_file(project, SOURCES_PATH,
                       test_format_string("%s/race.html watch\n", reader_start_server(project)));
    reader_write_page(project, "race.html", "Results", "<p>Monaco: won<script>nonce = 1</script>");
    CHECK_STR(reader_list_titles(reader_run_workflow(project, "")), "");
    reader_write_page(project, "race.html", "Results", "<div>Monaco:   won</div><script>nonce = 2</script>");
    CHECK_STR(reader_list_titles(reader_run_task(project, "")), "");
    reader_write_page(project, "race.html", "Results", "<p>Monaco: won<p>Monza: lost");
    CHECK_CONTAINS(reader_run_workflow(project, ""), "<p class=\"summary\">Monza: lost</p>");
    CHECK_STR(reader_list_titles(reader_run_task(project, "")), "");
    reader_write_page(project, "race.html", "Results", "<p>Monaco: won");
    CHECK_CONTAINS(reader_run_task(project, ""), "text was removed");
}

TEST(links_are_followed_within_the_depth_and_robots_txt)
{
    TestProject *project = test_project_new();
    write_project_file(project, SOURCES_PATH,
                       test_format_string("%s/index.html depth=2\n", reader_start_server(project)));
    write_project_file(project, "secret.txt", "Secret\nnot for the digest");
    write_project_file(project, "site/robots.txt", "User-agent: *\nDisallow: /closed\n");
    reader_write_page(
        project, "index.html", "Index",
        test_format_string("<a href=one.html>1</a><a href=closed.html>2</a><a href=hop.html>3</a>"
                           "<a href='file://%s'>4</a><a href=escape.html>5</a><a href=logo.png>6</a>",
                           get_project_path(project, "secret.txt")));
    reader_write_page(project, "one.html", "One", "<a href=two.html>next</a><a href=index.html>back</a>");
    reader_write_page(project, "two.html", "Two", "<a href=three.html>next</a>");
    reader_write_page(project, "three.html", "Three", "deep");
    reader_write_page(project, "closed.html", "Closed", "no robots");
    write_project_file(project, "site/logo.png", "\x89PNG");
    write_project_file(project, "site/hop.html.do", "redirect /closed.html");
    write_project_file(project, "site/escape.html.do",
                       test_format_string("redirect file://%s", get_project_path(project, "secret.txt")));
    const char *page = reader_run_task(project, "");
    CHECK_STR(reader_list_titles(page), "One;Two;");
    CHECK_INT(reader_count_occurrences(page, "robots.txt disallows the URL"), 2);
    CHECK_CONTAINS(page, "not HTTP or HTTPS");
    CHECK_INT(reader_count_occurrences(read_project_file(project, "requests.log"), "closed"), 0);
    CHECK_INT(reader_count_occurrences(read_project_file(project, "requests.log"), "robots.txt"), 2);
}

TEST(site_is_not_crawled_after_a_robots_txt_server_error)
{
    TestProject *project = test_project_new();
    write_project_file(project, SOURCES_PATH,
                       test_format_string("%s/a.html\n", reader_start_server(project)));
    write_project_file(project, "site/robots.txt.do", "status 503");
    CHECK_CONTAINS(reader_run_task(project, ""), "503 for its robots.txt");
    CHECK_STR(read_project_file(project, "requests.log"), "127.0.0.1 /robots.txt\n");
}

TEST(timeout_size_and_page_limits_abort_only_their_source)
{
    TestProject *project = test_project_new();
    const char *site = reader_start_server(project);
    write_project_file(project, "site/hang.do", "hang");
    write_project_file(project, "site/endless.do", "endless");
    write_project_file(project, "site/bomb.do", "bomb");
    reader_write_page(project, "index.html", "Index", "<a href=a.html>a</a><a href=b.html>b</a>");
    reader_write_page(project, "a.html", "A", "first");
    reader_write_page(project, "b.html", "B", "second");
    write_project_file(project, SOURCES_PATH,
                       test_format_string("%1$s/endless\n%1$s/bomb\n%1$s/index.html depth=1\n", site));
    const char *page = reader_run_task(project, "max_size=1M max_pages=2");
    CHECK_STR(reader_list_titles(page), "A;");
    CHECK_INT(reader_count_occurrences(page, "larger than the limit"), 2);
    write_project_file(project, "note.txt", "Note\nstill here");
    write_project_file(project, SOURCES_PATH, test_format_string("%s/hang\n../../note.txt\n", site));
    page = reader_run_task(project, "page_timeout=300ms");
    CHECK_STR(reader_list_titles(page), "Note;");
    CHECK_CONTAINS(page, "hang: the request timed out");
}

/* The test starts all three servers, in a network namespace without external routes. */
TEST(public_source_cannot_link_or_redirect_to_a_private_address)
{
    TestProject *project = test_project_new();
    if (run_shell(project, "unshare -rn ip link set lo up")->status != 0)
        test_skip("no network namespace can be created on this host");
    reader_write_page(project, "open.html", "Open", "for all");
    reader_write_page(project, "inner.html", "Inner", "staff only");
    reader_write_page(project, "listed.html", "Listed", "the reader's own choice");
    write_project_file(
        project, "inside.sh",
        "set -e\n"
        "ip link set lo up; ip addr add 203.0.113.7/32 dev lo; ip addr add 10.9.8.7/32 dev lo\n"
        "for host in 203.0.113.7 10.9.8.7 127.0.0.1; do python3 \"$1\" $host $host & "
        "servers=\"$servers $!\"; done\n"
        "trap 'kill $servers' EXIT\n"
        "until [ -f 203.0.113.7 ] && [ -f 10.9.8.7 ] && [ -f 127.0.0.1 ]; do sleep 0.02; done\n"
        "public=http://203.0.113.7:$(cat 203.0.113.7) lan=http://10.9.8.7:$(cat 10.9.8.7) "
        "port=$(cat 127.0.0.1)\n"
        "echo redirect $lan/inner.html > site/hop.do; echo redirect $public/hop > site/out.do\n"
        "for link in open.html hop $lan/inner.html http://127.0.0.1:$port/inner.html "
        "http://localhost:$port/inner.html \\\n"
        "    http://2130706433:$port/inner.html \"http://[::ffff:127.0.0.1]:$port/inner.html\"\n"
        "do echo \"<a href='$link'>link</a>\"; done > site/index.html\n"
        "echo "
        "\"<rss><channel><item><title>Entry</title><link>$lan/inner.html</link></item></channel></"
        "rss>\" > site/feed.xml\n"
        "mkdir -p readers/me\n"
        "printf '%s\\n' \"$public/index.html depth=1\" $public/hop $public/feed.xml $lan/out "
        "$lan/listed.html > " SOURCES_PATH "\n"
        "xpflow-task digest reader=readers/me inbox=Downloads -o out\n");
    run_shell_checked(project, "unshare -rn sh inside.sh '%s'",
                      get_source_path("tests/integration/filtering/serve_site.py"));
    const char *page = read_project_file(project, "out/digest.html"),
               *requests = read_project_file(project, "requests.log");
    CHECK_STR(reader_list_titles(page), "Entry;Listed;Open;");
    CHECK_INT(reader_count_occurrences(page, "the host has a private address"), 9);
    CHECK_INT(reader_count_occurrences(requests, "inner"), 0);
    CHECK_INT(reader_count_occurrences(requests, "127.0.0.1"), 0);
}

TEST(fetched_text_is_escaped_in_html_and_csv)
{
    TestProject *project = test_project_new();
    const char *site = reader_start_server(project);
    write_project_file(
        project, "site/feed.xml",
        format_rss_feed("<item><title>=1+1 &lt;img src=x onerror=f()&gt;</title><link>javascript:f()</link>"
                        "<description>&amp;lt;/p&amp;gt;&amp;lt;script&amp;gt;</description></item>"
                        "<item><title>Local</title><link>file:///home/ana/notes.txt</link></item>"
                        "<item><title>Quote</title><link>/a\"onclick=\"f()</link></item>"));
    write_project_file(
        project, SOURCES_PATH,
        test_format_string("http://ana:sesame@%s/feed.xml?key=sesame\n", site + strlen("http://")));
    const char *page = reader_run_task(project, "");
    CHECK_STR(reader_list_titles(page), "=1+1 &lt;img src=x onerror=f()&gt;;Local;Quote;");
    CHECK_INT(reader_count_occurrences(page, "<script"), 1);
    CHECK_INT(reader_count_occurrences(page, "href=\""), 1);
    CHECK_INT(reader_count_occurrences(page, "\"onclick"), 0);
    CHECK_INT(reader_count_occurrences(page, "sesame") +
                  reader_count_occurrences(read_project_file(project, "readers/me/journal.jsonl"), "sesame"),
              0);
    CHECK_CONTAINS(read_project_file(project, "readers/me/ratings/0001.csv"), "\n'=1+1");
}

TEST(search_query_uses_unstemmed_profile_words)
{
    TestProject *project = test_project_new();
    write_project_file(project, SOURCES_PATH,
                       test_format_string("%s/search.html?q={query}\n", reader_start_server(project)));
    write_project_file(project, "readers/me/profile/like.txt",
                       "Volcanoes erupting\nVolcanoes, volcanoes and glaciers");
    reader_write_page(project, "search.html", "Results", "<a href=etna.html>Etna</a>");
    reader_write_page(project, "etna.html", "Etna", "A volcano erupted");
    const char *page = reader_run_task(project, "");
    CHECK_CONTAINS(read_project_file(project, "requests.log"),
                   "/search.html?q=volcanoes%20erupting%20glaciers\n");
    CHECK_STR(reader_list_titles(page), "Etna;");
}

TEST(bookmarks_are_fetched_once_and_titled_history_entries_are_not_fetched)
{
    TestProject *project = test_project_new();
    const char *site = reader_start_server(project);
    reader_write_page(project, "boats.html", "Boats", "keel and rudder");
    reader_write_page(project, "cakes.html", "Cakes", "icing");
    write_project_file(
        project, "readers/me/profile/bookmarks.html",
        test_format_string("<!DOCTYPE NETSCAPE-Bookmark-file-1>\n<DL><p><DT><H3>Bar</H3><DL><p><DT><A "
                           "HREF=\"%1$s/boats.html\">Boats</A>\n"
                           "<DT><A HREF=\"%1$s/gone.html\">Gambits</A><DT><A "
                           "HREF=\"javascript:f()\">Bookmarklet</A></DL></DL>",
                           site));
    write_project_file(project, "readers/me/profile/history.csv",
                       test_format_string("URL;Title;Visit count\n%s/logout;Telescopes;3\n", site));
    write_project_file(project, "readers/me/profile/visited.txt",
                       test_format_string("%s/cakes.html\n", site));
    write_project_file(project, SOURCES_PATH, test_format_string("%s/boats.html\n", site));
    CHECK_STR(reader_list_titles(reader_run_task(project, "")), "");
    const char *agents = read_project_file(project, "out/agents.json");
    CHECK(strstr(agents, "rudder") && strstr(agents, "gambits") && strstr(agents, "telescopes") &&
          strstr(agents, "icing"));
    CHECK_INT(reader_count_occurrences(agents, "\"example\""), 4);
    reader_run_task(project, "");
    CHECK_STR(read_project_file(project, "out/agents.json"), agents);
    CHECK_INT(reader_count_occurrences(read_project_file(project, "requests.log"), "cakes"), 1);
    CHECK_INT(reader_count_occurrences(read_project_file(project, "requests.log"), "logout"), 0);
}

TEST(sources_file_error_includes_the_line_number)
{
    TestProject *project = test_project_new();
    const CommandResult *result = reader_run_task_unchecked(project, "");
    CHECK_INT(result->status, 2);
    CHECK_CONTAINS(result->err, SOURCES_PATH " lists no source yet");
    write_project_file(project, SOURCES_PATH, "# mine\r\ndocs\r\ndocs depth=deep\r\n");
    CHECK_CONTAINS(reader_run_task_unchecked(project, "")->err,
                   SOURCES_PATH ":3: 'depth=deep' needs an integer");
    write_project_file(project, SOURCES_PATH, "gopher://old\n");
    CHECK_CONTAINS(reader_run_task_unchecked(project, "")->err,
                   SOURCES_PATH ":1: a source is a path, or a URL");
}
