#include "object/disassembler.h"

#include <capstone/capstone.h>
#include <elf.h>

#include "base/library.h"

#define TEXT(number) #number
#define SONAME(major) "libcapstone.so." TEXT(major)
/* clang-format off */
#define CAPSTONE_FUNCTIONS(X) \
	X(cs_open) X(cs_option) X(cs_malloc) X(cs_disasm_iter) X(cs_free) X(cs_close)
/* clang-format on */

DEFINE_LIBRARY(capstone, SONAME(CS_API_MAJOR), "libcapstone4", CAPSTONE_FUNCTIONS)

struct disassembler {
	struct capstone api;
	csh handle;
	cs_insn *decoded;
	bool arm;
};

struct error *disassembler_create(u16 machine, struct disassembler **result)
{
	AUTO_DESTROY(disassembler)
	struct disassembler *disassembler = calloc(1, sizeof *disassembler);

	TRY_ALLOC(disassembler);
	if (machine != EM_X86_64 && machine != EM_386 && machine != EM_AARCH64)
		return error_new("perch disassembles only x86 and AArch64 code");
	TRY(capstone_load(&disassembler->api));
	disassembler->arm = machine == EM_AARCH64;

	cs_mode mode = disassembler->arm   ? CS_MODE_ARM
		       : machine == EM_386 ? CS_MODE_32
					   : CS_MODE_64;
	if (disassembler->api.cs_open(disassembler->arm ? CS_ARCH_ARM64 : CS_ARCH_X86, mode,
				      &disassembler->handle) != CS_ERR_OK)
		return error_new("this build of capstone lacks the binary's architecture");
	if (!disassembler->arm)
		disassembler->api.cs_option(disassembler->handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
	TRY_ALLOC(disassembler->decoded = disassembler->api.cs_malloc(disassembler->handle));
	*result = TAKE(disassembler);
	return NULL;
}

void disassembler_destroy(struct disassembler *disassembler)
{
	if (disassembler->decoded)
		disassembler->api.cs_free(disassembler->decoded, 1);
	if (disassembler->handle)
		disassembler->api.cs_close(&disassembler->handle);
	free(disassembler);
}

static u64 x86_target(const cs_insn *decoded)
{
	/* The last word, since a prefix such as "bnd" or "notrack" may stand before it. */
	const char *space = strrchr(decoded->mnemonic, ' '),
		   *name = space ? space + 1 : decoded->mnemonic;

	return name[0] == 'j' || starts_with(name, "call") ? strtoull(decoded->op_str, NULL, 0) : 0;
}

static u64 arm_target(const cs_insn *decoded)
{
	const char *number = strrchr(decoded->op_str, '#');

	switch (decoded->id) {
	case ARM64_INS_B:
	case ARM64_INS_BL:
	case ARM64_INS_CBZ:
	case ARM64_INS_CBNZ:
	case ARM64_INS_TBZ:
	case ARM64_INS_TBNZ:
		return number ? strtoull(number + 1, NULL, 0) : 0;
	default:
		return 0;
	}
}

/*
 * The length of an x86 instruction with a VEX or EVEX prefix, or 0. capstone knows only some of
 * AVX-512, which libc is full of, and a wrong length would garble all that follows.
 */
static u32 vector_length(struct bytes code)
{
	u8 bytes[16] = {0};

	memcpy(bytes, code.data, MIN(code.size, sizeof bytes));
	u32 prefix = bytes[0] == 0xc5 ? 2 : bytes[0] == 0xc4 ? 3 : bytes[0] == 0x62 ? 4 : 0;
	if (!prefix)
		return 0;
	unsigned map = prefix == 2 ? 1 : bytes[1] & 7, opcode = bytes[prefix];
	unsigned mode = bytes[prefix + 1] >> 6, base = bytes[prefix + 1] & 7;
	bool indexed = mode != 3 && base == 4;
	bool absolute = mode == 0 && (indexed ? bytes[prefix + 2] & 7 : base) == 5;
	bool immediate = map == 3 || (map == 1 && ((opcode & 0xfc) == 0x70 || opcode == 0xc2 ||
						   (opcode >= 0xc4 && opcode <= 0xc6)));

	return prefix + 2 + indexed + (mode == 1 ? 1 : mode == 2 || absolute ? 4 : 0) + immediate;
}

struct instruction disassemble(struct disassembler *disassembler, struct bytes code, u64 address)
{
	struct bytes rest = code;
	u64 next = address;

	if (!disassembler->api.cs_disasm_iter(disassembler->handle, &rest.data, &rest.size, &next,
					      disassembler->decoded)) {
		u32 size = disassembler->arm ? 4 : MAX(vector_length(code), 1);
		return (struct instruction){address, (u32)MIN(size, code.size), "(bad)", ""};
	}
	return (struct instruction){address, disassembler->decoded->size,
				    disassembler->decoded->mnemonic, disassembler->decoded->op_str,
				    disassembler->arm ? arm_target(disassembler->decoded)
						      : x86_target(disassembler->decoded)};
}
