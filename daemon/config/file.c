/* The configuration file. */
#include "config_private.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "lib/base/util.h"

#define MAX_FILE_BYTES (1 << 20)
/* So that any path in it fits. */
#define MAX_LINE_BYTES (PATH_MAX - 1)
#define BLANKS " \t"
#define NO_BREAK_SPACE "\xc2\xa0"
#define UTF8_MARK "\xef\xbb\xbf"

struct parser {
	struct config *config;
	enum { IN_NO_SECTION, IN_DAEMON, IN_DEVICE } section;
	unsigned int line_number; /* the one to blame */
	unsigned int heading_line_number;
	int daemon_keys_seen;
	struct problem cause;
};

static void to_lower_case(char *text)
{
	for (; *text; text++)
		*text = (char)tolower((unsigned char)*text);
}

/* A device's name is known only when all its keys are. */
static int end_section(struct parser *parser)
{
	int r = 0;

	if (parser->section == IN_DEVICE)
		r = config_check_newest_device(parser->config, &parser->cause);
	if (r < 0)
		parser->line_number = parser->heading_line_number;
	return r;
}

static int begin_section(struct parser *parser, const char *heading)
{
	char kind[64] = "", driver[64] = "", excess;
	int words = sscanf(heading, "%63s %63s %c", kind, driver, &excess);
	struct device_spec spec;
	int r = end_section(parser);

	if (r < 0)
		return r;
	parser->heading_line_number = parser->line_number;
	if (words == 1 && strcasecmp(kind, "daemon") == 0) {
		parser->section = IN_DAEMON;
		return 0;
	}
	if (words != 2 || strcasecmp(kind, "device") != 0 || strchr(driver, ':'))
		return problem_set(&parser->cause, -EINVAL,
				   "unknown section [%s]; use [daemon] or [device DRIVER]",
				   heading);
	parser->section = IN_DEVICE;
	to_lower_case(driver);
	r = spec_parse(driver, &spec, &parser->cause);
	return r < 0 ? r : config_add_device(parser->config, &spec, &parser->cause);
}

static int set_daemon_key(struct parser *parser, const char *key, const char *value)
{
	int bit = config_set(parser->config, key, value, &parser->cause);

	if (bit < 0)
		return bit;
	if (parser->daemon_keys_seen & bit)
		return problem_set(&parser->cause, -EINVAL, "%s is given twice", key);
	parser->daemon_keys_seen |= bit;
	return 0;
}

static int set_key(struct parser *parser, char *key, char *value)
{
	struct config *config = parser->config;
	size_t length = strlen(value);

	to_lower_case(key);
	if (length >= 2 && strchr("\"'", value[0]) && value[length - 1] == value[0]) {
		value[length - 1] = '\0';
		value++;
	}
	if (parser->section == IN_DAEMON)
		return set_daemon_key(parser, key, value);
	if (parser->section == IN_DEVICE)
		return spec_add_option(&config->devices[config->device_count - 1], key, value,
				       &parser->cause);
	return problem_set(&parser->cause, -EINVAL,
			   "\"%.40s\" is in no section; put [daemon] or [device DRIVER] above it",
			   key);
}

/* Drops the blanks around a line, and a comment: from a # or ; that starts a word. */
static char *trim(char *line)
{
	size_t length = 0;

	/* Text that is pasted from a web page has these. */
	for (char *at = line; (at = strstr(at, NO_BREAK_SPACE));)
		memset(at, ' ', strlen(NO_BREAK_SPACE));
	line += strspn(line, BLANKS);
	for (char *word = line; *word && !strchr("#;", *word); word += strspn(word, BLANKS)) {
		word += strcspn(word, BLANKS);
		length = (size_t)(word - line);
	}
	line[length] = '\0';
	return line;
}

static int parse_line(struct parser *parser, char *line)
{
	size_t length = strlen(line);
	char *sign = line + strcspn(line, "=:");

	if (length == 0)
		return 0;
	if (length > MAX_LINE_BYTES)
		return problem_set(&parser->cause, -EINVAL,
				   "the line is longer than %d bytes, not counting its comment",
				   MAX_LINE_BYTES);
	if (line[0] == '[' && length > 2 && strchr(line, ']') == line + length - 1) {
		line[length - 1] = '\0';
		return begin_section(parser, line + 1);
	}
	if (line[0] == '[' || !*sign)
		return problem_set(&parser->cause, -EINVAL,
				   "\"%.40s\" is not a [section], KEY = VALUE or # comment", line);
	*sign = '\0';
	return set_key(parser, trim(line), sign + 1 + strspn(sign + 1, BLANKS));
}

/* A long path gives way, so that line and cause always fit. */
static const char *path_tail(const char *path)
{
	size_t length = strlen(path);

	return length > 96 ? path + length - 96 : path;
}

static int parse_text(struct config *config, const char *path, char *text, struct problem *problem)
{
	struct parser parser = { .config = config };
	int r = 0;

	if (strncmp(text, UTF8_MARK, strlen(UTF8_MARK)) == 0)
		text += strlen(UTF8_MARK);
	while (*text && r == 0) {
		char *line = text, *end = line + strcspn(line, "\r\n");

		text = end + (strncmp(end, "\r\n", 2) == 0 ? 2 : *end != '\0');
		*end = '\0';
		parser.line_number++;
		r = parse_line(&parser, trim(line));
	}
	if (r == 0)
		r = end_section(&parser);
	if (r < 0)
		problem_set(problem, r, "%s:%u: %s", path_tail(path), parser.line_number,
			    parser.cause.text);
	return r;
}

/* @text has room for MAX_FILE_BYTES and a NUL. */
static int read_whole(const char *path, char *text, struct problem *problem)
{
	FILE *file = fopen(path, "re");
	size_t size = file ? fread(text, 1, MAX_FILE_BYTES + 1, file) : 0;
	int error = !file || ferror(file) ? errno : 0;

	if (file)
		fclose(file);
	path = path_tail(path);
	if (error)
		return problem_set(problem, -error, "cannot read %s: %s", path, strerror(error));
	if (size > MAX_FILE_BYTES)
		return problem_set(problem, -EFBIG,
				   "%s is over 1 MiB, too large for a configuration file", path);
	if (memchr(text, '\0', size))
		return problem_set(problem, -EINVAL,
				   "%s holds NUL bytes, as UTF-16 does; save it as UTF-8", path);
	text[size] = '\0';
	return 0;
}

int config_read_file(struct config *config, const char *path, struct problem *problem)
{
	char *text = calloc(1, MAX_FILE_BYTES + 1);
	int r;

	if (!text)
		return problem_set(problem, -ENOMEM, "out of memory");
	r = read_whole(path, text, problem);
	if (r == 0)
		r = parse_text(config, path, text, problem);
	free(text);
	return r;
}
