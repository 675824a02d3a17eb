/* Splits an x86-64 instruction into its fields, and says what it does to the frame. */
#include "base/cursor.h"
#include "unwind/arch/x86_fields.h"

#define LENGTH_LIMIT 15

/*
 * What follows each opcode, 16 to a line:
 *
 *	.  nothing	b  a byte	w  two bytes	z  four, or two after an operand size prefix
 *	m  ModRM	B  and a byte	Z  and a z	t  and what a test has there
 *	v  an operand	a  an address	e  three bytes	x  invalid
 *	p  it is a prefix		^  it leads to another map
 */
static const char one_byte_map[] = "mmmmbzxxmmmmbzx^"
				   "mmmmbzxxmmmmbzxx"
				   "mmmmbzpxmmmmbzpx"
				   "mmmmbzpxmmmmbzpx"
				   "pppppppppppppppp"
				   "................"
				   "xx^mppppzZbB...."
				   "bbbbbbbbbbbbbbbb"
				   "BZxBmmmmmmmmmmmm"
				   "..........x....."
				   "aaaa....bz......"
				   "bbbbbbbbvvvvvvvv"
				   "BBw.^^BZe.w..bx."
				   "mmmmxxx.mmmmmmmm"
				   "bbbbbbbbzzxb...."
				   "p.pp..tt......mm";

static const char two_byte_map[] = "mmmmx.....x.xm.B"
				   "mmmmmmmmmmmmmmmm"
				   "mmmmxxxxmmmmmmmm"
				   "......x.^x^xxxxx"
				   "mmmmmmmmmmmmmmmm"
				   "mmmmmmmmmmmmmmmm"
				   "mmmmmmmmmmmmmmmm"
				   "BBBBmmm.mmxxmmmm"
				   "zzzzzzzzzzzzzzzz"
				   "mmmmmmmmmmmmmmmm"
				   "...mBmmm...mBmmm"
				   "mmmmmmmmmmBmmmmm"
				   "mmBmBBBm........"
				   "mmmmmmmmmmmmmmmm"
				   "mmmmmmmmmmmmmmmm"
				   "mmmmmmmmmmmmmmmm";

static void read_opcode(struct cursor *cursor, struct fields *fields)
{
	u8 byte;

	while (one_byte_map[byte = cursor_u8(cursor)] == 'p') {
		fields->rex = (byte & 0xf0) == 0x40 ? byte : 0;
		fields->narrow_operand |= byte == 0x66;
		fields->narrow_address |= byte == 0x67;
	}
	fields->vector = byte == 0xc4 || byte == 0xc5 || byte == 0x62;
	if (fields->vector) {
		u8 first = cursor_u8(cursor);
		fields->map = byte == 0xc5 ? MAP_0F : first & 7;
		cursor_take(cursor, byte == 0xc5 ? 0 : byte == 0xc4 ? 1 : 2);
		byte = cursor_u8(cursor);
	} else if (byte == 0x0f) {
		byte = cursor_u8(cursor);
		fields->map = byte == 0x38 ? MAP_0F38 : byte == 0x3a ? MAP_0F3A : MAP_0F;
		if (fields->map != MAP_0F)
			byte = cursor_u8(cursor);
	}
	fields->opcode = byte;
}

static char shape_of(const struct fields *fields)
{
	switch (fields->map) {
	case MAP_ONE_BYTE:
		return fields->vector ? 'x' : one_byte_map[fields->opcode];
	case MAP_0F:
		return two_byte_map[fields->opcode];
	case MAP_0F3A:
		return 'B';
	default:
		return 'm';
	}
}

static i32 read_signed(struct cursor *cursor, unsigned size)
{
	const u8 *from = cursor_take(cursor, size);

	if (!from || size == 0)
		return 0;
	return size == 1 ? (i8)*from : size < 4 ? (i16)load_u16(from) : (i32)load_u32(from);
}

static u8 extended(const struct fields *fields, u8 number, u8 rex_bit)
{
	return (number & 7) | (fields->rex & rex_bit ? 8 : 0);
}

