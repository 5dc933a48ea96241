/* Damaged calibration files, most of them with a checksum that hides it. */
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz.h"
#include "lib/format/file_format.h"
#include "lib/format/file_writer.h"

struct sample_file {
	struct file_header header;
	struct file_section_header knots_header;
	struct knot knots[SAMPLE_KNOTS];
	struct file_section_header device_header;
	struct wire_device device;
	struct file_section_header epochs_header;
	struct epoch_record epochs[2];
	struct file_section_header later_header;
	struct later_history later;
};

static void write_sample(int fd, struct sample_file *out)
{
	struct timesync_device_info info = sample_info();
	struct file_writer *writer;

	for (size_t i = 0; i < SAMPLE_KNOTS; i++)
		out->knots[i] = sample_knot(i);
	REQUIRE(file_writer_new(fd, &(struct timesync_host_info){ 0 }, &writer) == 0);
	REQUIRE(file_writer_add_knots(writer, out->knots, SAMPLE_KNOTS) == 0);
	REQUIRE(file_writer_end_device(writer, &info, 0, false) == 0);
	for (uint32_t i = 0; i < ARRAY_SIZE(out->epochs); i++)
		out->epochs[i] = (struct epoch_record){ i + 1, 64, .nominal_hz = 1e6 };
	out->later = (struct later_history){ 0 };
	REQUIRE(file_writer_add(writer, FILE_SECTION_EPOCHS, info.name, out->epochs,
				sizeof(out->epochs)) == 0);
	REQUIRE(file_writer_add(writer, FILE_SECTION_LATER, info.name, &out->later,
				sizeof(out->later)) == 0);
	REQUIRE(file_writer_finish(writer) == 0);
	file_writer_free(writer);
	REQUIRE(file_read_at(fd, out, sizeof(*out), 0) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input input = { data, size };
	int fd = memfd_create("calibration", MFD_CLOEXEC);
	struct sample_file file, sound;
	struct timesync *ts;
	size_t file_size;
	char path[32];

	write_sample(fd, &sound);
	file = sound;
	input_damage(&input, &file.header, sizeof(file.header));
	input_damage(&input, file.knots, sizeof(file.knots));
	input_damage(&input, &file.knots_header, sizeof(file.knots_header));
	input_damage(&input, &file.device_header,
		     sizeof(file) - offsetof(struct sample_file, device_header));
	file_size = sizeof(file) - input_number(&input, 2) % sizeof(file);
	if (input_number(&input, 1) % 16 != 1) {
		file.header.checksum = 0;
		file.header.checksum = file_checksum(&file, file_size / 8 * 8, 0);
	}
	REQUIRE(ftruncate(fd, 0) == 0 && pwrite(fd, &file, file_size, 0) == (ssize_t)file_size);

	SET_TEXT(path, "/proc/self/fd/%d", fd);
	if (timesync_open_file(path, &ts) == 0) {
		use_library(ts, &input);
		timesync_close(ts);
	} else {
		REQUIRE(file_size != sizeof(file) ||
			memcmp((char *)&file, (char *)&sound, sizeof(file)) != 0);
	}
	close(fd);
	return 0;
}
