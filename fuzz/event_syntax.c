/* Parses any text as a list of events, against this machine's PMUs. */
#include "kernel/events/events.h"
#include "kernel/events/names.h"

static struct error *resolve_probe(void *context, const char *name, struct event_list *list)
{
	TRY_ALLOC(event_list_add(list, name, PERF_TYPE_TRACEPOINT, 1));
	return NULL;
}

/* The linker sends a call here that lists libpfm4's thousands of names, to suggest one. */
struct error *__wrap_vendor_events_list(struct event_names *names)
{
	return NULL;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	AUTO_FREE char *text = strndup((const char *)data, size);
	AUTO(event_list_deinit) struct event_list list = {0};
	const struct event_sources sources = {.resolve_probe = resolve_probe};

	if (!text)
		return 0;
	AUTO_DESTROY(error) struct error *error = event_list_parse(&list, text, &sources);
	if ((error != NULL) == (list.specs.count != 0))
		abort();
	for (size_t i = 0; i < list.specs.count; i++) {
		struct event_spec *spec = &list.specs.items[i];

		/* A group is a run of events that begins with its leader. */
		if (spec->leader != i && (i == 0 || spec->leader != spec[-1].leader))
			abort();
		error_destroy(event_list_mark_user_only(&list, spec));
	}
	return 0;
}
