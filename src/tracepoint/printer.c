#include "tracepoint/printer.h"

#include "base/pool.h"
#include "tracepoint/print_format.h"

struct tracing_printer {
	struct tracing_printer_options options;
	const struct print_format **formats; /* one for each tracepoint; may be NULL */
	struct u64_map kernel_strings;
	pthread_mutex_t naming;
	struct arena arena;
};

/* Each line is: 0xADDRESS : "TEXT" */
static struct error *index_kernel_strings(struct tracing_printer *printer, const char *lines)
{
	char *copy = arena_strdup(&printer->arena, lines ?: "");

	TRY_ALLOC(copy);
	for (char *rest, *text, *line = strtok_r(copy, "\n", &rest); line;
	     line = strtok_r(NULL, "\n", &rest)) {
		u64 address = strtoull(line, &text, 16);

		if (!starts_with(text, " : \""))
			continue;
		text += strlen(" : \"");
		if (!ends_with(text, "\""))
			continue;
		text[strlen(text) - strlen(ends_with(text, "\\n\"") ? "\\n\"" : "\"")] = '\0';

		struct map_entry *entry = u64_map_put(&printer->kernel_strings, address);
		TRY_ALLOC(entry);
		entry->value = (uintptr_t)text;
	}
	return NULL;
}

struct error *tracing_printer_create(const struct tracing_printer_options *options,
				     struct tracing_printer **result)
{
	AUTO_DESTROY(tracing_printer) struct tracing_printer *printer = calloc(1, sizeof *printer);
	const struct tracing *tracing = options->tracing;

	TRY_ALLOC(printer);
	*printer = (struct tracing_printer){*options, .naming = PTHREAD_MUTEX_INITIALIZER};
	printer->formats = calloc(tracing->tracepoints.count + 1, sizeof(void *));
	TRY_ALLOC(printer->formats);
	for (size_t i = 0; i < tracing->tracepoints.count; i++)
		TRY(print_format_compile(&tracing->tracepoints.items[i], tracing->long_size,
					 &printer->arena, &printer->formats[i]));
	TRY(index_kernel_strings(printer, tracing->kernel_strings));
	*result = TAKE(printer);
	return NULL;
}

void tracing_printer_destroy(struct tracing_printer *printer)
{
	free(printer->formats);
	u64_map_deinit(&printer->kernel_strings);
	arena_deinit(&printer->arena);
	free(printer);
}

static const char *name_function(void *context, u64 address, u64 *start)
{
	struct tracing_printer *printer = context;

	if (!printer->options.kernel_function)
		return NULL;
	LOCK_SCOPE(&printer->naming);
	return printer->options.kernel_function(printer->options.context, address, start);
}

void tracing_print(struct tracing_printer *printer, struct buffer *out,
		   const struct tracepoint *tracepoint, struct bytes raw)
{
	const struct tracing *tracing = printer->options.tracing;
	const struct print_format *format =
		printer->formats[tracepoint - tracing->tracepoints.items];
	struct evaluation evaluation = {raw, &printer->kernel_strings, tracing->long_size};
	size_t start = out->size;

	if (format)
		print_format_run(format, &evaluation,
				 (struct function_namer){name_function, printer}, out);
	if (!format || evaluation.failed) {
		out->size = start;
		tracepoint_list_fields(out, tracepoint, raw);
	}
}
