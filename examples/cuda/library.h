/* NVIDIA's libraries are loaded at run time, so no CUDA toolkit is needed to build. */
#pragma once

#include <dlfcn.h>
#include <err.h>
#include <stdlib.h>

static inline void *library_open(const char *file, const char *what)
{
	void *library = dlopen(file, RTLD_NOW);

	if (!library)
		errx(EXIT_FAILURE, "this example needs %s: %s", what, dlerror());
	return library;
}

static inline void *library_find(void *library, const char *name)
{
	void *function = dlsym(library, name);

	if (!function)
		errx(EXIT_FAILURE, "%s", dlerror());
	return function;
}

/* CALL(library, name, (parameter types), arguments...) ends the program unless it gives 0. */
#define CALL(library, name, types, ...)                                           \
	do {                                                                      \
		typedef int function_type types;                                  \
		static function_type *function;                                   \
		int result;                                                       \
                                                                                  \
		if (!function)                                                    \
			function = (function_type *)library_find(library, #name); \
		result = function(__VA_ARGS__);                                   \
		if (result != 0)                                                  \
			errx(EXIT_FAILURE, #name " gave error %d", result);       \
	} while (0)
