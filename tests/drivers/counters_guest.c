/*
 * Process 1 of a QEMU guest with an igb network card, an HPET and two sound cards, whose wall clock
 * is a memory-mapped counter. It runs the daemon, and checks conversions against reads of its own.
 */
#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "guest_init.h"
#include "timesync.h"
#include "lib/base/util.h"

#define AWAIT(condition)                                 \
	for (int tries = 0; !(condition); usleep(20000)) \
	require(++tries < 5000, "waiting for " #condition, __LINE__)

#define RUNTIME_DIR "/tmp/run"
#define READING_COUNT 100

#define PCI "/sys/bus/pci/devices/0000:00:"
#define HPET_ADDRESS 0xfed00000
#define HPET_COUNTER 0xf0
#define SOUND_WALL_CLOCK 0x30

static struct timesync *ts;
static clockid_t card_clock;
static const volatile uint32_t *counter_register;

static void write_text(const char *path, const char *text)
{
	const int fd = open(path, O_WRONLY);

	require(write(fd, text, strlen(text)) > 0, path, __LINE__);
	close(fd);
}

static uint64_t read_card_clock(void)
{
	return (uint64_t)clock_ns(card_clock);
}

static uint64_t read_register(void)
{
	return *counter_register;
}

/* The kernel's FD_TO_CLOCKID(). */
static clockid_t clock_of(int fd)
{
	return (clockid_t)(~(unsigned int)fd << 3 | 3);
}

static void load_modules(void)
{
	glob_t modules;

	REQUIRE(glob("/modules/*", 0, NULL, &modules) == 0);
	for (size_t i = 0; i < modules.gl_pathc; i++) {
		const char *path = modules.gl_pathv[i];
		const int compressed = strstr(path, ".ko.") ? 4 : 0;

		REQUIRE(syscall(SYS_finit_module, open(path, O_RDONLY | O_CLOEXEC), "",
				compressed) == 0);
	}
}

static pid_t start_daemon(void)
{
	const pid_t pid = fork();

	if (pid == 0) {
		execl("/bin/accel-timesyncd", "accel-timesyncd", "--runtime-dir", RUNTIME_DIR,
		      "--store", "/tmp/timesync.db", "--period", "0.2", "--device", "host",
		      "--device", "ptp", "--device",
		      "mmio:name=hpet,path=/dev/mem,offset=0xfed000f0,high=0xfed000f4", "--device",
		      "mmio:name=bar,path=" PCI "06.0/resource0,offset=0x30,hz=24e6", "--device",
		      "mmio:name=uio,path=/dev/uio0,offset=0x30,hz=24e6", "--device",
		      "mmio:name=claimed,path=" PCI "05.0/resource0,offset=0xb600", NULL);
		err(EXIT_FAILURE, "accel-timesyncd");
	}
	return pid;
}

static struct timesync_device_info describe(struct timesync_device *device)
{
	struct timesync_device_info info;

	REQUIRE(timesync_describe_device(device, &info) == 0);
	return info;
}

static bool is_usable(struct timesync_device *device)
{
	const uint32_t state = describe(device).state;

	return state == TIMESYNC_STATE_WARMING_UP || state == TIMESYNC_STATE_TRACKING;
}

static bool holds_card_clock(pid_t pid)
{
	bool holds = false;

	for (int fd = 0; fd < 256; fd++) {
		char link[64], target[64] = "";

		SET_TEXT(link, "/proc/%d/fd/%d", pid, fd);
		if (readlink(link, target, sizeof(target) - 1) > 0)
			holds |= strcmp(target, "/dev/ptp0") == 0;
	}
	return holds;
}

static void check_conversions(struct timesync_device *device, uint64_t (*read_counter)(void))
{
	struct timesync_reading readings[READING_COUNT];
	int64_t widest_ns = 0;

	for (struct timesync_reading *one = readings; one < readings + READING_COUNT; one++) {
		usleep(3000);
		one->before_ns = clock_ns(CLOCK_REALTIME);
		one->ticks = read_counter();
		one->after_ns = clock_ns(CLOCK_REALTIME);
	}
	REQUIRE(timesync_settle(device) == 0);
	for (struct timesync_reading *one = readings; one < readings + READING_COUNT; one++) {
		const struct timesync_query query = { .flags = TIMESYNC_NEAR,
						      .near_ns = one->after_ns };
		struct timesync_time time;

		REQUIRE(timesync_convert(device, one->ticks, &query, &time) == 0 && time.settled);
		REQUIRE(time.earliest_ns <= one->after_ns && one->before_ns <= time.latest_ns);
		widest_ns = MAX(widest_ns, time.latest_ns - time.earliest_ns);
	}
	printf("%s: widest interval %" PRId64 " ns\n", describe(device).name, widest_ns);
}

static struct timesync_device *await_usable(const char *name)
{
	struct timesync_device *device;

	AWAIT(timesync_get_device(ts, name, &device) == 0 && is_usable(device));
	return device;
}

static void check_card(pid_t daemon)
{
	struct timesync_device *card = await_usable("0000:00:05.0");

	REQUIRE(strcmp(describe(card).name, "ptp0") == 0);
	card_clock = clock_of(open("/dev/ptp0", O_RDONLY));
	check_conversions(card, read_card_clock);

	REQUIRE(holds_card_clock(daemon));
	REQUIRE(timesync_release_device(card) == 0 && !holds_card_clock(daemon));
	REQUIRE(timesync_resume_device(card) == 0);
	check_conversions(await_usable("ptp0"), read_card_clock);
}

static uint64_t read_wide_register(void)
{
	return *(const volatile uint64_t *)(const volatile void *)counter_register;
}

static void check_register(const char *name, const char *path, off_t page, size_t offset,
			   uint64_t (*read_counter)(void))
{
	struct timesync_device *device = await_usable(name);
	const uint32_t *registers = mmap(NULL, offset + sizeof(uint64_t), PROT_READ, MAP_SHARED,
					 open(path, O_RDONLY | O_SYNC), page);

	REQUIRE(registers != MAP_FAILED);
	counter_register = registers + offset / sizeof(*registers);
	check_conversions(device, read_counter);
}

static void check_removal(void)
{
	struct timesync_device *bar = await_usable("bar");

	write_text(PCI "06.0/remove", "1");
	AWAIT(!is_usable(bar));
	check_register("hpet", "/dev/mem", HPET_ADDRESS, HPET_COUNTER, read_wide_register);
	write_text("/sys/bus/pci/rescan", "1");
	write_text(PCI "06.0/enable", "1");
	check_register("bar", PCI "06.0/resource0", 0, SOUND_WALL_CLOCK, read_register);
}

int main(void)
{
	struct timesync_device *card, *claimed;
	pid_t daemon;

	become_init();
	write_text(PCI "06.0/enable", "1");
	daemon = start_daemon();
	AWAIT(timesync_connect(RUNTIME_DIR, &ts) == 0);
	await_usable("host");
	/* When igb claims the card's registers, the kernel unmaps them, and the next read faults.
	 */
	REQUIRE(timesync_get_device(ts, "claimed", &claimed) == 0);
	AWAIT(describe(claimed).state == TIMESYNC_STATE_FAILING);

	/* Devices appear while the daemon runs. The signal only brings the next scan forward. */
	load_modules();
	write_text(PCI "07.0/driver_override", "uio_pci_generic");
	write_text("/sys/bus/pci/drivers_probe", "0000:00:07.0");
	REQUIRE(kill(daemon, SIGHUP) == 0);
	AWAIT(strstr(describe(claimed).problem, "cannot map"));
	check_card(daemon);

	/* With no link, the card goes to sleep five seconds after this. */
	card = await_usable("ptp0");
	write_text(PCI "05.0/power/control", "auto");
	check_register("uio", "/dev/uio0", 0, SOUND_WALL_CLOCK, read_register);
	check_register("bar", PCI "06.0/resource0", 0, SOUND_WALL_CLOCK, read_register);
	check_removal();

	AWAIT(strstr(describe(card).problem, "power state"));
	write_text(PCI "05.0/power/control", "on");
	check_conversions(await_usable("ptp0"), read_card_clock);
	puts("PASSED");
	power_off();
}