static void read_modrm(struct cursor *cursor, struct fields *fields)
{
	u8 modrm = cursor_u8(cursor), mode = modrm >> 6, base = modrm & 7;
	bool has_sib = base == RSP, indexed = false;

	fields->reg = extended(fields, modrm >> 3, REX_R);
	if (mode == 3) {
		fields->rm = extended(fields, base, REX_B);
		return;
	}
	if (has_sib) {
		u8 sib = cursor_u8(cursor);
		indexed = extended(fields, sib >> 3, REX_X) != RSP;
		fields->scale = indexed ? 1 << (sib >> 6) : 0;
		base = sib & 7;
	}
	bool has_base = mode != 0 || base != RBP;
	if (has_base && !indexed)
		fields->base = extended(fields, base, REX_B);
	fields->table_base = has_base ? extended(fields, base, REX_B) : NO_REGISTER;
	fields->from_table = has_base && indexed;
	fields->from_pc = !has_base && !has_sib;
	fields->displacement = read_signed(cursor, mode == 1 ? 1 : mode == 2 || !has_base ? 4 : 0);
}

static unsigned immediate_size(const struct fields *fields, char shape)
{
	unsigned operand = fields->narrow_operand && !(fields->rex & REX_W) ? 2 : 4;

	switch (shape) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
		return 2;
	case 'e':
		return 3;
	case 'z':
	case 'Z':
		return operand;
	case 'v':
		return fields->rex & REX_W ? 8 : operand;
	case 'a':
		return fields->narrow_address ? 4 : 8;
	case 't':
		return (fields->reg & 7) >= 2 ? 0 : fields->opcode & 1 ? operand : 1;
	default:
		return 0;
	}
}

static enum tracked tracked(u8 number)
{
	return number == RSP ? TRACKED_SP : number == RBP ? TRACKED_FP : TRACKED_NONE;
}

static u8 dwarf_number(u8 number)
{
	static const u8 first_eight[] = {0, 2, 1, 3, 7, 6, 4, 5};

	return number < ARRAY_SIZE(first_eight) ? first_eight[number] : number;
}

static enum tracked overwrite(struct instruction *instruction, u8 number)
{
	instruction->written |= 1U << dwarf_number(number);
	return tracked(number);
}

static void set(struct instruction *instruction, u8 number, u8 from, i32 offset)
{
	if (number == RSP && from != NO_REGISTER && tracked(from) == TRACKED_NONE)
		instruction->sp_source = dwarf_number(from) + 1;
	instruction_add(instruction, EFFECT_SET, overwrite(instruction, number), tracked(from),
			offset);
}

static void push(struct instruction *instruction, u8 number)
{
	if (number == RBP)
		instruction_add(instruction, EFFECT_STORE, TRACKED_FP, TRACKED_SP, -8);
	set(instruction, RSP, RSP, -8);
}

static void pop(struct instruction *instruction, enum tracked subject, i32 size)
{
	set(instruction, RSP, RSP, size);
	instruction_add(instruction, EFFECT_LOAD, subject, TRACKED_SP, 0);
}

static void leave_function(struct instruction *instruction, u16 arguments)
{
	instruction->flow = FLOW_RETURN;
	pop(instruction, TRACKED_LINK, 8 + arguments);
}

static void go_to(struct instruction *instruction, enum flow flow, i32 distance)
{
	instruction->flow = flow;
	instruction->target = (i64)instruction->length + distance;
}

static void describe_group_ff(const struct fields *fields, struct instruction *instruction)
{
	enum {
		CALL = 2,
		JUMP = 4,
		PUSH = 6
	};
	u8 operation = fields->reg & 7;

	if (operation == CALL) {
		instruction->flow = FLOW_CALL;
	} else if (operation == JUMP && fields->from_pc) {
		leave_function(instruction, 0);
		instruction->is_tail_call = true;
	} else if (operation == JUMP) {
		instruction->flow = FLOW_COMPUTED_JUMP;
		instruction->is_dispatch = fields->from_table;
	} else if (operation == PUSH) {
		push(instruction, fields->rm);
	}
}

