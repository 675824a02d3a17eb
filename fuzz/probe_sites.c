/*
 * Finds where probes can go in a hostile ELF file: its static probes' operands, and its returns.
 * Any text after its last NUL is the definition of a probe, to translate into the kernel's words.
 */
#include "harness.h"
#include "probe/lasting/translate.h"
#include "probe/operands.h"
#include "probe/returns.h"

#define MOST_SITES 16

static struct error *translate_operands(const struct elf_file *file)
{
	AUTO(probe_sites_deinit) struct probe_sites sites = {0};
	AUTO(buffer_deinit) struct buffer text = {0};

	TRY(probe_sites_of_static_probes(file, "*", &sites));
	for (size_t i = 0; i < MIN(sites.found.count, MOST_SITES); i++) {
		probe_static_arguments(&text, &sites.found.items[i], 1, 0);
		probe_static_arguments(&text, sites.found.items, MIN(sites.found.count, MOST_SITES),
				       i);
	}
	/* The kernel would take what follows for another probe's definition. */
	if (strchr(buffer_text(&text), '\n'))
		abort();
	return buffer_check(&text);
}

static struct error *find_returns(const struct elf_file *file)
{
	AUTO(probe_sites_deinit) struct probe_sites sites = {0};

	TRY(probe_sites_of_functions(file, NULL, "*", &sites));
	for (size_t i = 0; i < MIN(sites.found.count, MOST_SITES); i++) {
		AUTO_VEC probe_site_list entries = {0};
		bool found;

		TRY_ALLOC(vec_push(&entries, sites.found.items[i]));
		error_destroy(probe_returns_find(file, &sites, &entries, &found));
	}
	return NULL;
}

static struct error *translate(struct bytes program, const char *text)
{
	AUTO(probe_definition_deinit) struct probe_definition definition = {0};
	AUTO(scratch_folder_remove) struct scratch_folder folder = scratch_folder_create();
	AUTO_DESTROY(probe_target) struct probe_target *target = NULL;
	AUTO(probe_lines_deinit) struct probe_lines lines = {0}, existing = {0};
	char path[64];

	TRY(probe_definition_parse(text, &definition));
	scratch_folder_add(&folder, "program", program.data, program.size);
	snprintf(path, sizeof path, "%s/program", folder.path);
	TRY(probe_target_open(&(struct target_options){path, .symfs = folder.path}, &target));
	TRY(probe_translate(target, &definition, (struct event_naming){&existing}, &lines));
	vec_for_each (line, &lines.list)
		if (strchr(line->arguments, '\n') || strchr(line->event, '\n'))
			abort();
	return NULL;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	AUTO_DESTROY(elf_file) struct elf_file *file = NULL;
	AUTO_DESTROY(error)
	struct error *error = elf_file_over((struct bytes){data, size}, "fuzzed", NULL, &file);

	if (error)
		return 0;
	error_destroy(translate_operands(file));
	error_destroy(find_returns(file));

	const u8 *end = memrchr(data, 0, size);
	AUTO_FREE char *text =
		end ? strndup((const char *)end + 1, (size_t)(data + size - end - 1)) : NULL;
	if (text && *text)
		error_destroy(translate((struct bytes){data, size}, text));
	return 0;
}
