// Secrets and certificates as people give them, and that none is ever shown.
#include "sides.h"
#include "support/folder.h"
#include "support/messages.h"

#include <sys/stat.h>

#define FILE_OF(text) file_with(text, sizeof(text) - 1)

static void assert_gets_in(const ucomm_context_options *client, const ucomm_context_options *server)
{
    stepped s;
    sides_listen(&s, &(setup){.endpoint.links = UCOMM_LINK_SOCKET}, client, server);
    stepped_connect(&s);
    assert_int_equal(ucomm_endpoint_security(s.client.near, NULL), UCOMM_SECURITY_PRIVATE);
    const ucomm_effective_setting *setting;
    for (size_t i = 0; (setting = ucomm_settings_at(settings_of(&s.client), i)) != NULL; i++) {
        assert_null(strstr(setting->value, "c0ffee"));
    }
    stepped_close(&s);
}

static void check_refused(place at, const ucomm_context_options *options, const char *facts)
{
    ucomm_context *context;
    check_status(at, ucomm_context_create(options, &context), UCOMM_E_INVALID);
    check_contains(at, ucomm_last_error(), facts);
    assert_null(strstr(ucomm_last_error(), "c0ffee"));
}
#define assert_refused(options, facts) check_refused(HERE, options, facts)

static void a_secret_is_the_same_however_it_is_typed(const setup *given)
{
    (void)given;
    assert_gets_in(WITH({" Secret ", " \"" THE_SECRET "\"\r\n"}), SECRET);
    assert_gets_in(WITH({"SECRET_FILE", FILE_OF(THE_SECRET "\n")}), SECRET);
    assert_gets_in(WITH({"secret-file", FILE_OF("\xef\xbb\xbf" THE_SECRET " \r\n\r\n")}), SECRET);
    setenv("UCOMM_SECRET", THE_SECRET, 1);
    assert_gets_in(WITH({"spin", "none"}), SECRET);
}

static void the_stronger_source_gives_the_secret(const setup *given)
{
    (void)given;
    setenv("UCOMM_SECRET_FILE", FILE_OF(ANOTHER_SECRET), 1);
    assert_gets_in(SECRET, WITH({"secret-file", FILE_OF(THE_SECRET)}));
    assert_gets_in(WITH_FLAGS(UCOMM_CONTEXT_ENVIRONMENT_WINS, {"secret", THE_SECRET}), WRONG_SECRET);
    setenv("UCOMM_SECRET", THE_SECRET, 1);
    assert_refused(NULL, "secret and secret-file & both");
}

static void what_is_read_back_is_no_secret(const setup *given)
{
    (void)given;
    ucomm_settings *settings;
    assert_ok(ucomm_settings_create(SECRET, &settings));
    assert_setting(settings, "secret", "hidden", "options");
    ucomm_settings_destroy(settings);
    assert_refused(WITH({"secret", "hidden"}), "short");
}

static void a_bad_secret_is_refused_and_not_quoted(const setup *given)
{
    (void)given;
    char *endless = memset(scratch_allocate(100000), 'x', 99999);
    memcpy(endless, THE_SECRET, sizeof THE_SECRET - 1);
    assert_refused(WITH({"secret", "c0ffee-c0ffee-c0ffee-c0ffee-c0f"}), "short & 32 & ucomm-info secret");
    assert_refused(WITH({"secret", endless}), "long & 1023");
    assert_refused(WITH({"secret-file", file_with(endless, strlen(endless))}), "long & secret-file");
    assert_refused(WITH({"secret-file", FILE_OF("")}), "short & secret-file");
    assert_refused(WITH({"secret-file", FILE_OF(THE_SECRET "\n" THE_SECRET "\n")}), "one line");
    assert_refused(WITH({"secret-file", FILE_OF("\xff\xfe"
                                                "c\0"
                                                "0\0" THE_SECRET)}),
                   "UTF-8");
    assert_refused(WITH({"secret-file", THE_SECRET}), "secret-file & No such file");
    assert_refused(WITH({"secret-file", "/no/such/file"}), "/no/such/file");
    assert_refused(WITH({"secrte", THE_SECRET}), "did you mean secret");
}

