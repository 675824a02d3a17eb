#include "object/kernel/iterator.h"

#include <linux/bpf.h>
#include <linux/btf.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "object/elf/expand.h"
#include "object/kernel/btf.h"

#define LARGEST_BTF (64 * MIB)
/* Of a BPF program. The longest name that a kernel may have just fits. */
#define STACK_SIZE 512
#define MOST_INSTRUCTIONS 128

/* The hook's id, and the offsets in `struct kallsym_iter`, which is the symbol that it is at. */
struct kernel_layout {
	u32 hook;
	u32 value, type, name, module_name;
};

static bool find_layout(struct bytes file, struct kernel_layout *layout)
{
	struct btf btf = btf_over(file);
	bool has_struct = false;

	for (struct btf_entry entry; !(has_struct && layout->hook) && btf_next(&btf, &entry);) {
		if (!layout->hook && entry.kind == BTF_KIND_FUNC &&
		    btf_is_named(&btf, entry.name, "bpf_iter_ksym"))
			layout->hook = entry.id;
		if (entry.kind == BTF_KIND_STRUCT && btf_is_named(&btf, entry.name, "kallsym_iter"))
			has_struct = btf_member_offset(&btf, &entry, "value", &layout->value) &&
				     btf_member_offset(&btf, &entry, "type", &layout->type) &&
				     btf_member_offset(&btf, &entry, "name", &layout->name) &&
				     btf_member_offset(&btf, &entry, "module_name",
						       &layout->module_name);
	}
	return has_struct && layout->hook;
}

/* The file can be mapped from Linux 6.16 on. */
static bool read_layout(struct kernel_layout *layout)
{
	AUTO_DESTROY(error) struct error *error = NULL;
	AUTO(buffer_deinit) struct buffer copy = {0};
	AUTO_CLOSE int fd = -1;
	struct stat status;

	if ((error = open_regular(BTF_PATH, &fd, &status)))
		return false;
	void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (data == MAP_FAILED)
		return buffer_room(&copy, (size_t)status.st_size) &&
		       !(error = read_to_end(fd, LARGEST_BTF, &copy)) &&
		       find_layout(buffer_bytes(&copy), layout);

	AUTO(unmap_bytes) struct bytes mapping = {data, (size_t)status.st_size};
	return find_layout(mapping, layout);
}

/* Calls take their arguments in the first five, and keep those from OUTPUT on. */
enum bpf_register {
	RESULT,
	R1,
	R2,
	R3,
	R4,
	OUTPUT = BPF_REG_6,
	SYMBOL,
	CONTINUED,
	FRAME = BPF_REG_10,
};

struct program {
	struct bpf_insn code[MOST_INSTRUCTIONS];
	u32 count;
};

static void emit(struct program *program, u8 opcode, u8 target, u8 source, int offset, i32 constant)
{
	program->code[program->count++] =
		(struct bpf_insn){opcode, target, source, (i16)offset, constant};
}

static void apply(struct program *program, u8 operation, u8 target, u8 source)
{
	emit(program, BPF_ALU64 | BPF_X | operation, target, source, 0, 0);
}

static void apply_constant(struct program *program, u8 operation, u8 target, i32 constant)
{
	emit(program, BPF_ALU64 | BPF_K | operation, target, 0, 0, constant);
}

static void load(struct program *program, u8 size, u8 target, u8 base, size_t offset)
{
	emit(program, BPF_LDX | BPF_MEM | size, target, base, (int)offset, 0);
}

/* The offset is from the bottom of the stack, where the program gathers what it writes. */
static void store(struct program *program, u8 size, size_t offset, u8 source)
{
	emit(program, BPF_STX | BPF_MEM | size, FRAME, source, (int)offset - STACK_SIZE, 0);
}

static void point(struct program *program, u8 target, u8 base, i32 offset)
{
	apply(program, BPF_MOV, target, base);
	apply_constant(program, BPF_ADD, target, offset);
}

/* Skips instructions if the register compares with zero like this. */
static void skip_if(struct program *program, u8 tested, u8 comparison, int count)
{
	emit(program, BPF_JMP | BPF_K | comparison, tested, 0, count, 0);
}

