#include "engine/remote/remote_format.h"

#include "engine/remote/pack.h"
#include "executor/objects/object_store.h"
#include "executor/objects/s3_config.h"
#include "tests/support/test.h"

#include <unistd.h>

/* Each item is a kind followed by a path. */
static GBytes *build_list(const char *const *items)
{
    GByteArray *list = g_byte_array_new();
    for (; *items; items++)
        entries_append(list, &(Entry){ENTRY_DEFAULT, {.kind = **items}, *items + 1});
    return register_cleanup(g_byte_array_free_to_bytes(list), (GDestroyNotify)g_bytes_unref);
}

#define LIST(...) build_list((const char *const[]){__VA_ARGS__, NULL})

/* The entry has a right checksum, as one from a faulty client would. */
static bool is_entry_accepted(GBytes *outputs, const char *side_path, const char *symlink_target)
{
    g_autoptr(SharedResult) shared = shared_result_new();
    shared->outputs = g_bytes_ref(outputs);
    shared->origin = json_object();
    SideWrite write = {.path = side_path,
                       .symlink_target = symlink_target,
                       .tag = SIDE_OUTPUT_CREATED,
                       .content.kind = symlink_target ? SIDE_OUTPUT_SYMLINK : CONTENT_FILE};
    shared_result_add_write(shared, (SharedWrite){write, WRITER_RESULT, true});
    g_autoptr(GBytes) bytes = remote_entry_format(shared);
    g_autoptr(SharedResult) parsed = remote_entry_parse(bytes, &shared->key, NULL);
    g_autoptr(SharedResult) misplaced = remote_entry_parse(bytes, &(Digest){{1}}, NULL);
    CHECK(!misplaced);
    CHECK(!parsed || g_str_equal(shared_result_get_write(parsed, 0)->write.path, side_path));
    return parsed;
}

TEST(no_path_of_an_entry_can_leave_its_directory)
{
    CHECK(is_entry_accepted(LIST("fa/b", "dc"), "logs/caf\xe9", "run-1"));
    for (const char *const *path =
             (const char *const[]){"../x", "/etc/x", "a/../../x", "", "a//b", ".", NULL};
         *path; path++) {
        GBytes *list = LIST(test_format_string("f%s", *path));
        g_autoptr(GArray) files = digest_array_new();
        CHECK_THAT(!is_entry_accepted(list, "log", NULL) && !is_entry_accepted(LIST("fo"), *path, NULL) &&
                       !is_entry_accepted(LIST("fo"), "link", *path) && !read_tree_files(list, files, NULL),
                   "'%s' was accepted", *path);
    }
    for (const char *const *path = (const char *const[]){".git/hooks/x", "sub/.GIT/config",
                                                         ".xpflow/index.sqlite", "results/x", NULL};
         *path; path++)
        CHECK_THAT(!is_entry_accepted(LIST("fo"), *path, NULL), "'%s' was accepted", *path);
}

TEST(a_list_that_cannot_be_written_to_disk_is_malformed)
{
    g_autoptr(GArray) files = digest_array_new();
    CHECK(read_tree_files(LIST("da", "fa/b", "xc"), files, NULL));
    CHECK_INT(files->len, 2);
    CHECK(!read_tree_files(LIST("fa", "fa/b"), files, NULL));
    CHECK(!read_tree_files(LIST("fa", "fa"), files, NULL));
    CHECK(!read_tree_files(LIST("?a"), files, NULL));
    CHECK(!validate_output_list(LIST("fa/b", "fa"), NULL));
    CHECK(!validate_output_list(LIST(test_format_string("f%0300d", 1)), NULL));
}

