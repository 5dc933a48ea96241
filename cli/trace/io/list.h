/* An array that grows. Start it as all zero, and free() its items. */
#pragma once

#include "cli/io/report.h"

#define LIST(type)                      \
	struct {                        \
		type *items;            \
		size_t count, capacity; \
	}

static inline void *list_make_room(void *items, size_t count, size_t *capacity, size_t item_size)
{
	if (LIKELY(items && count < *capacity))
		return items;
	*capacity = 2 * count + 8;
	return must_resize(items, *capacity, item_size);
}

/* NOLINTBEGIN(bugprone-sizeof-expression,bugprone-macro-parentheses) */
/* The place for one more item. */
#define LIST_ADD(list)                                                                   \
	((list)->items = list_make_room((list)->items, (list)->count, &(list)->capacity, \
					sizeof((list)->items[0])),                       \
	 &(list)->items[(list)->count++])

#define LIST_EACH(item, list)                                  \
	for (__typeof__(*(list)->items) *item = (list)->items; \
	     (item) && (item) < (list)->items + (list)->count; (item)++)

#define LIST_SORT(list, compare)                                                          \
	((list)->count > 1 ?                                                              \
		 qsort((list)->items, (list)->count, sizeof((list)->items[0]), compare) : \
		 (void)0)
/* NOLINTEND(bugprone-sizeof-expression,bugprone-macro-parentheses) */

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Sets @index to the first item for which @is_before, which sees it as items[@index], is false. */
#define LIST_SEARCH(index, list, is_before)                             \
	do {                                                            \
		size_t low_ = 0, high_ = (list)->count;                 \
		while (((index) = low_ + (high_ - low_) / 2) < high_) { \
			if (is_before)                                  \
				low_ = (index) + 1;                     \
			else                                            \
				high_ = (index);                        \
		}                                                       \
	} while (0)
