"""Lays out a small stack for each runtime, by the offsets in its versions.c."""
import collections
import re
import struct
from pathlib import Path

RUNTIME = Path(__file__).resolve().parents[2] / "src" / "runtime"
BASE = 0x10000
OWN_VARIABLES = BASE + 8
THREAD_POINTER = BASE + 0x400
PYTHON_3_11 = 2


class Image:
    def __init__(self, language: str, runtime: int, version: int) -> None:
        rows = re.split(r"\n\t\{", (RUNTIME / language / "versions.c").read_text())[1:]
        fields: dict[str, int] = {name: int(value) for name, value in re.findall(r"\.(\w+) = (\d+)", rows[version])}
        self.at = collections.defaultdict(int, fields)
        self.bytes = bytearray(bytes([runtime, version]).ljust(0x800, b"\0"))

    def put(self, address: int, value: int | bytes) -> None:
        data = value if isinstance(value, bytes) else struct.pack("<Q", value)
        self.bytes[address - BASE:address - BASE + len(data)] = data

    def new(self, first: int | bytes = 0, **fields: int | bytes) -> int:
        address = BASE + len(self.bytes)
        self.bytes += bytes(256)
        self.put(address, first)
        for name in sorted(fields, key=self.at.__getitem__):
            self.put(address + self.at[name], fields[name])
        return address


def words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *values)


def text(image: Image, value: bytes) -> int:
    return image.new(text_length=len(value), text_state=(1 | 8 | 16) << 2, text_ascii_size=value)


def python(version: int) -> Image:
    image = Image("python", 0, version)

    lines = image.new(bytes_size=4, bytes_data=bytes([0xd8, 1, 0xd8, 1]))
    code = image.new(object_type=image.new(type_name=image.new(b"code")), code_name=text(image, b"work"),
                     code_file=text(image, b"<string>"), code_lines=lines, code_first_line=struct.pack("<I", 3))
    frame = image.new(frame_owner=image.at["entry_owner"]) if image.at["entry_owner"] else 0
    for _ in range(2):
        frame = image.new(frame_previous=frame, frame_code=code)
    thread = image.new(thread_id=THREAD_POINTER,
                       thread_frame=image.new(call_frame=frame) if image.at["call_previous"] else frame)
    interpreter = image.new(interpreter_threads=thread)
    image.put(OWN_VARIABLES + image.at["runtime_interpreters"], interpreter)
    if version == PYTHON_3_11:
        image.bytes += bytes(1024)
        image.put(interpreter + image.at["interpreter_modules"], modules_with_a_task(image, code))
    return image


def modules_with_a_task(image: Image, code: int) -> int:
    """As Python 3.11 has them, with a coroutine that is suspended."""
    def type_called(name: bytes) -> int:
        return image.new(type_name=image.new(name))

    def holder(value: int, kind: int = 0) -> int:
        return image.new(words(1, kind, value))

    def dictionary(entries: dict[bytes, int]) -> int:
        pairs = b"".join(words(text(image, key), value) for key, value in entries.items())
        return image.new(dict_keys=image.new(keys_index_bytes=b"\3", keys_kind=b"\1", keys_count=len(entries),
                                             keys_indices=bytes(8) + pairs))

    coroutine = image.new(object_type=type_called(b"coroutine"), generator_state=b"\xff")
    image.put(coroutine + image.at["generator_frame"] + image.at["frame_code"], code)
    reference = holder(holder(coroutine, type_called(b"_asyncio.Task")))
    members = image.new(object_type=type_called(b"set"), set_mask=1, set_table=image.new(reference))
    weak_set = image.new(image.new(members)) + 32
    return dictionary({b"asyncio.tasks": holder(dictionary({b"_all_tasks": weak_set})), b"asyncio.unix_events": 8})


def ruby() -> Image:
    image = Image("ruby", 1, 3)
    label = image.new(5, string_length=4, string_embedded=b"work")
    instructions = image.new()
    body = image.new(body_size=struct.pack("<I", 80), body_instructions=instructions, body_path=label,
                     body_label=label, body_lines=image.new(7), body_line_count=2, body_line_index=image.new(1))
    size = image.at["frame_size"]
    stack = image.new()
    for frame in (stack, stack + size):
        image.put(frame + image.at["frame_counter"], instructions + 60 * 8)
        image.put(frame + image.at["frame_sequence"], image.new(7 << 12 | 0x1a, sequence_body=body))
        image.put(frame + image.at["frame_environment"], image.new(0x11110021))

    # The outer frame is a C method's, named from the table of all names. That has '+' in place 2 * 43.
    plus = image.new(5, string_length=1, string_embedded=b"+")
    block = image.new(7, array_pointer=image.new(plus) - 8 * 2 * ord("+"))
    image.put(OWN_VARIABLES, words(1000, 0, image.new(7, array_pointer=image.new(block))))
    entry = image.new(6 << 12 | 0x1a, method_definition=image.new(definition_id=ord("+")))
    image.put(stack + size + image.at["frame_environment"], image.new(words(entry, 0, 0x55550081)) + 16)
    thread = image.new()
    context = image.new(context_stack=stack, context_stack_words=3 * size // 8, context_frame=stack,
                        context_thread=thread, context_tag=image.new(tag_value=image.at["undefined"]))
    image.put(thread + image.at["thread_context"], context)
    image.put(THREAD_POINTER - 16, context)
    image.put(THREAD_POINTER + 16, context)
    return image


def php() -> Image:
    image = Image("php", 2, 2)
    name = image.new(string_length=4, string_text=b"work")
    instruction = image.new(instruction_line=5)
    function = image.new(2, function_name=name, function_class=image.new(class_name=name), function_file=name,
                         function_instructions=instruction, function_instruction_count=struct.pack("<I", 1))
    frame = 0
    for _ in range(2):
        frame = image.new(frame_instruction=instruction, frame_function=function, frame_previous=frame,
                          frame_info=image.at["top_flag"])
    image.put(OWN_VARIABLES + image.at["globals_frame"], frame)
    return image


SEEDS = {"python-3.9": python(0), "python-3.11": python(PYTHON_3_11), "python-3.12": python(3),
         "ruby": ruby(), "php": php()}
for seed, made in SEEDS.items():
    Path(seed).write_bytes(made.bytes)
