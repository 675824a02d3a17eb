/* Takes any bytes for the memory of a Go program, all of it in every section, and lists its
 * goroutines. */
#include "runtime/go/go.h"
#include "runtime/go/layout.h"

#define BASE 0x10000

static size_t read_image(void *context, u64 address, void *copy, size_t size)
{
	const struct bytes *image = context;
	u64 offset = address - BASE;

	if (offset >= image->size)
		return 0;
	size = MIN(size, image->size - offset);
	memcpy(copy, image->data + offset, size);
	return size;
}

static struct error *check_task(void *context, const struct parked_task *task)
{
	if (!task->state[0] || strlen(task->state) >= WAIT_REASON_SIZE || !task->stack.size)
		abort();
	return NULL;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct bytes image = {data, size};
	struct go_span all = {BASE, size};
	struct go_sections sections = {{all}, all, BASE};
	AUTO(remote_deinit) struct remote memory = {.read = read_image, .context = &image};
	struct runtime_process process = {.layout = &sections, .memory = &memory};
	AUTO_DESTROY(error) struct error *error = NULL;
	void *state;

	if ((error = go_runtime.attach(&process, &state)))
		return 0;
	error = go_runtime.list_tasks(state, check_task, NULL);
	go_runtime.detach(state);
	return 0;
}
