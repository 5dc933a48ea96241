#include "page.h"

#include <dirent.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/util.h"

#define INFO_READ_TRIES 1000
/* The largest size of a memory page, so that a file can be mapped straight after it. */
#define PRIVATE_SIZE 65536

int format_check(const struct format_mark *format, const char *magic, uint32_t version)
{
	if (memcmp(format->magic, magic, sizeof(format->magic)) != 0)
		return -ENOEXEC;
	if (format->version == version)
		return 0;
	return format->version > version ? -EPROTONOSUPPORT : -EBADMSG;
}

bool device_name_is_valid(const char *name)
{
	size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				     "0123456789_-.");

	return length > 0 && length < TIMESYNC_NAME_SIZE && !name[length] && !strchr(".-", name[0]);
}

void device_info_end_texts(struct timesync_device_info *info)
{
	END_TEXT(info->name);
	END_TEXT(info->driver);
	END_TEXT(info->identity);
	END_TEXT(info->pci_address);
	END_TEXT(info->model);
	END_TEXT(info->problem);
}

struct page *page_new(uint32_t capacity)
{
	char *start = mmap(NULL, PRIVATE_SIZE + page_size(capacity), PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	struct page *page;

	if (start == MAP_FAILED)
		return NULL;
	page = (struct page *)(start + PRIVATE_SIZE);
	page->capacity = ((uint32_t *)page)[-1] = capacity;
	return page;
}

static int check_header(const struct page *page, size_t size)
{
	int r = format_check(&page->format, PAGE_MAGIC, PAGE_VERSION);

	if (r == 0 && (__builtin_popcount(page->capacity) != 1 || page->capacity < 2 ||
		       size != page_size(page->capacity) || page->ring_start > page->end))
		return -EBADMSG;
	return r == -ENOEXEC ? -EBADMSG : r;
}

int page_map(int fd, int protection, struct page **out)
{
	struct page header, *page;
	struct stat file;
	int r;

	if (fstat(fd, &file) < 0)
		return -errno;
	if (pread(fd, &header, sizeof(header), 0) != sizeof(header))
		return -EBADMSG;
	r = check_header(&header, (size_t)file.st_size);
	if (r < 0)
		return r;
	page = page_new(header.capacity);
	if (!page)
		return -ENOMEM;
	if (mmap(page, page_size(header.capacity), protection, MAP_SHARED | MAP_FIXED, fd, 0) ==
	    MAP_FAILED) {
		r = -errno;
		munmap((char *)page - PRIVATE_SIZE, PRIVATE_SIZE + page_size(header.capacity));
		return r;
	}
	*out = page;
	return 0;
}

void page_unmap(const struct page *page)
{
	munmap((char *)page - PRIVATE_SIZE, PRIVATE_SIZE + page_size(page_capacity(page)));
}

void page_trim(const struct page *page)
{
	madvise((void *)page, page_size(page_capacity(page)), MADV_DONTNEED);
}

bool page_read_epoch(const struct page *page, uint32_t epoch, struct epoch_record *out)
{
	const struct epoch_record *slot = &page->epochs[epoch % PAGE_EPOCHS];

	/* The writer clears the number before it reuses a slot, and sets it last. */
	if (!epoch || __atomic_load_n(&slot->epoch, __ATOMIC_ACQUIRE) != epoch)
		return false;
	page_copy_epoch(out, slot);
	atomic_thread_fence(memory_order_acquire);
	return __atomic_load_n(&slot->epoch, __ATOMIC_RELAXED) == epoch;
}

int page_read_info(const struct page *page, struct timesync_device_info *out)
{
	for (int try = 0; try < INFO_READ_TRIES; try++) {
		uint64_t generation =
			atomic_load_explicit(&page->info_generation, memory_order_acquire);
		struct timesync_device_info info = page->info[generation & 1];

		atomic_thread_fence(memory_order_acquire);
		if (generation ==
		    atomic_load_explicit(&page->info_generation, memory_order_relaxed)) {
			device_info_end_texts(&info);
			*out = info;
			return 0;
		}
	}
	return -EBUSY;
}

int page_for_each(const char *runtime_dir, int (*visit)(void *context, const char *name),
		  void *context)
{
	DIR *directory = opendir(runtime_dir);
	struct dirent *entry;
	int r = 0;

	if (!directory)
		return -errno;
	while (r == 0 && (entry = readdir(directory))) {
		char name[sizeof(entry->d_name)];
		char *suffix;

		SET_TEXT(name, "%s", entry->d_name);
		suffix = strrchr(name, '.');
		if (!suffix || strcmp(suffix, PAGE_SUFFIX) != 0)
			continue;
		*suffix = '\0';
		if (device_name_is_valid(name))
			r = visit(context, name);
	}
	closedir(directory);
	return r;
}
