#pragma once

#include <stdint.h>

// The instructions from an address to that of the next entry are of one source line.
struct trace_line {
	uintptr_t from;
	const char *function, *file;
	int number;
};

void trace_enter(void *call);
void trace_describe(const struct trace_line *lines, int count, uintptr_t end);

// These are called by Go's runtime. runtime.SetCgoTraceback documents their arguments.
void trace_walk(void *request);
void trace_name(void *request);
