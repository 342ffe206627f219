#define _GNU_SOURCE
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include "traceback.h"

// stack_top is where this thread's unmanaged frames end, or 0 while it has none.
static __thread __attribute__((tls_model("initial-exec"))) volatile uintptr_t stack_top;

void trace_enter(void *argument) {
	struct {
		void (*function)(void *);
		void *argument;
	} *call = argument;
	stack_top = (uintptr_t)__builtin_frame_address(0);
	call->function(call->argument);
	stack_top = 0;
}

// The list only grows, so a signal handler can read it without a lock.
static struct function {
	struct function *next;
	uintptr_t end;
	int count;
	struct trace_line lines[];
} *functions;

void trace_describe(const struct trace_line *lines, int count, uintptr_t end) {
	struct function *function = malloc(sizeof(*function) + count * sizeof(*lines));
	if (!function)
		return;
	*function = (struct function){.next = functions, .end = end, .count = count};
	memcpy(function->lines, lines, count * sizeof(*lines));
	__atomic_store_n(&functions, function, __ATOMIC_RELEASE);
}

void trace_walk(void *argument) {
	struct {
		uintptr_t context;
		ucontext_t *signal;
		uintptr_t *addresses, room;
	} *request = argument;
	uintptr_t count = 0;
#ifdef __x86_64__
	if (request->signal && stack_top) {
		const greg_t *registers = request->signal->uc_mcontext.gregs;
		uintptr_t floor = registers[REG_RSP], frame = registers[REG_RBP];
		// Profiles take each address for a return address, and look one byte before it.
		request->addresses[count++] = registers[REG_RIP] + 1;
		// C code may keep anything in the frame pointer, so each step must stay on the stack and go up.
		while (count < request->room && frame >= floor && frame < stack_top && frame % sizeof(uintptr_t) == 0) {
			request->addresses[count++] = ((uintptr_t *)frame)[1];
			floor = frame + 2 * sizeof(uintptr_t);
			frame = ((uintptr_t *)frame)[0];
		}
	}
#endif
	if (count < request->room)
		request->addresses[count] = 0;
}

void trace_name(void *argument) {
	struct {
		uintptr_t address;
		const char *file;
		uintptr_t line;
		const char *function;
		uintptr_t entry, more, data;
	} *request = argument;
	const uintptr_t at = request->address - 1;
	request->file = request->function = NULL;
	request->line = request->entry = request->more = 0;
	for (const struct function *f = __atomic_load_n(&functions, __ATOMIC_ACQUIRE); f; f = f->next)
		for (int i = 0; at < f->end && i < f->count && f->lines[i].from <= at; i++) {
			request->file = f->lines[i].file;
			request->line = f->lines[i].number;
			request->function = f->lines[i].function;
			request->entry = f->lines[0].from;
		}
}
