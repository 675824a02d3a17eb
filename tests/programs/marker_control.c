/* Traces itself through perch/control.h, and prints what it learns. */
#include <inttypes.h>
#include <perch/control.h>
#include <perch/trace.h>
#include <stdio.h>
#include <unistd.h>

static void report(struct perch_error *error)
{
	if (error)
		printf("error: %s\n", perch_error_message(error));
	perch_error_free(error);
}

static void print_marker(void *context, const char *name, int enabled, const char *format)
{
	printf("%s %d %s\n", name, enabled, format);
}

int main(void)
{
	struct perch_buffers wanted = {sizeof wanted, 4096, 2, PERCH_BUFFER_DISCARD},
			     got = {sizeof got};
	struct perch_trace_stats stats = {sizeof stats};
	struct perch_control *control;

	report(perch_control_open(getpid(), &control));
	if (!control)
		return 1;
	report(perch_control_set_buffers(control, "self", &wanted));
	report(perch_control_get_buffers(control, "self", &got));
	printf("%" PRIu64 " %u %u\n", got.subbuf_size, got.subbuf_count, got.mode);
	report(perch_control_enable(control, "self/*"));
	report(perch_control_disable(control, "self/missing"));
	report(perch_control_each_marker(control, print_marker, NULL));
	report(perch_control_act(control, PERCH_TRACE_START));
	for (int i = 0; i < 1000; i++)
		PERCH_MARK(self, step, PERCH_U64(number, i));
	report(perch_control_stats(control, &stats));
	printf("%" PRIu64 " %" PRIu64 "\n", stats.events, stats.dropped);
	report(perch_control_snapshot(control, "self.data"));
	report(perch_control_act(control, PERCH_TRACE_DESTROY));
	perch_control_close(control);
	return 0;
}
