#include "analyze/aggregate/sample_labels.h"

#include <inttypes.h>

#include "tracepoint/printer.h"

#define USUAL_TIME_STEP (100 * NS_PER_MS)

struct worker {
	_Alignas(128) VEC(struct label) labels;
	struct buffer text;
	struct interner texts;
};

struct sample_labeller {
	const struct analysis_options *options;
	struct profile_request request;
	struct tracing tracing;
	struct tracing_printer *printer;
	struct worker *workers;
	size_t worker_count;
};

struct error *sample_labeller_create(const struct scan *scan, const struct profile_request *request,
				     struct sample_labeller **result)
{
	const struct playback *playback = scan_playback(scan);

	if (!request->by_time && !request->by_trace && !request->by_fields)
		return NULL;

	AUTO_DESTROY(sample_labeller) struct sample_labeller *labeller = malloc(sizeof *labeller);
	TRY_ALLOC(labeller);
	*labeller = (struct sample_labeller){scan_options(scan), *request};
	TRY_ALLOC(labeller->workers = calloc_aligned(playback->jobs, sizeof(struct worker),
						     _Alignof(struct worker)));
	labeller->worker_count = playback->jobs;
	if (request->by_trace || request->by_fields)
		TRY(tracing_load(playback->recording, &labeller->tracing));
	if (request->by_trace)
		TRY(tracing_printer_create(&(struct tracing_printer_options){&labeller->tracing},
					   &labeller->printer));
	*result = TAKE(labeller);
	return NULL;
}

void sample_labeller_destroy(struct sample_labeller *labeller)
{
	for (size_t i = 0; i < labeller->worker_count; i++) {
		vec_deinit(&labeller->workers[i].labels);
		buffer_deinit(&labeller->workers[i].text);
		interner_deinit(&labeller->workers[i].texts);
	}
	free(labeller->workers);
	tracing_printer_destroy_pointee(&labeller->printer);
	tracing_deinit(&labeller->tracing);
	free(labeller);
}

/* The one copy of the text that the worker has gathered. NULL without memory. */
static const char *take_text(struct worker *worker)
{
	const char *text = intern_text(&worker->texts, buffer_text(&worker->text));

	worker->text.size = 0;
	return worker->text.failed ? NULL : text;
}

/* With that text as its value. */
static struct error *add_label(struct worker *worker, const char *key)
{
	const char *text = take_text(worker);

	TRY_ALLOC(key && text && vec_push(&worker->labels, (struct label){key, text}));
	return NULL;
}

static void describe_time(struct buffer *out, const struct analysis_options *options, u64 time)
{
	u64 step = options->time_step ?: USUAL_TIME_STEP, start = time - time % step;
	bool fine = options->nanoseconds || step % NS_PER_US;

	buffer_add_decimal(out, start / NS_PER_SECOND, 0, ' ');
	buffer_add_char(out, '.');
	buffer_add_decimal(out, start % NS_PER_SECOND / (fine ? 1 : NS_PER_US), fine ? 9 : 6, '0');
}

static void describe_field(struct buffer *out, const struct field *field, struct bytes raw)
{
	if (field->is_text) {
		struct bytes text = field_text(field, raw);

		buffer_add(out, text.data, text.size);
	} else if (field->place != FIELD_SCALAR) {
		struct bytes bytes = field_bytes(field, raw);

		for (size_t i = 0; i < bytes.size; i++)
			buffer_add_hex(out, bytes.data[i], 2, '0');
	} else if (field->is_float) {
		buffer_printf(out, "%g", field_float(field, raw));
	} else if (strchr(field->type, '*')) {
		buffer_printf(out, "%#" PRIx64, field_number(field, raw));
	} else {
		buffer_printf(out, field->is_signed ? "%" PRId64 : "%" PRIu64,
			      field_number(field, raw));
	}
}

static struct error *label_tracepoint(const struct sample_labeller *labeller, struct worker *worker,
				      const struct tracepoint *tracepoint, struct bytes raw)
{
	const struct field *end = tracepoint->fields + tracepoint->field_count;

	for (const struct field *field = tracepoint->fields;
	     labeller->request.by_fields && field < end; field++) {
		buffer_add_char(&worker->text, FIELD_MARK);
		buffer_add_text(&worker->text, field->name);

		const char *key = take_text(worker);
		describe_field(&worker->text, field, raw);
		TRY(add_label(worker, key));
	}
	if (!labeller->request.by_trace)
		return NULL;
	if (!labeller->options->raw_trace)
		tracing_print(labeller->printer, &worker->text, tracepoint, raw);
	for (const struct field *field = tracepoint->fields;
	     labeller->options->raw_trace && field < end; field++) {
		buffer_printf(&worker->text, "%s%s=", field == tracepoint->fields ? "" : " ",
			      field->name);
		describe_field(&worker->text, field, raw);
	}
	return add_label(worker, LABEL_TRACE);
}

struct error *sample_labeller_label(struct sample_labeller *labeller, unsigned number,
				    const struct resolved_sample *resolved, struct labels *labels)
{
	struct worker *worker = &labeller->workers[number];
	const struct tracepoint *tracepoint =
		tracing_for_event(&labeller->tracing, resolved->event);

	worker->labels.count = 0;
	if (labeller->request.by_time) {
		describe_time(&worker->text, labeller->options, resolved->sample.time);
		TRY(add_label(worker, LABEL_TIME));
	}
	if (tracepoint && resolved->fields.raw.size)
		TRY(label_tracepoint(labeller, worker, tracepoint, resolved->fields.raw));
	*labels = (struct labels){worker->labels.items, worker->labels.count};
	return NULL;
}
