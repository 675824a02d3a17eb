#include "output/script/script.h"

#include <inttypes.h>
#include <time.h>

#include "analyze/stages/usual.h"
#include "base/escape.h"
#include "output/inspect/inspect.h"
#include "output/script/address.h"
#include "output/script/choice.h"
#include "output/script/hardware.h"
#include "perfdata/records/features.h"
#include "tracepoint/printer.h"

#define COMM_WIDTH 16
#define NARROW_COMM_WIDTH 8
#define RECENT_PREFIXES 256

/* How one event's samples are printed. */
struct event_format {
	u32 fields;
	bool callchain;
	size_t texts;	    /* which of a worker's place texts it uses */
	struct buffer name; /* padded, with its colon */
	const struct tracepoint *tracepoint;
	struct buffer unwritten; /* for a file of its own */
};

/* A thread's name and ids, as one event's lines start with them. */
struct prefix {
	const struct task *task;
	const struct event_format *layout;
	struct buffer text;
};

struct printer {
	_Alignas(128) VEC(struct place_texts) texts;
	struct prefix prefixes[RECENT_PREFIXES];
};

struct script {
	struct scan *scan;
	const struct playback *playback;
	const struct script_options *options;
	VEC(struct event_format) layouts;
	VEC(u32) place_fields;	  /* the distinct choices */
	struct printer *printers; /* for each worker */
	bool any_callchain;
	struct clock_reference clock;
	u64 origin; /* of the times */
	struct symbol_choice choice;

	struct tracing tracing;
	struct tracing_printer *tracing_printer;
	struct site_cache kernel_sites; /* for the addresses in tracepoints */
	const struct space *_Atomic kernel;
};

static void script_deinit(struct script *script)
{
	for (size_t i = 0; script->printers && i < script->playback->jobs; i++) {
		vec_for_each (texts, &script->printers[i].texts)
			place_texts_deinit(texts);
		vec_deinit(&script->printers[i].texts);
		for (size_t recent = 0; recent < RECENT_PREFIXES; recent++)
			buffer_deinit(&script->printers[i].prefixes[recent].text);
	}
	free(script->printers);
	vec_for_each (layout, &script->layouts) {
		buffer_deinit(&layout->name);
		buffer_deinit(&layout->unwritten);
	}
	symbol_choice_deinit(&script->choice);
	vec_deinit(&script->layouts);
	vec_deinit(&script->place_fields);
	tracing_printer_destroy_pointee(&script->tracing_printer);
	tracing_deinit(&script->tracing);
	site_cache_deinit(&script->kernel_sites);
}

static void add_task(struct buffer *out, const struct script *script, const struct task *task,
		     u32 fields)
{
	if ((fields & SHOW_COMM) && script->options->narrow) {
		size_t start = out->size;

		buffer_printf(out, "%*.*s ", NARROW_COMM_WIDTH, NARROW_COMM_WIDTH, task->comm);
		escape_terminal_from(out, start);
	} else if (fields & SHOW_COMM) {
		size_t length = strlen(task->comm);

		if (!(script->any_callchain && (fields & SHOW_IP)) && length < COMM_WIDTH)
			buffer_fill(out, ' ', COMM_WIDTH - length);
		escape_terminal(out, task->comm);
		buffer_add_char(out, ' ');
	}
	if ((fields & SHOW_PID) && (fields & SHOW_TID))
		buffer_printf(out, "%5d/%-5d ", task->pid, task->tid);
	else if (fields & (SHOW_PID | SHOW_TID))
		buffer_printf(out, "%5d ", fields & SHOW_PID ? task->pid : task->tid);
}

static void add_mode(struct buffer *out, u16 misc)
{
	static const char *const modes[] = {"", "K", "U", "H", "G", "g", "", ""};

	buffer_printf(out, "%-6s", modes[cpu_mode(misc)]);
}

static void add_fraction(struct buffer *out, const struct script *script, u64 ns)
{
	buffer_add_char(out, '.');
	if (script->options->nanoseconds)
		buffer_add_decimal(out, ns % NS_PER_SECOND, 9, '0');
	else
		buffer_add_decimal(out, ns % NS_PER_SECOND / NS_PER_US, 6, '0');
}

