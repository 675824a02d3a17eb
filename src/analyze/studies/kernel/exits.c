/*
 * An exit lasts until the next entry. A write to a device is handled from its tracepoint until the
 * entry. The tracepoint of a read from memory comes with the value, so that began at the exit.
 */
#include "analyze/studies/kernel/exits.h"

#include <inttypes.h>

#include "analyze/stages/hits.h"
#include "tracepoint/printer.h"

#define NO_ROW UINT32_MAX
#define RECENT_VCPUS 256
#define MMIO_READ 1
#define MMIO_WRITE 2

enum {
	ENTRY = 1,
	EXIT,
	MMIO,
	PORT,
};

enum {
	ENTRY_VCPU
};

/* The first two are x86's, and the others Arm's. */
enum {
	EXIT_REASON,
	EXIT_VENDOR,
	EXIT_TYPE,
	EXIT_TRAP_CLASS,
};

enum {
	ACCESS_ADDRESS,
	ACCESS_DIRECTION,
};

static const struct hit_shape shapes[] = {
	{"kvm", "kvm_entry", ENTRY, {"vcpu_id"}},
	{"kvm", "kvm_exit", EXIT, {"exit_reason", "isa", "ret", "esr_ec"}},
	{"kvm", "kvm_mmio", MMIO, {"gpa", "type"}},
	{"kvm", "kvm_pio", PORT, {"port", "rw"}},
	{0},
};

/* A thread that runs a virtual CPU. */
struct vcpu {
	i64 number;   /* ALL_VCPUS until its first entry */
	u64 left_at;  /* 0 while it is in the guest */
	u64 began_at; /* of what the host is handling; 0 for nothing */
	u32 row;
	i32 tid;
};

struct meter {
	const struct scan *scan;
	enum exit_event event;
	i64 wanted_vcpu;
	struct guest_exits *exits;
	struct hit_reader reader;
	struct tracing_printer *printer;
	struct u64_map vcpus;
	struct vcpu *recent[RECENT_VCPUS]; /* by the low bits of the tid */
	struct u64_map rows[2];		   /* by reason or address; the second is for writes */
	struct interner names;		   /* in the order of the rows */
	struct arena arena;
};

static void meter_deinit(struct meter *meter)
{
	tracing_printer_destroy_pointee(&meter->printer);
	hit_reader_deinit(&meter->reader);
	u64_map_deinit(&meter->vcpus);
	u64_map_deinit(&meter->rows[0]);
	u64_map_deinit(&meter->rows[1]);
	interner_deinit(&meter->names);
	arena_deinit(&meter->arena);
}

void guest_exits_deinit(struct guest_exits *exits)
{
	vec_deinit(&exits->rows);
	arena_deinit(&exits->arena);
}

static bool add_text_between(struct buffer *out, const char *text, const char *before,
			     const char *after)
{
	const char *start = strstr(text, before);
	const char *end = start ? strstr(start += strlen(before), after) : NULL;

	if (end)
		buffer_add(out, start, (size_t)(end - start));
	return end && end > start;
}

/*
 * The kernel that ran has the names of its reasons in the tracepoint's format, which gives
 * "reason HLT rip ..." on x86 and "TRAP: HSR_EC: 0x0001 (WFx), ..." on Arm.
 */
static struct error *name_reason(struct meter *meter, const struct hit *hit, struct buffer *name)
{
	AUTO(buffer_deinit) struct buffer printed = {0};

	if (!meter->printer)
		TRY(tracing_printer_create(
			&(struct tracing_printer_options){&meter->reader.tracing},
			&meter->printer));
	tracing_print(meter->printer, &printed, hit->event->tracepoint, hit->raw);

	const char *text = buffer_text(&printed);
	if (!add_text_between(name, text, "reason ", " rip ") &&
	    !(starts_with(text, "TRAP:") && add_text_between(name, text, "(", ")")) &&
	    !add_text_between(name, text, "", ": HSR_EC"))
		buffer_printf(name, "%#" PRIx64,
			      hit_number(hit, EXIT_REASON) ?: hit_number(hit, EXIT_TRAP_CLASS));
	return buffer_check(&printed);
}

static NOINLINE struct error *add_row(struct meter *meter, const struct hit *hit, u64 key,
				      bool writes, u32 *row)
{
	static const char *const directions[][2] = {
		[EXITS_FOR_MMIO] = {"R", "W"}, [EXITS_FOR_PORTS] = {"PIN", "POUT"}};
	AUTO(buffer_deinit) struct buffer name = {0};
	struct guest_exits *exits = meter->exits;

	if (meter->event == EXITS_BY_REASON)
		TRY(name_reason(meter, hit, &name));
	else
		buffer_printf(&name, "%#" PRIx64 ":%s", key, directions[meter->event][writes]);
	*row = interner_add(&meter->names, buffer_text(&name), name.size);
	TRY_ALLOC(*row != NOT_INTERNED && !name.failed);
	if (*row == exits->rows.count)
		TRY_ALLOC(vec_push(&exits->rows, (struct exit_row){arena_strdup(&exits->arena,
										buffer_text(&name)),
								   .shortest = UINT64_MAX}) &&
			  vec_last(&exits->rows).name);
	return NULL;
}

static struct error *find_row(struct meter *meter, const struct hit *hit, u64 key, bool writes,
			      u32 *row)
{
	struct map_entry *entry = u64_map_find(&meter->rows[writes], key);

	if (!entry) {
		TRY(add_row(meter, hit, key, writes, row));
		TRY_ALLOC(entry = u64_map_put(&meter->rows[writes], key));
		entry->value = *row;
	}
	*row = (u32)entry->value;
	return NULL;
}

