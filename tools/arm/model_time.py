"""Count a tracker's instructions on an emulated Pi, and model its time per frame on real ones.

    python -m tools.arm.model_time SEQUENCE...

Needs what wheel.sh needs, and: apt install qemu-user llvm-22
"""

import argparse
import bisect
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from collections import defaultdict
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgetrack.replay.datasets.discovery import find_sequences
from edgetrack.replay.sequence import AnnotatedSequence
from edgetrack.replay.tables import format_table
from tools.arm.cycle_model import BOARDS, Block, disassemble_blocks, simulate_cycles

TOOLS_DIRECTORY = Path(__file__).resolve().parent
SUITE = "bookworm"
MIN_HOT_FRACTION = 1e-4  # of all instructions, for a block to go through llvm-mca
FUNCTION_ROW_COUNT = 20


class Profile(NamedTuple):
    """Each block's execution count, in `init` and in each `update` of one sequence."""

    blocks: list[Block]
    counts: NDArray[np.float64]  # (calls, blocks)


def run_command(*command: str | Path, env: dict[str, str] | None = None) -> str:
    return subprocess.check_output(command, text=True, env=env)


def build_plugin(directory: Path) -> None:
    source, exports = directory / "plugin.c", directory / "exports"
    run_command(sys.executable, "-m", "cython", TOOLS_DIRECTORY / "block_counter.pyx", "-o", source)
    # With nothing else exported, the linker drops Cython's module code and its calls to Python.
    exports.write_text("{ global: qemu_plugin_*; local: *; };")
    run_command(
        *("gcc", "-O2", "-shared", "-fPIC", "-ffunction-sections", "-fdata-sections"),
        *(f"-Wl,--gc-sections,--version-script={exports}", f"-I{sysconfig.get_path('include')}"),
        *(source, "-o", directory / "plugin.so"),
    )


def install_peer_packages(root: Path, names: list[str]) -> Path:
    """Install into a separate directory, as they may need a newer NumPy than the system's."""
    target = root / "opt" / "-".join(names)
    if not target.exists():
        run_command(
            *(sys.executable, "-m", "pip", "--python", f"{root}/usr/bin/python", "install"),
            *("--quiet", "--no-compile", "--only-binary=:all:", f"--target={target}", *names),
        )
    return target


def profile_tracker(
    tracker: str,
    sequence: AnnotatedSequence,
    frame_count: int,
    root: Path,
    directory: Path,
    python_path: list[Path],
) -> Profile:
    np.save(directory / "frames.npy", list(islice(sequence.read_frames(), frame_count + 1)))
    np.save(directory / "box.npy", sequence.ground_truth[0])
    environment = {
        "PATH": os.environ["PATH"],
        "QEMU": "qemu-aarch64",  # the static build loads no plugins
        "QEMU_PLUGIN": str(directory / "plugin.so"),
        "BLOCK_COUNTS_PATH": str(directory / "counts"),
        "PYTHONPATH": os.pathsep.join(map(str, python_path)),
        "PYTHONPYCACHEPREFIX": str(root / "pycache"),
        "PYTHONHASHSEED": "0",
        "OPENBLAS_NUM_THREADS": "1",
    }
    run_command(
        root / "usr/bin/python",
        TOOLS_DIRECTORY / "run_tracker.py",
        tracker,
        directory,
        env=environment,
    )
    return read_profile(directory)


def read_profile(directory: Path) -> Profile:
    records = np.fromfile(directory / "counts", np.int64).reshape(-1, 3)
    calls = np.cumsum(records[:, 0] == 0) - 1  # -1 is the start-up
    is_counted = (calls >= 0) & (records[:, 0] != 0)
    keys, indices = np.unique(records[is_counted, :2], axis=0, return_inverse=True)
    counts = np.zeros((calls[-1], len(keys)))
    np.add.at(counts, (calls[is_counted], indices), records[is_counted, 2])
    mappings = [
        (int(start, 16), int(offset, 16), path)
        for start, offset, path in re.findall(
            r"^(\w+)-\w+ \S+ (\w+) \S+ \d+ *(.*)$", (directory / "maps").read_text(), re.MULTILINE
        )
    ]
    blocks = []
    for address, instruction_count in keys.tolist():
        start, offset, path = mappings[bisect.bisect(mappings, address, key=lambda m: m[0]) - 1]
        blocks.append(Block(path, address - start + offset, instruction_count))
    return Profile(blocks, counts)


def is_interpreter(block: Block) -> bool:
    """Its time goes to mispredicted branches and instruction fetch, which llvm-mca ignores."""
    return Path(block.path).name.startswith("python3")


