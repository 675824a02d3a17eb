/* The fields of an x86-64 instruction. */
#pragma once

#include "unwind/arch/x86_decode.h"

/* The numbers that instructions use, which are not DWARF's. */
enum {
	RSP = 4,
	RBP = 5,
	NO_REGISTER = 16
};
enum {
	REX_B = 1,
	REX_X = 2,
	REX_R = 4,
	REX_W = 8
};

enum map {
	MAP_ONE_BYTE,
	MAP_0F,
	MAP_0F38,
	MAP_0F3A
};

struct fields {
	u8 length, map, opcode, rex;
	bool narrow_operand, narrow_address, vector;
	u8 reg;		 /* ModRM's register, or a part of the opcode */
	u8 rm;		 /* its other operand, if that is a register */
	u8 base;	 /* or else the register that it is `displacement` from, with no index */
	bool from_pc;	 /* or else */
	bool from_table; /* or else: it has a base and an index */
	u8 table_base, scale; /* with any index: its base, which may be none, and its factor */
	i32 displacement, immediate;
};

/* False for bytes that are no instruction. */
bool x86_split(struct bytes code, struct fields *fields);
