/* For the writer: opens the store and its log, and sets them aside when they are unsound. */
#pragma once

#include "writer.h"

uint64_t writer_files_bytes(const struct writer *writer, const char *suffix);
void writer_files_report(struct writer *writer, const char *cause);
void writer_files_set_aside(struct writer *writer);
/* Returns whether the log is now empty. */
bool writer_files_empty_log(struct writer *writer);
/* Waits for no reader. Returns whether the main file now has all that the log has. */
bool writer_files_fold_log(struct writer *writer);
/* A store that cannot be written is still opened for reading, so that old ticks convert. */
int writer_files_reopen(struct writer *writer);
int writer_files_open(struct writer *writer, struct problem *problem);
bool writer_files_are_writable(const struct writer *writer);
uint64_t writer_files_total_bytes(const struct writer *writer);
/* Whether another program has written to the open store, as a restore does. */
bool writer_files_were_changed(struct writer *writer);