// As after UCOMM_SECRET=$(cat missing), which must not leave a server open.
static void an_empty_or_misspelt_variable_is_refused(const setup *given)
{
    (void)given;
    const char *const variables[][3] = {{"UCOMM_SECRET", "", "short"},
                                        {"UCOMM_SECRET_FILE", " ", "secret-file & empty"},
                                        {"UCOMM_CERTIFICATE_FILE", "", "certificate-file & empty"},
                                        {"UCOMM_SECRETS", THE_SECRET, "did you mean UCOMM_SECRET"}};
    for (size_t i = 0; i < COUNT(variables); i++) {
        setenv(variables[i][0], variables[i][1], 1);
        assert_refused(NULL, variables[i][2]);
        unsetenv(variables[i][0]);
    }
}

static void a_pipe_is_refused_and_not_waited_for(const setup *given)
{
    (void)given;
    const char *folder = folder_create();
    const char *path = folder_path(folder, "pipe");
    assert_int_equal(mkfifo(path, 0600), 0);
    assert_refused(WITH({"secret-file", path}), "not a file");
    assert_refused(WITH({"certificate-file", path}, {"ca-file", path}), "not a file");
    assert_int_equal(unlink(path), 0);
    folder_remove(folder);
}

// With a byte-order mark and CR LF.
static const char *as_from_windows(const char *first, const char *second)
{
    char *text = scratch_allocate(8192);
    char *end = stpcpy(text, "\xef\xbb\xbf");
    for (const char *const *path = (const char *const[]){first, second, NULL}; *path != NULL; path++) {
        for (const char *letter = file_contents(*path); *letter != '\0'; letter++) {
            end = *letter == '\n' ? stpcpy(end, "\r\n") : mempcpy(end, letter, 1);
        }
    }
    return file_with(text, strlen(text));
}

static void one_file_may_have_both_certificate_and_key(const setup *given)
{
    (void)given;
    certificate ca = CERTIFICATE("CA");
    certificate other_ca = CERTIFICATE("another CA");
    certificate own = CERTIFICATE("own", "IP:127.0.0.1", &ca);
    assert_gets_in(WITH({"certificate-file", as_from_windows(own.key_file, own.file)},
                        {"ca-file", as_from_windows(other_ca.file, ca.file)}),
                   WITH({"certificate-file", as_from_windows(own.file, own.key_file)},
                        {"ca-file", as_from_windows(ca.file, NULL)}));
}

static void bad_certificate_settings_are_refused_with_the_cause(const setup *given)
{
    (void)given;
    certificate ca = CERTIFICATE("CA");
    certificate own = CERTIFICATE("own", NULL, &ca);
    certificate locked = CERTIFICATE("locked", NULL, &ca, .password = "sesame");
    const char *junk = FILE_OF("junk\n");
    assert_refused(WITH({"certificate-file", own.file}), "ca-file & missing");
    assert_refused(WITH({"ca-file", ca.file}), "certificate-file & missing");
    assert_refused(WITH(SHOWING(own, ca), {"secret", THE_SECRET}), "secret & certificates & both");
    assert_refused(WITH(SHOWING(own, ca), {"ca-file", "/no/such/file"}), "ca-file & /no/such/file");
    assert_refused(WITH(SHOWING(own, ca), {"ca-file", junk}), "ca-file & PEM");
    assert_refused(WITH(SHOWING(own, ca), {"certificate-file", junk}), "certificate-file & PEM");
    assert_refused(WITH(SHOWING(own, ca), {"key-file", junk}), "key-file & PEM");
    assert_refused(WITH(SHOWING(own, ca), {"key-file", ca.key_file}), "does not belong");
    assert_refused(WITH(SHOWING(locked, ca)), "encrypted");
    assert_refused(WITH(SHOWING(own, ca), {"peer-name", "*.test"}), "peer-name & .example.org");
    assert_refused(WITH(SHOWING(own, ca), {"peer-name", "a.test,127.0.0.1"}), "peer-name & DNS names");
    assert_refused(WITH(SHOWING(own, ca), {"peer-name", ","}), "peer-name");
    assert_refused(WITH(SHOWING(own, ca), {"key-file", file_contents(own.key_file)}), "key-file & contents");
    assert_null(strstr(ucomm_last_error(), "BEGIN"));
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_secret_is_the_same_however_it_is_typed, ONCE),
        TEST(the_stronger_source_gives_the_secret, ONCE),
        TEST(what_is_read_back_is_no_secret, ONCE),
        TEST(a_bad_secret_is_refused_and_not_quoted, ONCE),
        TEST(an_empty_or_misspelt_variable_is_refused, ONCE),
        TEST(a_pipe_is_refused_and_not_waited_for, ONCE),
        TEST(one_file_may_have_both_certificate_and_key, ONCE),
        TEST(bad_certificate_settings_are_refused_with_the_cause, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