static void add_time_of_day(struct buffer *out, const struct script *script, u64 time)
{
	u64 ns = script->clock.wall_ns + (time - script->clock.clock_ns);
	time_t seconds = (time_t)(ns / NS_PER_SECOND);
	struct tm parts;
	char text[64] = "";

	if (localtime_r(&seconds, &parts))
		strftime(text, sizeof text, "%F %T", &parts);
	buffer_add_text(out, text);
	add_fraction(out, script, ns);
	buffer_add_char(out, ' ');
}

/* Who, where and when: the start of every line. */
static void add_start(struct visit *visit, const struct event_format *layout,
		      const struct task *task, const struct sample *sample)
{
	struct script *script = visit->context;
	struct prefix *prefix =
		&script->printers[visit->worker].prefixes[(u32)task->tid % RECENT_PREFIXES];
	struct buffer *out = &visit->out;

	if (prefix->task != task || prefix->layout != layout) {
		prefix->task = task;
		prefix->layout = layout;
		prefix->text.size = 0;
		add_task(&prefix->text, script, task, layout->fields);
		out->failed |= prefix->text.failed;
	}
	buffer_add(out, prefix->text.data, prefix->text.size);
	if ((layout->fields & SHOW_CPU) && unlikely(script->options->narrow)) {
		buffer_printf(out, "%3d ", sample->cpu);
	} else if (layout->fields & SHOW_CPU) {
		buffer_add_text(out, sample->cpu < 0 ? "[-" : "[");
		buffer_add_decimal(out, (u64)llabs(sample->cpu), sample->cpu < 0 ? 2 : 3, '0');
		buffer_add_text(out, "] ");
	}
	if (unlikely(layout->fields & SHOW_MISC))
		add_mode(out, sample->misc);
	if (unlikely(layout->fields & SHOW_TOD))
		add_time_of_day(out, script, sample->time);
	if (layout->fields & SHOW_TIME) {
		u64 time = sample->time - MIN(script->origin, sample->time);

		if (unlikely(script->options->delta_time))
			script->origin = sample->time ?: script->origin;
		buffer_add_decimal(out, time / NS_PER_SECOND, 5, ' ');
		add_fraction(out, script, time);
		buffer_add_text(out, ": ");
	}
}

static const char *kernel_function(void *context, u64 address, u64 *start)
{
	struct script *script = context;

	script->kernel_sites.symbolizer = scan_symbolizer(script->scan);
	const struct site *site =
		site_find(&script->kernel_sites, script->kernel, address, true, 0);
	const struct function *function = site ? place_function(site->place) : NULL;
	if (!function || !function->named)
		return NULL;
	*start = address - (site->place->address - function->start);
	return function->name;
}

static void add_trace(struct buffer *out, struct script *script, const struct event_format *layout,
		      const struct resolved_sample *resolved)
{
	size_t start = out->size;

	if (script->kernel != resolved->item->stamp.kernel)
		script->kernel = resolved->item->stamp.kernel;
	tracing_print(script->tracing_printer, out, layout->tracepoint, resolved->fields.raw);
	escape_terminal_from(out, start);
}

static void add_callchain(struct buffer *out, const struct script *script,
			  struct place_texts *texts, const struct resolved_sample *resolved)
{
	size_t depth = unlikely(script->options->stack_ends)
			       ? symbol_choice_depth(&script->choice, resolved)
			       : resolved->address_count;
	size_t left = depth;

	buffer_add_char(out, '\n');
	for (const struct chain_address *at = resolved->addresses; left; left--, at++)
		place_add_numbered(out, texts, at->place, at->place_number,
				   at->returned ? AS_RETURN : AS_ADDRESS);
	if (unlikely(depth < resolved->address_count))
		return;
	if (unlikely(resolved->item->made && resolved->item->made->placeholder))
		place_add(out, texts, resolved->place, AS_ADDRESS);
	/* A chain of frame pointers is printed as it was recorded, as perf prints it. */
	if (unlikely(resolved->sample.cut) && resolved->sample.cut != STACK_CUT_FRAME_POINTER)
		buffer_printf(out, "\t%16" PRIx64 "%s%s\n",
			      callchain_cut_mark(resolved->sample.cut),
			      texts->fields & SHOW_SYM ? " [truncated]" : "",
			      texts->fields & SHOW_DSO ? " ([unknown])" : "");
}

