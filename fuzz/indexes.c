/*
 * Reads hostile indexes. The first word holds a letter that chooses the kind, and the sizes of four
 * parts in words. The parts skip the checksum, which no fuzzer could meet.
 */
#include "object/dwarf/answers.h"
#include "object/kernel/kallsyms.h"
#include "object/names/aliases.h"
#include "object/names/overloads.h"

#define PROBES 16

/* The first word of every third, which in a list of ranges is a start. */
static u64 probe_address(struct bytes part, size_t number)
{
	size_t offset = number * 3 * sizeof(u64);

	return offset + sizeof(u64) <= part.size ? load_u64(part.data + offset) : number;
}

static void read_kernel_symbols(const struct bytes *parts)
{
	AUTO_DESTROY(kallsyms) struct kallsyms *table = kallsyms_over(parts);
	AUTO(buffer_deinit) struct buffer text = {0};
	struct kernel_symbol symbol;
	u64 address;

	for (size_t i = 0; table && i < PROBES; i++)
		if (kallsyms_at(table, probe_address(parts[0], i), &symbol))
			kallsyms_format(&text, &symbol);
	if (table)
		kallsyms_address_of(table, "_text", &address);
}

/* The third part is the strings, and the fourth the order of the names. */
static void read_symbols(const struct bytes *parts)
{
	AUTO(symbol_table_deinit)
	struct symbol_table table = {.strings = {parts[2], parts[2]},
				     .index.parts = {parts[0], parts[1]}};
	AUTO(overloads_deinit) struct overloads overloads = {&table, .index.parts = {parts[3]}};
	struct symbol symbol;
	const char *names[4];

	if (!symbol_table_adopt(&table))
		return;
	overloads_adopt(&overloads);
	for (size_t i = 0; i < PROBES; i++) {
		if (!symbol_table_at(&table, probe_address(parts[0], i), &symbol))
			continue;
		folded_functions(&table, i % 2, &symbol, names, ARRAY_SIZE(names), SIZE_MAX);
		overloads_find(&overloads, symbol.name);
	}
}

static void read_answers(const struct bytes *parts)
{
	AUTO(answers_deinit)
	struct answers answers = {.stored.parts = {parts[0], parts[1], parts[2]}};
	AUTO(buffer_deinit) struct buffer text = {0};
	struct source_frame frames[4];
	size_t count;

	for (size_t i = 0; i < PROBES; i++)
		if (answers_find(&answers, probe_address(parts[0], i), i % 2, frames,
				 ARRAY_SIZE(frames), &count))
			while (count--)
				buffer_printf(&text, "%s %s %s", frames[count].function ?: "",
					      frames[count].qualified ?: "",
					      frames[count].file ?: "");
	/* A fresh answer makes it merge the stored ones, though it has nowhere to save them. */
	if (!vec_push(&answers.fresh, (struct answer){7}))
		abort();
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	AUTO_FREE u8 *aligned = malloc(size + 1);
	struct bytes parts[INDEX_PARTS] = {0};

	if (!aligned)
		return 0;
	struct cursor input = cursor_over(memcpy(aligned, data, size), size);
	struct cursor head = cursor_split(&input, sizeof(u64));
	u8 kind = cursor_u8(&head);

	for (size_t i = 0; i < 4; i++) {
		struct cursor part = cursor_split(&input, cursor_u8(&head) * sizeof(u64));

		parts[i] = (struct bytes){part.at, cursor_left(&part)};
	}
	if (kind == 'k')
		read_kernel_symbols(parts);
	else if (kind == 's')
		read_symbols(parts);
	else if (kind == 'a')
		read_answers(parts);
	else
		index_parse(&(struct index){.layout = &(struct index_layout){"fuzzed", 1}},
			    (struct bytes){aligned, size});
	return 0;
}
