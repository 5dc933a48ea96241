/* For the few functions and variables on which a call's few nanoseconds depend. */
#pragma once

/*
 * The default model costs a function call for each access from a shared library. This one draws on
 * a reserve of under 2 KB that all libraries loaded by dlopen() share, so the library keeps to 32
 * bytes.
 */
#define FAST_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

/* A hot function that straddles two cache lines takes measurably longer. */
#define HOT_FUNCTION __attribute__((hot, aligned(64)))
