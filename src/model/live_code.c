/* Reads another process's memory through a small window. */
#include "model/live_code.h"

#include <sys/uio.h>

#define LONGEST_INSTRUCTION 15

struct bytes live_code_at(struct live_code *code, u64 address)
{
	if (address < code->start || address - code->start + LONGEST_INSTRUCTION > code->size) {
		/* Each half lies in one page, so the first is read even where the map ends. */
		const size_t half = sizeof code->window / 2;
		code->start = address - address % half;

		struct iovec to = {code->window, sizeof code->window};
		struct iovec from[] = {{(void *)code->start, half},
				       {(void *)(code->start + half), half}};
		ssize_t got = process_vm_readv(code->pid, &to, 1, from, ARRAY_SIZE(from), 0);
		code->size = got > 0 ? (size_t)got : 0;
	}
	u64 offset = address - code->start;
	if (offset >= code->size)
		return (struct bytes){0};
	return (struct bytes){code->window + offset, code->size - offset};
}
