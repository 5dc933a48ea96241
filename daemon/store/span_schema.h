/* The tables of spans, which version 2 of the store added. The list ends in NULL. */
#pragma once

extern const char *const span_schema[];