@cache
def read_symbols(path: str) -> list[tuple[int, str]]:
    listing = run_command("aarch64-linux-gnu-nm", "--numeric-sort", "--quiet", path)
    return [
        (int(address, 16), name) for address, name in re.findall(r"^(\w+) [tT] (.*)", listing, re.M)
    ]


def get_function_name(block: Block) -> str:
    """The library, and the function if it is a Cython kernel."""
    library = re.split(r"[.-]", Path(block.path).name)[0]
    if "/edgetrack/" not in block.path.partition("-packages")[2]:
        return library
    symbols = read_symbols(block.path)
    name = symbols[bisect.bisect(symbols, block.offset, key=lambda symbol: symbol[0]) - 1][1]
    function = re.sub(rf"^__pyx_.*?\d{library}_\d*", "", name).partition(".")[0]
    return f"{library}.{function}"


def print_model(tracker: str, profiles: list[Profile]) -> None:
    totals: dict[Block, float] = defaultdict(float)
    for profile in profiles:
        for block, count in zip(profile.blocks, profile.counts[1:].sum(0), strict=True):
            totals[block] += count
    instructions = {block: count * block.instruction_count for block, count in totals.items()}
    total = sum(instructions.values())
    hot = [
        block
        for block, count in instructions.items()
        if count >= MIN_HOT_FRACTION * total and not is_interpreter(block)
    ]
    listings = disassemble_blocks(hot)
    simulated = [dict(zip(hot, simulate_cycles(listings, board), strict=True)) for board in BOARDS]
    # For one execution: instructions, then nanoseconds on each board.
    costs = {
        block: np.array(
            [block.instruction_count]
            + [
                cycles.get(block, board.default_cpi * block.instruction_count) / board.gigahertz
                for board, cycles in zip(BOARDS, simulated, strict=True)
            ]
        )
        for block in totals
    }
    calls = [profile.counts @ [costs[block] for block in profile.blocks] for profile in profiles]
    frames = np.vstack([sequence[1:] for sequence in calls])
    functions: dict[str, NDArray[np.float64]] = defaultdict(lambda: np.zeros(1 + len(BOARDS)))
    for block, count in totals.items():
        functions[f"  {get_function_name(block)}"] += count / len(frames) * costs[block]
    rows = [
        ("init", np.mean([sequence[0] for sequence in calls], 0)),
        ("median frame", np.median(frames, 0)),
        ("99th percentile", np.percentile(frames, 99, 0)),
        ("mean frame", frames.mean(0)),
        *sorted(functions.items(), key=lambda item: -item[1][2])[:FUNCTION_ROW_COUNT],
    ]
    hot_fraction = sum(instructions[block] for block in hot) / total
    print(f"\n{tracker}: {len(frames)} frames, {hot_fraction:.0%} of instructions in llvm-mca")
    header = ["", "M instructions", *(f"{board.name} ms" for board in BOARDS)]
    cells = [[name, *(f"{value / 1e6:.2f}" for value in values)] for name, values in rows]
    print(format_table([header, *cells], 1), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sequences", nargs="+", type=Path)
    parser.add_argument("--frames", type=int, default=100, help="of each sequence")
    parser.add_argument("--peer", help="MODULE:CLASS[:KEY=VALUE], imported from --peer-directory")
    parser.add_argument("--peer-directory", type=Path, default=Path())
    parser.add_argument("--peer-packages", nargs="+", default=[], help="to install for the peer")
    parser.add_argument("--peer-frames", type=int, default=5, help="of the first sequence")
    parser.add_argument("--no-build", action="store_true", help="keep the installed wheel")
    arguments = parser.parse_args()
    for flag, count in ("--frames", arguments.frames), ("--peer-frames", arguments.peer_frames):
        if count < 1:
            parser.error(f"{flag} must be at least 1, not {count}")
    sequences = find_sequences(arguments.sequences)
    root = Path(run_command(TOOLS_DIRECTORY / "root.sh", SUITE).strip())
    if not arguments.no_build:
        run_command(TOOLS_DIRECTORY / "install.sh", SUITE)
    with tempfile.TemporaryDirectory() as name:
        build_plugin(directory := Path(name))
        profiles = [
            profile_tracker("default", sequence, arguments.frames, root, directory, [])
            for sequence in sequences
        ]
        print_model("default", profiles)
        if peer := arguments.peer:
            paths = [arguments.peer_directory.resolve()]
            if arguments.peer_packages:
                paths.append(install_peer_packages(root, arguments.peer_packages))
            profile = profile_tracker(
                peer, sequences[0], arguments.peer_frames, root, directory, paths
            )
            print_model(peer, [profile])


if __name__ == "__main__":
    main()
