#include "page.h"

#include <dirent.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/util.h"

#define INFO_READ_TRIES 1000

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

int page_map(int fd, int protection, struct page **out)
{
	struct page *page;
	struct stat file;
	size_t size;
	int r;

	if (fstat(fd, &file) < 0)
		return -errno;
	size = (size_t)file.st_size;
	if (size < PAGE_HEADER_SIZE)
		return -EBADMSG;
	page = mmap(NULL, size, protection, MAP_SHARED, fd, 0);
	if (page == MAP_FAILED)
		return -errno;

	r = format_check(&page->format, PAGE_MAGIC, PAGE_VERSION);
	if (r == 0 && (__builtin_popcount(page->capacity) != 1 || page->capacity < 2 ||
		       size != page_size(page->capacity) || page->ring_start > page->end))
		r = -EBADMSG;
	if (r < 0) {
		munmap(page, size);
		return r == -ENOEXEC ? -EBADMSG : r;
	}
	*out = page;
	return 0;
}

void page_unmap(const struct page *page)
{
	munmap((void *)page, page_size(page->capacity));
}

void page_trim(const struct page *page)
{
	madvise((void *)page, page_size(page->capacity), MADV_DONTNEED);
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
