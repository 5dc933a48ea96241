/* gzread() waits until its buffer is full, which would hold back a live pipe; so this inflates. */
#include "input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "report.h"

#define CHUNK_BYTES ((size_t)128 * 1024)
#define GZIP_FIRST_BYTE 0x1f
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)

struct input {
	const char *name;
	int fd;
	bool live, gzip, inside_member, ended, text_checked, shows_progress;
	uint64_t read_bytes, total_bytes;
	/* Text: [0, given) went to the caller, and [given, filled) is the start of a line. */
	char *text;
	size_t given, filled, capacity;
	z_stream stream;
	unsigned char packed[CHUNK_BYTES];
};

int input_open(const char *path, struct input **out)
{
	bool standard = !path || !strcmp(path, "-");
	int fd = standard ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	const char *name = standard ? "standard input" : path;
	struct input *input;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return report_error("cannot open %s: %s", name, strerror(errno));
	input = must_resize(NULL, 1, sizeof(*input));
	memset(input, 0, offsetof(struct input, packed));
	input->name = name;
	input->fd = fd;
	input->live = !S_ISREG(status.st_mode);
	input->total_bytes = input->live ? 0 : (uint64_t)status.st_size;
	/* A progress line would get in the way of what is typed or printed there. */
	input->shows_progress = !isatty(fd) && !(input->live && isatty(STDOUT_FILENO));
	*out = input;
	return 0;
}

void input_close(struct input *input)
{
	if (!input)
		return;
	report_end_progress();
	if (input->gzip)
		inflateEnd(&input->stream);
	if (input->fd != STDIN_FILENO)
		close(input->fd);
	free(input->text);
	free(input);
}

const char *input_name(const struct input *input)
{
	return input->name;
}

bool input_is_live(const struct input *input)
{
	return input->live;
}

bool input_can_reopen(const struct input *input)
{
	return !input->live && input->fd != STDIN_FILENO;
}

bool input_is_port(const struct input *input)
{
	return isatty(input->fd) && tcgetpgrp(input->fd) < 0;
}

static int read_raw(struct input *input, void *out, size_t *length)
{
	ssize_t got = TEMP_FAILURE_RETRY(read(input->fd, out, CHUNK_BYTES));

	*length = got < 0 ? 0 : (size_t)got;
	if (got < 0)
		return report_error("cannot read %s: %s", input->name, strerror(errno));
	input->read_bytes += *length;
	if (input->shows_progress)
		report_progress(input->name, input->read_bytes, input->total_bytes);
	return 0;
}

static int read_gzip(struct input *input, char *out, size_t *length)
{
	z_stream *stream = &input->stream;

	stream->next_out = (Bytef *)out;
	stream->avail_out = CHUNK_BYTES;
	for (;;) {
		size_t got;
		int result;

		input->inside_member |= stream->avail_in > 0;
		result = inflate(stream, Z_SYNC_FLUSH);
		if (result == Z_STREAM_END) {
			input->inside_member = false;
			inflateReset(stream);
		} else if (result != Z_OK && result != Z_BUF_ERROR) {
			return report_error("%s is a damaged gzip file (%s); copy it again",
					    input->name,
					    stream->msg ? stream->msg : zError(result));
		}
		*length = CHUNK_BYTES - stream->avail_out;
		if (*length)
			return 0;
		if (stream->avail_in)
			continue;
		if (read_raw(input, input->packed, &got))
			return EXIT_FAILURE;
		if (got == 0 && input->inside_member)
			return report_error("%s is a gzip file that is cut short; copy it again",
					    input->name);
		if (got == 0)
			return 0;
		stream->next_in = input->packed;
		stream->avail_in = (uInt)got;
	}
}

static int read_text(struct input *input, char *out, size_t *length)
{
	bool first = input->read_bytes == 0;

	if (input->gzip)
		return read_gzip(input, out, length);
	if (read_raw(input, out, length))
		return EXIT_FAILURE;
	if (!first || *length == 0 || *out != GZIP_FIRST_BYTE)
		return 0;
	input->stream.next_in = memcpy(input->packed, out, *length);
	input->stream.avail_in = (uInt)*length;
	if (inflateInit2(&input->stream, GZIP_WINDOW_BITS) != Z_OK)
		return report_error("out of memory");
	input->gzip = true;
	return read_gzip(input, out, length);
}