static struct error *print_sample(struct visit *visit, const struct resolved_sample *resolved)
{
	struct script *script = visit->context;
	const struct event_format *layout = &script->layouts.items[resolved->event->index];
	struct place_texts *texts = &script->printers[visit->worker].texts.items[layout->texts];
	struct buffer *out = &visit->out;
	u32 fields = layout->fields;

	if (unlikely(!fields))
		return NULL;
	add_start(visit, layout, resolved->task, &resolved->fields);
	if (fields & SHOW_PERIOD) {
		buffer_add_decimal(out, resolved->fields.period, 10, ' ');
		buffer_add_char(out, ' ');
	}
	if (fields & SHOW_EVENT)
		buffer_add(out, layout->name.data, layout->name.size);
	if (layout->tracepoint)
		add_trace(out, script, layout, resolved);
	if (unlikely(fields & MEMORY_FIELDS))
		TRY(script_add_memory(out, visit->resolver, resolved, fields));
	if (layout->callchain) {
		add_callchain(out, script, texts, resolved);
	} else if (fields & SHOW_IP) {
		buffer_add_char(out, ' ');
		buffer_add_hex(out, resolved->fields.ip, 16, ' ');
		place_add(out, texts, resolved->place, AS_TAIL);
	}
	if (unlikely(fields & TRAILING_FIELDS))
		TRY(script_add_trailing(out, visit->resolver, resolved, fields));
	buffer_add_char(out, '\n');
	return NULL;
}

static struct error *print_apart(struct visit *visit, const struct resolved_sample *resolved)
{
	const struct script *script = visit->context;
	u32 event = resolved->event->index;
	struct buffer *unwritten = &script->layouts.items[event].unwritten;

	SWAP(visit->out, *unwritten);
	struct error *error = print_sample(visit, resolved);
	SWAP(visit->out, *unwritten);
	return error ?: buffer_spill(unwritten, script->options->event_fds[event]);
}

/* The filter on symbols has hidden it, unless another has. */
static struct error *print_if_at_address(struct visit *visit,
					 const struct resolved_sample *resolved)
{
	const struct script *script = visit->context;

	if (!filter_shows_task(scan_filter(script->scan), resolved->task) ||
	    !symbol_choice_has_address(&script->choice, resolved))
		return NULL;
	return (script->options->event_fds ? print_apart : print_sample)(visit, resolved);
}

static bool shows(const struct script_records *show, u32 type)
{
	switch (type) {
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		return show->tasks;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return show->maps;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		return show->switches;
	case PERF_RECORD_NAMESPACES:
		return show->namespaces;
	case PERF_RECORD_CGROUP:
		return show->cgroups;
	case PERF_RECORD_KSYMBOL:
		return show->bpf || show->text_pokes;
	case PERF_RECORD_BPF_EVENT:
		return show->bpf;
	case PERF_RECORD_TEXT_POKE:
		return show->text_pokes;
	default:
		return type == PERF_RECORD_LOST && show->losses;
	}
}

static struct error *print_record(struct visit *visit, const struct item *item)
{
	static const struct task nobody = {-1, -1, ":-1"};
	const struct script *script = visit->context;
	const struct filter *filter = scan_filter(script->scan);
	const struct task *task = item->stamp.task ? item->stamp.task : &nobody;
	struct record record = item_record(item);
	struct sample_id id;

	if (!shows(&script->options->show, record_type(&record)))
		return NULL;
	const struct event *event = script->playback->recording->events.items[item->event];
	if (!decode_sample_id(&record, event, &id) || !filter_covers(filter, id.time, id.cpu) ||
	    !filter_shows_task(filter, task))
		return NULL;
	add_start(visit, &script->layouts.items[event->index], task,
		  &(struct sample){.time = id.time, .cpu = id.cpu, .misc = record_misc(&record)});
	inspect_record(&visit->out, &record, event);
	buffer_add_char(&visit->out, '\n');
	return NULL;
}

static struct error *add_layout(struct script *script, const struct event *event, int name_width)
{
	bool stacks = event_has_stacks(event) && !script->options->hide_callchains;
	u32 fields =
		fields_for_event(&script->options->fields, event, stacks, script->playback->notes);

	TRY_ALLOC(vec_push(&script->layouts,
			   (struct event_format){fields, stacks && (fields & SHOW_IP)}));
	struct event_format *layout = &vec_last(&script->layouts);

