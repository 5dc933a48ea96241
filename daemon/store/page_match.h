/* Tells from their contents whether a page and a stored device are one history. */
#pragma once

#include "timelines.h"

enum page_match {
	PAGE_CARRIES_ON, /* its knots may be added to the store's as they are */
	PAGE_IS_BEHIND, /* the store has all that it has, and more */
	PAGE_DIFFERS,
};

/* The page may be in use. A store that fails gives PAGE_CARRIES_ON and keeps the error. */
enum page_match store_match_page(struct store *store, const struct stored_device *stored,
				 const struct page *page);
/* Whether the name has a row, given in @out, that the page does not carry on. */
bool store_has_other_history(struct store *store, const char *name, const struct page *page,
			     struct stored_device *out);
