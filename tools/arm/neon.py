"""Show from an aarch64 wheel's disassembly that each `vectorized` kernel has an innermost loop
that computes with NEON, and that nothing needs more than ARMv8.0, which is what a Pi 4 has.

    python3 tools/arm/neon.py dist/edgetrack-*-linux_aarch64.whl
"""

import re
import subprocess
import sys
import tempfile
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

PACKAGE_DIRECTORY = Path(__file__).parents[2] / "edgetrack"
KERNEL_PATTERN = re.compile(r"^cdef vectorized (\w+)", re.MULTILINE)
JUMP_PATTERN = re.compile(r"(?:b|b\.\w+|[ct]bn?z)\s.*?(\w+) <")
# The compiler also uses the excluded instructions in scalar code, to copy and clear.
NEON_ARITHMETIC = re.compile(
    r"(?!mov|mvni|fmov|dup|ins|ld\d|st\d|ext|bsl|bit|bif)(\w+)\s.*\bv\d+\.\d+[bhsd]\b"
)


def disassemble_functions(library: Path) -> Iterator[tuple[str, dict[int, str]]]:
    """Each function's name, and its instructions by address."""
    command = ["aarch64-linux-gnu-objdump", "-d", "--no-show-raw-insn", str(library)]
    listing = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    for name, body in re.findall(r"^\w+ <(.+)>:\n((?: +\w+:\t.*\n)+)", listing, re.MULTILINE):
        yield name, {int(address, 16): text for address, text in re.findall(r"(\w+):\t(.*)", body)}


def find_innermost_loops(code: dict[int, str]) -> Iterator[list[str]]:
    """The instructions of each jump backwards that spans no other."""
    previous_end = min(code, default=0) - 1
    for end, text in code.items():
        if (jump := JUMP_PATTERN.match(text)) and (start := int(jump[1], 16)) <= end:
            if start > previous_end:
                yield [code[address] for address in range(start, end, 4)]
            previous_end = end


def find_unsupported_instructions(instructions: Iterable[str]) -> list[str]:
    """The assembler's errors for plain ARMv8.0. Jumps are skipped: all of them are ARMv8.0."""
    source = "".join(f"{line}\n" for line in sorted(set(instructions)) if "<" not in line)
    with tempfile.TemporaryDirectory() as directory:
        command = ["aarch64-linux-gnu-as", "-march=armv8-a"]
        process = subprocess.run(
            command, cwd=directory, input=source, capture_output=True, text=True
        )
    return re.findall(r"Error: (.*)", process.stderr)


def check_module(module: str, library: Path, kernels: list[str]) -> Iterator[str]:
    code = dict(disassemble_functions(library))
    # libgcc's atomics test the CPU's features before they use a newer instruction.
    module_code = (code[name].values() for name in code if not name.startswith("__aarch64_"))
    for error in find_unsupported_instructions(line for lines in module_code for line in lines):
        yield f"{module}: {error}"
    for kernel in kernels:
        symbol = re.compile(rf"__pyx_f_\w+?\d{module.split('.')[1]}_{kernel}(\.|$)")
        loops = [
            [match[1] for match in map(NEON_ARITHMETIC.match, loop) if match]
            for name in filter(symbol.search, code)
            for loop in find_innermost_loops(code[name])
        ]
        neon = Counter(mnemonic for loop in loops for mnemonic in loop)
        most_common = " ".join(mnemonic for mnemonic, _ in neon.most_common(5))
        name = f"{module}.{kernel}"
        print(f"{name:32}{sum(map(bool, loops)):10}{neon.total():14}  {most_common}")
        if not neon:
            yield f"{name} has no loop that computes with NEON"


def get_module_name(path: Path) -> str:
    return f"{path.parent.name}.{path.name.partition('.')[0]}"


def main(wheel: str) -> None:
    post_v8_instructions = [
        "sdot v0.4s, v1.16b, v2.16b",
        "fadd v0.8h, v1.8h, v2.8h",
        "ldadd w0, w1, [x2]",
    ]
    assert len(find_unsupported_instructions(post_v8_instructions)) == len(post_v8_instructions), (
        f"the assembler must reject each of {post_v8_instructions} for ARMv8.0"
    )
    print(f"{'kernel':32}NEON loops  instructions  most common")
    errors: list[str] = []
    with tempfile.TemporaryDirectory() as directory, zipfile.ZipFile(wheel) as archive:
        archive.extractall(directory)
        libraries = {get_module_name(path): path for path in Path(directory).rglob("*.so")}
        kernels = {
            get_module_name(path): KERNEL_PATTERN.findall(path.read_text())
            for path in PACKAGE_DIRECTORY.rglob("*.pyx")
        }
        for module in sorted(libraries.keys() | kernels.keys()):
            errors += check_module(module, libraries[module], kernels.get(module, []))
    if errors:
        sys.exit("\n".join(errors))
    print("Each uses NEON, and no instruction is beyond ARMv8.0.")


if __name__ == "__main__":
    main(*sys.argv[1:])
