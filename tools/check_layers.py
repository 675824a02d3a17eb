"""Checks that each folder of src/ includes only from the rows above it, and that the library never prints or exits."""
import re
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "src"

# docs/architecture.md says what each folder is for.
ROWS = [
    {"base"},
    {"trace"},
    {"perfdata"},
    {"kernel"},
    {"control"},
    {"object"},
    {"unwind"},
    {"model"},
    {"record", "count", "analyze"},
    {"output"},
    {"tui"},
    {"cli"},
]
ROW_OF = {folder: number for number, row in enumerate(ROWS) for folder in row}
MAY_TALK = {"cli", "tui"}
TALKING = re.compile(r"(?<![\w.>])(?:printf|puts|perror|exit)\(|\b(?:stdout|stderr)\b")


def problems(path: Path) -> Iterator[str]:
    folder = path.relative_to(SOURCE).parts[0]
    text = path.read_text()
    for other in re.findall(r'^#include "(\w+)/', text, re.M):
        if other in ROW_OF and other != folder and ROW_OF[other] >= ROW_OF[folder]:
            yield f"includes from {other}/, which is not above {folder}/"
    code = re.sub(r'/\*.*?\*/|"(?:\\.|[^"\\\n])*"', "", text, flags=re.S)
    if folder not in MAY_TALK and (found := TALKING.search(code)):
        yield f"uses {found[0].rstrip('(')}, which only cli/ and tui/ may"


def main() -> int:
    found = [f"{path.relative_to(SOURCE.parent)}: {problem}"
             for path in sorted(SOURCE.rglob("*.[ch]")) for problem in problems(path)]
    print(*found, sep="\n", end="\n" if found else "")
    return int(bool(found))


if __name__ == "__main__":
    sys.exit(main())