static void finish(struct program *program)
{
	apply_constant(program, BPF_MOV, RESULT, 0);
	emit(program, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

static void finish_unless(struct program *program, u8 tested, u8 comparison)
{
	skip_if(program, tested, comparison, 2);
	finish(program);
}

/* Writes R3 bytes from the bottom of the stack. */
static void write_out(struct program *program)
{
	apply(program, BPF_MOV, R1, OUTPUT);
	point(program, R2, FRAME, -STACK_SIZE);
	emit(program, BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_seq_write);
}

static void write_string(struct program *program, u32 offset)
{
	point(program, R1, FRAME, -STACK_SIZE);
	apply_constant(program, BPF_MOV, R2, STACK_SIZE);
	point(program, R3, SYMBOL, (i32)offset);
	emit(program, BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_probe_read_kernel_str);
	finish_unless(program, RESULT, BPF_JSGT);
	apply(program, BPF_MOV, R3, RESULT);
	write_out(program);
}

/*
 * Copies the start of the name by words, which is far quicker than the kernel's helper for strings.
 * R3 ends up as zero unless one of the bytes was.
 */
static void copy_short_name(struct program *program, u32 offset)
{
	const i32 ones = 0x01010101;

	emit(program, BPF_LD | BPF_IMM | BPF_DW, R4, 0, 0, ones);
	emit(program, 0, 0, 0, 0, ones);
	apply_constant(program, BPF_MOV, R3, 0);
	for (size_t at = 0; at < sizeof((struct iterated_symbol){0}.name); at += sizeof(u64)) {
		load(program, BPF_DW, R1, SYMBOL, offset + at);
		store(program, BPF_DW, offsetof(struct iterated_symbol, name) + at, R1);
		/* (word - ones) & ~word has the top bit of a byte set if the word has a zero. */
		apply(program, BPF_MOV, R2, R1);
		apply(program, BPF_SUB, R2, R4);
		apply_constant(program, BPF_XOR, R1, -1);
		apply(program, BPF_AND, R2, R1);
		apply(program, BPF_OR, R3, R2);
	}
	apply_constant(program, BPF_LSH, R4, 7);
	apply(program, BPF_AND, R3, R4);
}

/* It is given two pointers: to a pointer to the output, and to the symbol. */
static void assemble(struct program *program, const struct kernel_layout *layout)
{
	load(program, BPF_DW, OUTPUT, R1, 0);
	load(program, BPF_DW, OUTPUT, OUTPUT, 0);
	load(program, BPF_DW, SYMBOL, R1, sizeof(u64));
	finish_unless(program, SYMBOL, BPF_JNE);

	load(program, BPF_DW, R1, SYMBOL, layout->value);
	store(program, BPF_DW, offsetof(struct iterated_symbol, address), R1);
	load(program, BPF_B, R1, SYMBOL, layout->type);
	store(program, BPF_B, offsetof(struct iterated_symbol, type), R1);
	copy_short_name(program, layout->name);
	load(program, BPF_B, CONTINUED, SYMBOL, layout->module_name);
	skip_if(program, R3, BPF_JNE, 1);
	apply_constant(program, BPF_MOV, CONTINUED, 1);
	store(program, BPF_B, offsetof(struct iterated_symbol, continued), CONTINUED);
	apply_constant(program, BPF_MOV, R3, sizeof(struct iterated_symbol));
	write_out(program);

	finish_unless(program, CONTINUED, BPF_JNE);
	write_string(program, layout->name);
	write_string(program, layout->module_name);
	finish(program);
}

/* The kernel wants all bytes of the union that a command does not use to be zero. */
static int call_bpf(enum bpf_cmd command, union bpf_attr *request)
{
	int fd = (int)syscall(SYS_bpf, command, request, sizeof *request);

	memset(request, 0, sizeof *request);
	return fd;
}

int symbol_iterator_open(void)
{
	struct kernel_layout layout = {0};
	struct program program = {0};
	union bpf_attr request;

	/* A seccomp filter may answer bpf() by killing the process. */
	if (geteuid() != 0 || prctl(PR_GET_SECCOMP) != 0 || !read_layout(&layout))
		return -1;
	assemble(&program, &layout);
	memset(&request, 0, sizeof request);
	request.prog_type = BPF_PROG_TYPE_TRACING;
	request.expected_attach_type = BPF_TRACE_ITER;
	request.attach_btf_id = layout.hook;
	request.insns = (uintptr_t)program.code;
	request.insn_cnt = program.count;
	request.license = (uintptr_t) "Dual MIT/GPL";
	strcpy(request.prog_name, "perch_symbols");
	AUTO_CLOSE int loaded = call_bpf(BPF_PROG_LOAD, &request);
	if (loaded < 0)
		return -1;

	request.link_create.prog_fd = (u32)loaded;
	request.link_create.attach_type = BPF_TRACE_ITER;
	AUTO_CLOSE int link = call_bpf(BPF_LINK_CREATE, &request);
	if (link < 0)
		return -1;

	request.iter_create.link_fd = (u32)link;
	return call_bpf(BPF_ITER_CREATE, &request);
}

bool symbol_iterator_take(struct kallsyms *table, struct cursor *output)
{
	const struct iterated_symbol *symbol;

	for (struct cursor rest = *output;
	     (symbol = (const void *)cursor_take(&rest, sizeof *symbol)); *output = rest) {
		const char *name = symbol->continued ? cursor_string(&rest) : symbol->name;
		const char *module = symbol->continued ? cursor_string(&rest) : "";
		size_t length = strnlen(name, symbol->continued ? STACK_SIZE : sizeof symbol->name);
		struct kallsyms_line line = {
			symbol->address, symbol->type, {(const u8 *)name, length}};
		char bracketed[STACK_SIZE];

		if (rest.failed)
			break;
		if (module[0]) {
			snprintf(bracketed, sizeof bracketed, "[%s]", module);
			line.module = (struct bytes){(const u8 *)bracketed, strlen(bracketed)};
		}
		/* At the end the kernel gives its last symbol again, in another module. */
		if (!kallsyms_ends_with(table, &line) && !kallsyms_add(table, &line))
			return false;
	}
	return true;
}