	script->any_callchain |= stacks;
	if (fields & SHOW_TRACE)
		layout->tracepoint = tracing_for_event(&script->tracing, event);
	buffer_printf(&layout->name, "%*s: ", name_width, event->name);
	escape_terminal_from(&layout->name, 0);
	while (layout->texts < script->place_fields.count &&
	       script->place_fields.items[layout->texts] != (fields & PLACE_FIELDS))
		layout->texts++;
	if (layout->texts == script->place_fields.count)
		TRY_ALLOC(vec_push(&script->place_fields, fields & PLACE_FIELDS));
	return buffer_check(&layout->name);
}

static struct error *add_printers(struct script *script)
{
	size_t jobs = script->playback->jobs;

	TRY_ALLOC(script->printers =
			  calloc_aligned(jobs, sizeof(struct printer), _Alignof(struct printer)));
	for (size_t i = 0; i < jobs; i++)
		vec_for_each (fields, &script->place_fields)
			TRY_ALLOC(vec_push(
				&script->printers[i].texts,
				(struct place_texts){*fields, script->options->full_source_path}));
	return NULL;
}

static struct error *set_clocks(struct script *script, u32 fields)
{
	const struct recording *recording = script->playback->recording;
	u64 last;

	if ((fields & SHOW_TOD) && !recording_clock_reference(recording, &script->clock))
		return error_hint(
			error_new("tod: the recording does not tie its clock to the time of day"),
			"record with perch, or with perf's -k");
	if (script->options->delta_time)
		script->origin = UINT64_MAX; /* the first line gets 0 */
	if (script->options->relative_time &&
	    !recording_sample_times(recording, &script->origin, &last))
		return error_new("--reltime: the recording does not say when its samples start");
	return NULL;
}

static struct error *prepare(struct script *script, struct visitor *visitor)
{
	const struct analysis_options *options = scan_options(script->scan);
	struct tracing_printer_options printing = {&script->tracing, kernel_function, script};
	size_t name_width = 0;
	u32 fields = 0;
	bool callers = false;

	note_error(script->playback->notes,
		   tracing_load(script->playback->recording, &script->tracing));
	TRY(tracing_printer_create(&printing, &script->tracing_printer));
	vec_for_each (event, &script->playback->recording->events)
		name_width = MAX(name_width, strlen((*event)->name));
	vec_for_each (event, &script->playback->recording->events) {
		TRY(add_layout(script, *event, (int)name_width));
		fields |= vec_last(&script->layouts).fields;
		callers |= vec_last(&script->layouts).callchain;
	}
	bool named = (fields & (SHOW_SYM | SHOW_SRCLINE | SHOW_BRSTACKSYM | SHOW_TRACE)) ||
		     options->filter.symbols || script->options->stack_ends ||
		     (callers && !options->no_inline);
	visitor->extent = callers ? WHOLE_STACK : LEAF_ONLY;
	visitor->naming = !named ? NAME_NOTHING : callers ? NAME_INLINES : NAME_FUNCTIONS;
	visitor->detail = fields & SHOW_SRCLINE ? DETAIL_LINE : DETAIL_FUNCTION;
	TRY(set_clocks(script, fields));
	TRY(symbol_choice_init(&script->choice, script->options->stack_ends,
			       options->filter.symbols, script->options->address_range));
	visitor->hidden = script->choice.addresses.count ? print_if_at_address : NULL;
	return add_printers(script);
}

struct error *script_write(struct scan *scan, const struct script_options *options, int fd)
{
	AUTO(script_deinit) struct script script = {scan, scan_playback(scan), options};
	bool serial = options->delta_time || options->event_fds;
	struct visitor visitor = {.sample = options->event_fds ? print_apart : print_sample,
				  .context = &script,
				  .fd = fd,
				  .order = serial ? VISIT_IN_TIME_ORDER : VISIT_BY_BATCH};

	if (memcmp(&options->show, &(struct script_records){0}, sizeof options->show) != 0)
		visitor.other = print_record;
	TRY(stages_add_usual(scan, WAITS_AS_RECORDED));
	TRY(prepare(&script, &visitor));
	TRY(scan_run(scan, &visitor));
	for (size_t i = 0; options->event_fds && i < script.layouts.count; i++)
		TRY(buffer_flush(&script.layouts.items[i].unwritten, options->event_fds[i]));
	return NULL;
}