static void end_handling(struct meter *meter, struct vcpu *vcpu, const struct item *item)
{
	const struct filter *filter = scan_filter(meter->scan);
	u64 began_at = vcpu->began_at;

	vcpu->began_at = 0;
	if (!began_at || item->time < began_at ||
	    (meter->wanted_vcpu != ALL_VCPUS && meter->wanted_vcpu != vcpu->number) ||
	    ((filter->narrows || filter->hides) && !scan_shows(meter->scan, item)))
		return;

	struct exit_row *row = &meter->exits->rows.items[vcpu->row];
	u64 time = item->time - began_at;
	row->count++;
	row->time += time;
	row->shortest = MIN(row->shortest, time);
	row->longest = MAX(row->longest, time);
	row->squares += (double)time * (double)time;
}

static struct error *take_exit(struct meter *meter, struct vcpu *vcpu, const struct hit *hit)
{
	u64 reason = hit->event->fields[EXIT_REASON]
			     ? hit_number(hit, EXIT_REASON) ^ hit_number(hit, EXIT_VENDOR) << 56
			     : hit_number(hit, EXIT_TYPE) << 32 | hit_number(hit, EXIT_TRAP_CLASS);

	/* As in perf, a virtual CPU counts from its first entry on. */
	vcpu->left_at = vcpu->number == ALL_VCPUS ? 0 : hit->item->time;
	vcpu->began_at = meter->event == EXITS_BY_REASON ? vcpu->left_at : 0;
	return vcpu->began_at ? find_row(meter, hit, reason, false, &vcpu->row) : NULL;
}

/* The kernel may emulate several accesses without an entry. Each then ends at the next. */
static struct error *take_access(struct meter *meter, struct vcpu *vcpu, const struct hit *hit)
{
	u64 direction = hit_number(hit, ACCESS_DIRECTION);
	bool of_port = hit->event->kind == PORT;
	bool writes = of_port ? direction : direction == MMIO_WRITE;

	if (!of_port && !writes && direction != MMIO_READ)
		return NULL;
	end_handling(meter, vcpu, hit->item);
	TRY(find_row(meter, hit, hit_number(hit, ACCESS_ADDRESS), writes, &vcpu->row));
	vcpu->began_at = of_port || writes ? hit->item->time : vcpu->left_at;
	if (!of_port && !writes)
		end_handling(meter, vcpu, hit->item);
	vcpu->left_at = hit->item->time;
	return NULL;
}

/* NULL without memory. */
static struct vcpu *vcpu_of(struct meter *meter, i32 tid)
{
	struct vcpu **recent = &meter->recent[(u32)tid % RECENT_VCPUS];

	if (likely(*recent && (*recent)->tid == tid))
		return *recent;

	struct map_entry *entry = u64_map_put(&meter->vcpus, (u32)tid);
	if (entry && !entry->pointer)
		entry->pointer = arena_copy(&meter->arena, &(struct vcpu){ALL_VCPUS, .tid = tid},
					    sizeof(struct vcpu));
	return *recent = entry ? entry->pointer : NULL;
}

static struct error *take_item(struct meter *meter, const struct item *item)
{
	struct vcpu *vcpu;
	struct hit hit;

	/* What was under way may have ended long before the next record says. */
	if (unlikely(item->kind == ITEM_LOSS))
		vec_for_each (entry, &meter->vcpus.entries) {
			vcpu = entry->pointer;
			vcpu->began_at = vcpu->left_at = 0;
		}
	if (!hit_read(&meter->reader, item, &hit))
		return NULL;
	TRY_ALLOC(vcpu = vcpu_of(meter, item->stamp.task->tid));
	switch (hit.event->kind) {
	case ENTRY:
		vcpu->number = (u32)hit_number(&hit, ENTRY_VCPU);
		vcpu->left_at = 0;
		end_handling(meter, vcpu, item);
		return NULL;
	case EXIT:
		return take_exit(meter, vcpu, &hit);
	case MMIO:
		return meter->event == EXITS_FOR_MMIO ? take_access(meter, vcpu, &hit) : NULL;
	default:
		return meter->event == EXITS_FOR_PORTS ? take_access(meter, vcpu, &hit) : NULL;
	}
}

static struct error *take_feed(void *meter, const struct feed *feed)
{
	vec_for_each (item, &feed->items)
		TRY(take_item(meter, item));
	return NULL;
}

static struct error *check_events(const struct meter *meter)
{
	const struct hit_reader *reader = &meter->reader;
	const unsigned needed[] = {ENTRY, EXIT, EXIT + meter->event};

	for (size_t i = 0; i < ARRAY_SIZE(needed); i++)
		if (!hit_reader_find(reader, needed[i]))
			return error_hint(error_new("%s lacks the tracepoint kvm:%s",
						    reader->playback->name,
						    shapes[needed[i] - ENTRY].name),
					  "record with 'perch kvm stat record'");
	if (meter->wanted_vcpu != ALL_VCPUS &&
	    !reader->events[hit_reader_find(reader, ENTRY)->index].fields[ENTRY_VCPU])
		return error_hint(error_new("--vcpu: the kernel that ran does not number them"),
				  "choose a virtual CPU by its thread, with --tid");
	return NULL;
}

struct error *guest_exits_measure(struct scan *scan, enum exit_event event, i64 vcpu,
				  struct guest_exits *exits)
{
	AUTO(meter_deinit) struct meter meter = {scan, event, vcpu, exits};

	TRY(hit_reader_init(&meter.reader, scan_playback(scan), shapes));
	TRY(check_events(&meter));
	return scan_each_feed(scan, take_feed, &meter);
}
