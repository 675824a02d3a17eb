/*
 * Reads the jump table of a switch. Compilers check the index, and then jump in one of two ways:
 *
 *	cmp $LAST, %eax			cmp $LAST, %eax
 *	ja default			ja default
 *	lea table(%rip), %rdx		jmp *table(, %rax, 8)
 *	movslq (%rdx, %rax, 4), %rax
 *	add %rdx, %rax
 *	jmp *%rax
 *
 * Other instructions may come between those, and the `lea` may have been moved out of a loop.
 */
#include "unwind/arch/x86_fields.h"

#define LOOK_BACK 1024
#define ENTRY_LIMIT 512
/* An entry that leads further than this is of a cold case, or else not of this table. */
#define CASE_DISTANCE (64 * KIB)

enum {
	ADD_TO = 0x01,
	ADD_FROM = 0x03,
	COMPARE_AL = 0x3c,
	COMPARE_EAX = 0x3d,
	MOVSLQ = 0x63,
	JUMP_IF_ABOVE = 0x77,
	MOVE_TO = 0x89,
	MOVE_FROM = 0x8b,
	LEA = 0x8d,
	LONG_JUMP_IF_ABOVE = 0x187,
};

/* What the code before a jump has shown so far. */
struct approach {
	u64 addresses[NO_REGISTER + 1]; /* the latest that `lea` has put in each register */
	u64 loaded_from;		/* the table of an offset, since the last branch */
	u64 table;    /* the same, once its address has been added to the offset */
	u32 compared; /* one more than the constant of the last comparison */
	u32 entries;  /* that the last branch lets through; 0 if unknown */
};

static bool compares_with_constant(const struct fields *fields, unsigned opcode)
{
	return opcode == COMPARE_AL || opcode == COMPARE_EAX ||
	       ((opcode == 0x80 || opcode == 0x81 || opcode == 0x83) && (fields->reg & 7) == 7);
}

static void pass(struct approach *approach, struct bytes code, const struct fields *fields,
		 u64 next)
{
	unsigned opcode = fields->map << 8 | fields->opcode;
	u64 *addresses = approach->addresses;
	struct instruction instruction = {0};

	if (fields->vector)
		return;
	if (opcode == LEA || opcode == MOVE_FROM || opcode == MOVE_TO) {
		addresses[opcode == MOVE_TO ? fields->rm : fields->reg] =
			opcode == LEA && fields->from_pc ? next + (u64)(i64)fields->displacement
							 : 0;
	} else if (opcode == MOVSLQ && fields->scale == sizeof(i32) && !fields->displacement) {
		approach->loaded_from = addresses[fields->table_base];
		addresses[fields->reg] = 0;
	} else if (opcode == ADD_TO || opcode == ADD_FROM) {
		if (addresses[fields->reg] == approach->loaded_from ||
		    addresses[fields->rm] == approach->loaded_from)
			approach->table = approach->loaded_from;
	} else if (compares_with_constant(fields, opcode)) {
		approach->compared = (u32)fields->immediate + 1;
	} else if (x86_decode(code, &instruction) && instruction.flow != FLOW_NEXT) {
		bool guards = opcode == JUMP_IF_ABOVE || opcode == LONG_JUMP_IF_ABOVE;

		approach->entries = guards ? approach->compared : 0;
		approach->table = approach->loaded_from = approach->compared = 0;
	}
}

static bool read_approach(const struct unwind_code *code, u64 jump, struct approach *approach)
{
	u64 at = jump - LOOK_BACK;

	*approach = (struct approach){0};
	while ((i64)(jump - at) > 0) {
		struct bytes bytes = code_at(code, at);
		struct fields fields;
		bool valid = x86_split(bytes, &fields);

		at += valid ? fields.length : 1;
		if (valid)
			pass(approach, bytes, &fields, at);
	}
	return at == jump;
}

static void add_case(struct cases *cases, u64 jump, u64 target)
{
	if (target - jump + CASE_DISTANCE > 2 * CASE_DISTANCE || cases->count == CASE_LIMIT)
		return;
	for (unsigned i = 0; i < cases->count; i++)
		if (cases->targets[i] == target)
			return;
	cases->targets[cases->count++] = target;
}

bool x86_find_cases(const struct unwind_code *code, u64 jump, struct cases *cases)
{
	struct approach approach;
	struct fields fields;

	if (!x86_split(code_at(code, jump), &fields))
		return false;

	bool absolute = fields.scale == sizeof(u64) && fields.table_base == NO_REGISTER;
	if ((!absolute && fields.rm == NO_REGISTER) || !read_approach(code, jump, &approach))
		return false;

	u64 table = absolute ? (u64)(i64)fields.displacement : approach.table;
	struct bytes entries = table ? code_at(code, table) : (struct bytes){0};
	size_t size = absolute ? sizeof(u64) : sizeof(i32);
	/* Where the index goes unchecked, only the first entry is sure to be this table's. */
	size_t count = approach.entries - 1 < ENTRY_LIMIT ? approach.entries : 1;

	cases->count = 0;
	for (size_t i = 0; i < MIN(count, entries.size / size); i++) {
		const u8 *entry = entries.data + i * size;

		add_case(cases, jump,
			 absolute ? load_u64(entry) : table + (u64)(i64)(i32)load_u32(entry));
	}
	return cases->count;
}
