/* What the daemon's log lets through to standard error. */
#include "check.h"
#include "daemon/base/log.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static int real_stderr;

static int capture_stderr(void **state)
{
	int capture = memfd_create("stderr", 0);

	real_stderr = dup(STDERR_FILENO);
	dup2(capture, STDERR_FILENO);
	return close(capture);
}

static int restore_stderr(void **state)
{
	dup2(real_stderr, STDERR_FILENO);
	return close(real_stderr);
}

static const char *captured(void)
{
	static char text[1 << 16];
	ssize_t size = pread(STDERR_FILENO, text, sizeof(text) - 1, 0);

	text[MAX(size, 0)] = '\0';
	return text;
}

static int captured_lines(void)
{
	int count = 0;

	for (const char *at = captured(); *at; at++)
		count += *at == '\n';
	return count;
}

static void test_a_message_names_its_device_and_keeps_errno(void **state)
{
	errno = ENOSPC;
	log_message(LOG_INFO, NULL, "%d devices", 2);
	log_message(LOG_WARNING, "gpu0", "gone");
	assert_int_equal(errno, ENOSPC);
	assert_string_equal(captured(),
			    "accel-timesyncd: 2 devices\naccel-timesyncd: gpu0: gone\n");
}

static void test_control_characters_are_escaped_and_other_text_is_not(void **state)
{
	log_message(LOG_INFO, "a\nb", "%s", "\x1b[2J\r\xc2\x9b 5 µs %n");
	assert_string_equal(captured(),
			    "accel-timesyncd: a\\x0ab: \\x1b[2J\\x0d\\xc2\\x9b 5 µs %n\n");
}

static void test_a_huge_message_is_cut_to_one_line(void **state)
{
	char text[8192] = "";

	memset(text, '\n', sizeof(text) - 1);
	log_message(LOG_INFO, text, "%s", text);
	assert_int_equal(captured_lines(), 1);
}

static void test_a_journal_variable_from_a_parent_is_not_believed(void **state)
{
	setenv("JOURNAL_STREAM", "0:0", 1);
	log_message(LOG_INFO, NULL, "here");
	unsetenv("JOURNAL_STREAM");
	assert_string_equal(captured(), "accel-timesyncd: here\n");
}

static void test_a_flood_about_one_device_silences_no_other(void **state)
{
	for (int i = 1; i <= 1000; i++)
		log_message(LOG_WARNING, "flapping", "message %d", i);
	log_message(LOG_WARNING, "calm", "heard");
	log_message(LOG_WARNING, NULL, "heard too");

	assert_int_equal(captured_lines(), 32);
	assert_non_null(strstr(captured(), "message 30 (too many messages: keeping one a minute)\n"
					   "accel-timesyncd: calm: heard\n"
					   "accel-timesyncd: heard too\n"));
}

static void test_many_names_make_no_flood(void **state)
{
	for (int i = 0; i < 2000; i++) {
		char name[16];

		SET_TEXT(name, "pushed%d", i);
		log_message(LOG_INFO, name, "registered");
	}
	assert_between(captured_lines(), 256, 256 + 30);
}

#define LOG_TEST(test) cmocka_unit_test_setup_teardown(test, capture_stderr, restore_stderr)

int main(void)
{
	const struct CMUnitTest tests[] = {
		LOG_TEST(test_a_message_names_its_device_and_keeps_errno),
		LOG_TEST(test_control_characters_are_escaped_and_other_text_is_not),
		LOG_TEST(test_a_huge_message_is_cut_to_one_line),
		LOG_TEST(test_a_journal_variable_from_a_parent_is_not_believed),
		LOG_TEST(test_a_flood_about_one_device_silences_no_other),
		LOG_TEST(test_many_names_make_no_flood),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
