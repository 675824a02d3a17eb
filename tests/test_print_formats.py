"""The arguments of a tracepoint's print format have the values that a C compiler gives them."""
import random
from pathlib import Path

from forge_kernel import TYPES, Trace
from support import build, perch, run

FIELDS = {"wide": "Q", "count": "I", "error": "i", "port": "H", "kind": "B"}
SAMPLES = [(0, 0, 0, 0, 0), (100, 7, -22, 443, 3), (2**64 - 9, 2**32 - 1, -2**31, 65535, 255), (2**40, 2**31, 5, 1, 9)]
LITERALS = ["0", "1", "3", "017", "2U", "5L", "9ULL", "0x80000000", "2147483648", "0xffffffffff", "'a'", "sizeof(int)"]
PREFIXES = ["- ", "~", "!", "(int)", "(long)", "(unsigned)", "(unsigned long long)", "(short int)", "(uint8_t)",
            "(int8_t)", "(bool)"]
OPERATORS = "* + - & ^ | < <= > >= == != && ||".split()


def operand(chance, depth):
    kind = chance.randrange(9 if depth else 4)
    if kind < 4:
        return f"REC->{chance.choice(list(FIELDS))}" if kind else chance.choice(LITERALS)
    if kind == 4:
        return chance.choice(PREFIXES) + operand(chance, depth - 1)
    if kind == 5:
        return f"({operand(chance, depth - 1)} + 1 {chance.choice(['<<', '>>'])} 2 + {chance.randrange(29)})"
    if kind == 6:
        return f"__builtin_expect({expression(chance, depth - 1)}, 0)"
    return f"({expression(chance, depth - 1)})"


def expression(chance, depth):
    text = operand(chance, depth)
    for _ in range(chance.randrange(4)):
        if chance.random() < 0.25:
            text += f" {chance.choice('/%')} {chance.choice(['2', '3', '7U', '10L'])}"
        else:
            text += f" {chance.choice(OPERATORS)} {operand(chance, depth)}"
    if depth and chance.random() < 0.2:
        text += f" ? {expression(chance, depth - 1)} : {expression(chance, depth - 1)}"
    return text


def compiled(arguments):
    """What each argument prints, for one sample after another."""
    members = "".join(f"{TYPES[code]} {name};" for name, code in FIELDS.items())
    samples = ",".join("{" + ",".join(f"{value}ULL" for value in sample) + "}" for sample in SAMPLES)
    prints = "".join(f'printf("%lld\\n", {argument});\n' for argument in arguments)
    source = Path("oracle.c").absolute()
    source.write_text("#include <stdbool.h>\n#include <stdint.h>\n#include <stdio.h>\n"
                      f"struct sample {{{members}}} samples[] = {{{samples}}}, *REC;\n"
                      f"int main(void) {{ for (REC = samples; REC < samples + {len(SAMPLES)}; REC++) {{{prints}}} }}\n")
    return run(build(source, "-O0", "-fwrapv", "-w")).stdout.split()


def test_random_expressions():
    chance = random.Random(1)
    arguments = [f"(long long)({expression(chance, 2)})" for _ in range(1000)]
    trace = Trace("made_up", tracepoints={f"made_up:e{number}": (FIELDS, f'"%lld", {argument}')
                                          for number, argument in enumerate(arguments)})
    for turn, sample in enumerate(SAMPLES):
        for number in range(len(arguments)):
            trace.hit(f"e{number}", 1 + turn * len(arguments) + number, **dict(zip(FIELDS, sample)))
    printed = perch("script", "-i", trace.save(), "-G", "-F", "trace").split()
    expected = compiled(arguments)
    assert len(set(expected)) > 100
    assert list(zip(arguments * len(SAMPLES), printed)) == list(zip(arguments * len(SAMPLES), expected))


def test_the_tabs_and_newlines_of_a_format_are_spaces():
    trace = Trace("made_up", tracepoints={"made_up:e": (FIELDS, '"%d\tthen\n%d\\t%%\n", REC->port, REC->kind')})
    trace.hit("e", 1, **dict(zip(FIELDS, SAMPLES[1])))
    assert perch("script", "-i", trace.save(), "-G", "-F", "trace") == "443 then 3 %\n"