/* Instructions on 64-bit operands that may write the stack pointer, or save the frame pointer. */
static void describe_data(const struct fields *fields, struct instruction *instruction)
{
	enum {
		ADD = 0,
		SUBTRACT = 5,
		COMPARE = 7,
		MOVE_TO = 0x89,
		MOVE_FROM = 0x8b,
		LEA = 0x8d
	};
	u8 opcode = fields->opcode, reg = fields->reg, rm = fields->rm;

	if (opcode == 0x81 || opcode == 0x83) {
		u8 operation = reg & 7;
		if (operation == ADD || operation == SUBTRACT)
			set(instruction, rm, rm,
			    operation == ADD ? fields->immediate
					     : (i32)(0U - (u32)fields->immediate));
		else if (operation != COMPARE)
			set(instruction, rm, NO_REGISTER, 0);
	} else if (opcode < 0x38 && opcode % 2 == 1 && opcode % 8 < 4) { /* add, or, and, sub... */
		set(instruction, opcode & 2 ? reg : rm, NO_REGISTER, 0);
	} else if (opcode == 0x87) { /* xchg */
		set(instruction, reg, NO_REGISTER, 0);
		set(instruction, rm, NO_REGISTER, 0);
	} else if (opcode == LEA) {
		set(instruction, reg, fields->base, fields->displacement);
		if (fields->from_pc)
			go_to(instruction, FLOW_NEXT, fields->displacement);
	} else if (opcode == MOVE_TO || opcode == MOVE_FROM) {
		if (rm != NO_REGISTER)
			set(instruction, opcode == MOVE_TO ? rm : reg, opcode == MOVE_TO ? reg : rm,
			    0);
		else if (opcode == MOVE_FROM || reg == RBP)
			instruction_add(instruction, opcode == MOVE_TO ? EFFECT_STORE : EFFECT_LOAD,
					opcode == MOVE_TO ? TRACKED_FP
							  : overwrite(instruction, reg),
					tracked(fields->base), fields->displacement);
	}
}

static void describe(const struct fields *fields, struct instruction *instruction)
{
	switch (fields->map << 8 | fields->opcode) {
	case 0x50 ... 0x57:
		push(instruction, extended(fields, fields->opcode, REX_B));
		break;
	case 0x68:
	case 0x6a:
	case 0x9c:
		push(instruction, NO_REGISTER);
		break;
	case 0x58 ... 0x5f:
		pop(instruction, overwrite(instruction, extended(fields, fields->opcode, REX_B)),
		    8);
		break;
	case 0x8f:
	case 0x9d:
		pop(instruction, overwrite(instruction, fields->rm), 8);
		break;
	case 0xc9: /* leave */
		set(instruction, RSP, RBP, 8);
		instruction_add(instruction, EFFECT_LOAD, TRACKED_FP, TRACKED_FP, 0);
		break;
	case 0xc2:
	case 0xc3:
		leave_function(instruction, (u16)fields->immediate);
		break;
	case 0xe8:
		go_to(instruction, FLOW_CALL, fields->immediate);
		break;
	case 0xe9:
	case 0xeb:
		go_to(instruction, FLOW_JUMP, fields->immediate);
		break;
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
	case 0x180 ... 0x18f:
		go_to(instruction, FLOW_BRANCH, fields->immediate);
		break;
	case 0xc8:	    /* enter */
	case 0xca ... 0xcf: /* far returns and traps */
	case 0xf4:	    /* hlt */
	case 0x10b:	    /* ud2 */
		instruction->flow = FLOW_TRAP;
		break;
	case 0x90: /* nop, or else an xchg with r8 */
	case 0x11f:
		instruction->is_padding = !(fields->rex & REX_B);
		break;
	case 0xff:
		describe_group_ff(fields, instruction);
		break;
	default:
		if (fields->map == MAP_ONE_BYTE && fields->rex & REX_W)
			describe_data(fields, instruction);
	}
}

bool x86_split(struct bytes code, struct fields *fields)
{
	struct cursor cursor = cursor_over(code.data, MIN(code.size, LENGTH_LIMIT));

	*fields = (struct fields){.reg = NO_REGISTER, .rm = NO_REGISTER, .base = NO_REGISTER};
	read_opcode(&cursor, fields);
	char shape = shape_of(fields);
	if (shape == 'm' || shape == 'B' || shape == 'Z' || shape == 't')
		read_modrm(&cursor, fields);
	fields->immediate = read_signed(&cursor, immediate_size(fields, shape));
	fields->length = (u8)cursor_offset(&cursor);
	return !cursor.failed && shape != 'x';
}

bool x86_decode(struct bytes code, struct instruction *instruction)
{
	struct fields fields;

	if (!x86_split(code, &fields))
		return false;
	instruction->length = fields.length;
	if (!fields.vector)
		describe(&fields, instruction);
	return true;
}
