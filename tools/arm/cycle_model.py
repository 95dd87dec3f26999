"""Cycles for a basic block of aarch64 code on each Raspberry Pi."""

import re
import subprocess
from pathlib import Path
from typing import NamedTuple

LLVM_SUFFIX = "-22"
ITERATION_COUNT = 30
CALL_PATTERN = re.compile(r"\s*(bl|blr|ret)\b")  # llvm-mca charges a call 100 cycles for its callee


class Board(NamedTuple):
    name: str
    llvm_cpu: str
    gigahertz: float
    default_cpi: float  # assumed cycles per instruction outside the hot blocks


# LLVM gives both cortex-a72 and cortex-a76 the Cortex-A57's scheduling model. That suits the A72,
# its successor, but has half of the A76's vector throughput. The Neoverse N1 is the server A76.
BOARDS = (
    Board("Pi 3B", "cortex-a53", 1.2, 2.0),
    Board("Pi 4", "cortex-a72", 1.8, 1.5),
    Board("Pi 5", "neoverse-n1", 2.4, 0.8),
)


class Block(NamedTuple):
    path: str
    offset: int
    instruction_count: int

    def read_code(self) -> bytes:
        with Path(self.path).open("rb") as file:
            file.seek(self.offset)
            return file.read(4 * self.instruction_count)


def run_llvm(program: str, source: str, *options: str) -> str:
    command = [program + LLVM_SUFFIX, *options]
    return subprocess.run(
        command, input=source, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def disassemble_blocks(blocks: list[Block]) -> list[list[str]]:
    code = " ".join(hex(byte) for block in blocks for byte in block.read_code())
    listing = run_llvm("llvm-mc", code, "--disassemble", "--triple=aarch64")
    lines = [line for line in listing.splitlines() if re.match(r"\t\w", line)]
    if len(lines) != (expected_count := sum(block.instruction_count for block in blocks)):
        raise ValueError(
            f"only {len(lines)} of the {expected_count} instructions in blocks are ARMv8.0"
        )
    remaining = iter(lines)
    return [[next(remaining) for _ in range(block.instruction_count)] for block in blocks]


def simulate_cycles(listings: list[list[str]], board: Board) -> list[float]:
    """Cycles for each block when it repeats. A second, longer run cancels the pipeline's fill."""
    regions = (
        "\n".join("nop" if CALL_PATTERN.match(line) else line for line in lines)
        for lines in listings
    )
    source = "".join(f"# LLVM-MCA-BEGIN\n{region}\n# LLVM-MCA-END\n" for region in regions)
    totals = []
    for count in ITERATION_COUNT, 2 * ITERATION_COUNT:
        report = run_llvm(
            "llvm-mca",
            source,
            *("--mtriple=aarch64", f"--mcpu={board.llvm_cpu}", f"--iterations={count}"),
            *("--instruction-info=false", "--resource-pressure=false"),
        )
        totals.append(map(int, re.findall(r"Total Cycles: +(\d+)", report)))
    return [(long - short) / ITERATION_COUNT for short, long in zip(*totals, strict=True)]