TEST(one_changed_file_changes_few_packs)
{
    g_autoptr(GArray) files = digest_array_new();
    for (int i = 0; i < 10000; i++) {
        Digest digest = compute_digest(&i, sizeof i);
        g_array_append_val(files, digest);
    }
    g_autoptr(GArray) groups = group_tree_files(files);
    g_array_remove_index(files, 100);
    g_autoptr(GArray) new_groups = group_tree_files(files);
    guint kept_count = 0;
    for (guint i = 0; i < groups->len * new_groups->len; i++)
        kept_count += digest_equal(&g_array_index(groups, FileGroup, i % groups->len).pack_id,
                                   &g_array_index(new_groups, FileGroup, i / groups->len).pack_id);
    CHECK(groups->len > 20 && groups->len < 80);
    CHECK_INT(kept_count, groups->len - 1);
}

TEST(only_the_keys_of_the_layout_are_valid)
{
    const char *hex = test_format_string("%064d", 0);
    CHECK(object_key_is_valid(test_format_string("cas/%s", hex)));
    CHECK(object_key_is_valid(test_format_string("ac/%s/latest", hex)));
    CHECK(!object_key_is_valid(test_format_string("cas/%s/..", hex)));
    CHECK(!object_key_is_valid(test_format_string("ac/%s", hex)));
    CHECK(!object_key_is_valid(test_format_string("ac/%s/..", hex)));
    CHECK(!object_prefix_is_valid("ac/../"));
}

/* It reads only the given variables, and makes no request. */
static const char *describe_s3_config(const char *url, const char *profiles, const char *variables)
{
    g_autofree char *path = NULL;
    close(g_file_open_tmp(NULL, &path, NULL));
    g_file_set_contents(path, profiles, -1, NULL);
    g_auto(GStrv) environment =
        g_strsplit(test_format_string("AWS_CONFIG_FILE=%s %s", path, variables), " ", -1);
    g_auto(S3Config) config = {0};
    g_autoptr(GError) error = NULL;
    s3_config_read(&config, url, environment, &error);
    unlink(path);
    return error ? test_format_string("%s", error->message)
                 : test_format_string("%s %s %s", config.bucket_url, config.path,
                                      config.access_key ? config.access_key : "anonymous");
}

TEST(s3_settings_come_from_variables_and_then_from_the_profile)
{
    const char *profiles =
        "\xef\xbb\xbf[default]\r\nregion = eu-west-1\r\n\r\n"
        "; a comment\n[profile lab]\nAWS_ACCESS_KEY_ID=lab\naws_secret_access_key = s=\n"
        "services = local\n[services local]\ns3 =\n  endpoint_url = http://127.0.0.1:9000\n"
        "[profile login]\nsso_session = work\n";
    CHECK_STR(describe_s3_config("s3://b/p/q", profiles, ""),
              "https://b.s3.eu-west-1.amazonaws.com p/q anonymous");
    CHECK_STR(describe_s3_config("s3://b.c", profiles, "AWS_REGION=cn-north-1"),
              "https://s3.cn-north-1.amazonaws.com.cn/b.c  anonymous");
    CHECK_STR(describe_s3_config("s3://b/p", profiles, "AWS_PROFILE=lab"), "http://127.0.0.1:9000/b p lab");
    CHECK_STR(describe_s3_config("s3://b/p", profiles,
                                 "AWS_PROFILE=lab AWS_ENDPOINT_URL=http://localhost/ AWS_ACCESS_KEY_ID=own "
                                 "AWS_SECRET_ACCESS_KEY=s"),
              "http://localhost/b p own");
    CHECK_CONTAINS(describe_s3_config("s3://b", profiles, "AWS_PROFILE=login"), "uses sso_session");
    CHECK_CONTAINS(describe_s3_config("s3://b", profiles, "AWS_PROFILE=lap"), "'lap' is in neither");
    CHECK_CONTAINS(describe_s3_config("s3://b", profiles, "AWS_ACCESS_KEY_ID=own"), "must be set together");
    CHECK_CONTAINS(describe_s3_config("s3://key:secret@b", profiles, ""), "without credentials");
}