static void drop_given(struct input *input)
{
	input->filled -= input->given;
	if (input->given)
		memmove(input->text, input->text + input->given, input->filled);
	input->given = 0;
}

/* Drops what the caller has had, and appends one chunk. */
static int fill(struct input *input, size_t *added)
{
	char *at;

	drop_given(input);
	if (input->capacity < input->filled + CHUNK_BYTES) {
		input->capacity = 2 * (input->filled + CHUNK_BYTES);
		input->text = must_resize(input->text, input->capacity, 1);
	}
	at = input->text + input->filled;
	*added = 0;
	if (!input->ended && read_text(input, at, added))
		return EXIT_FAILURE;
	if (!input->text_checked && *added >= 2 &&
	    (!memcmp(at, "\xff\xfe", 2) || !memcmp(at, "\xfe\xff", 2)))
		return report_error("%s is UTF-16 text; save it as UTF-8", input->name);
	input->text_checked = true;
	input->ended = *added == 0;
	input->filled += *added;
	return 0;
}

int input_read(struct input *input, char **bytes, size_t *length)
{
	if (fill(input, length))
		return EXIT_FAILURE;
	*bytes = input->text;
	*length = input->given = input->filled;
	return 0;
}

int input_read_lines(struct input *input, char **lines, size_t *length)
{
	const char *last;
	size_t added;

	do {
		if (input->filled - input->given > (size_t)INPUT_MAX_LINE_MIB << 20)
			return report_error("%s has a line of more than %d MiB; is it a text file?",
					    input->name, INPUT_MAX_LINE_MIB);
		if (fill(input, &added))
			return EXIT_FAILURE;
		last = memrchr(input->text + input->filled - added, '\n', added);
		/* A CR at the very end may be half of a CRLF. */
		if (!last && added)
			last = memrchr(input->text + input->filled - added, '\r', added - 1);
	} while (!last && added);
	*lines = input->text;
	*length = input->given = last ? (size_t)(last + 1 - input->text) : input->filled;
	return 0;
}

static bool has_more_by(const struct input *input, int64_t deadline_ns)
{
	int64_t wait_ms = (deadline_ns - clock_ns(CLOCK_MONOTONIC)) / NS_PER_MS;

	return !input->live ||
	       (wait_ms > 0 && poll(&(struct pollfd){ input->fd, POLLIN, 0 }, 1, (int)wait_ms) > 0);
}

int input_read_ahead(struct input *input, const char *from, size_t limit, char **lines,
		     size_t *length)
{
	int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + NS_PER_S;
	size_t whole = input->given - (size_t)(from - input->text), added;

	input->given -= whole;
	drop_given(input);
	if (!input->ended && input->capacity < limit + CHUNK_BYTES) {
		input->capacity = limit + CHUNK_BYTES;
		input->text = must_reserve(input->text, input->capacity);
	}
	while (!input->ended && input->filled < limit && has_more_by(input, deadline_ns)) {
		const char *last;

		if (fill(input, &added))
			return EXIT_FAILURE;
		last = memrchr(input->text + input->filled - added, '\n', added);
		whole = last ? (size_t)(last + 1 - input->text) : whole;
	}
	*lines = input->text;
	*length = input->given = input->ended ? input->filled : whole;
	return 0;
}

const char *input_split_line(const char *lines, const char *end, const char **next)
{
	/* Looking a little way at a time keeps a file with only CRs linear. */
	const size_t stride = 256;

	for (const char *at = lines; at < end; at += MIN((size_t)(end - at), stride)) {
		size_t length = MIN((size_t)(end - at), stride);
		const char *lf = memchr(at, '\n', length);
		const char *cr = memchr(at, '\r', lf ? (size_t)(lf - at) : length);
		const char *stop = cr ? cr : lf;

		if (stop) {
			*next = stop + 1 + (cr && cr + 1 < end && cr[1] == '\n');
			return stop;
		}
	}
	*next = end;
	return end;
}
