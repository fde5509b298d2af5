"""The results of a comparison: their JSON form, their medians, and the tables that compare them with the targets."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

KIB, MIB = 1 << 10, 1 << 20
UNITS = {"GiB": 1 << 30, "MiB": MIB, "KiB": KIB, "B": 1}
LARGEST_TIMED = 64 * KIB  # Larger sizes are given as bandwidth.

# The most of the best rival's time that braid may take, at any size.
LEVEL = 1.03
# By ranks, least size and rival: the least of the rival's bandwidth that braid should have.
TARGETS = {(2, 16 * MIB): {"sockets": 4.0, "best": 1.5}, (8, 64 * MIB): {"sockets": 1.25}}
RAIL_TARGETS = {"sockets": 2.0}  # On uneven rails, for every size that is given as bandwidth.
RIVALS = {"sockets": "default sockets", "best": "the best rival"}


@dataclass(frozen=True)
class Sample:
    """The slowest rank's median in one round."""

    transport: str
    start: int
    round: int
    operation: str
    bytes: int
    seconds: float
    calls: int
    cpu_seconds: float  # For each call, of all threads but the one that waits for the GPU.


@dataclass
class Results:
    ranks: int
    cpus: int
    box_seconds: float
    families: dict[str, str]
    settings: dict[str, dict[str, str]]
    platform: dict[str, str | int] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)
    rails: list[float] = field(default_factory=list)  # In bit/s. With none, the ranks share a network namespace.
    rail_bytes: dict[str, list[int]] = field(default_factory=dict)  # What each transport put on each rail.

    def save(self, file: Path) -> None:
        file.write_text(json.dumps(asdict(self)) + "\n")

    @staticmethod
    def load(file: Path) -> "Results":
        fields = json.loads(file.read_text())
        return Results(**fields | {"samples": [Sample(**sample) for sample in fields["samples"]]})

    def points(self) -> list[tuple[str, int]]:
        return sorted({(sample.operation, sample.bytes) for sample in self.samples})

    def targets(self, size: int) -> dict[str, float]:
        found = {"best": LEVEL if size <= LARGEST_TIMED else 1 / LEVEL}
        if self.rails:
            return found | (RAIL_TARGETS if size > LARGEST_TIMED and len(self.rails) > 1 else {})
        for (ranks, least), targets in TARGETS.items():
            if ranks == self.ranks and size >= least:
                found |= targets
        return found

    def samples_of(self, transport: str, operation: str, size: int) -> list[Sample]:
        return [s for s in self.samples if (s.transport, s.operation, s.bytes) == (transport, operation, size)]

    def quartiles(self, transport: str, operation: str, size: int) -> list[float]:
        """Of the rounds' times; empty if there are none."""
        times = [sample.seconds for sample in self.samples_of(transport, operation, size)]
        return statistics.quantiles(times, method="inclusive") if len(times) > 1 else times * 3

    def best_time(self, family: str, operation: str, size: int) -> float | None:
        """The family "best" is all but braid."""
        names = [name for name, its in self.families.items() if its == family or (family == "best" and its != "braid")]
        return min((found[1] for name in names if (found := self.quartiles(name, operation, size))), default=None)


def size_name(size: int) -> str:
    return next(f"{size // scale} {unit}" for unit, scale in UNITS.items() if size % scale == 0)


def table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows)]
    lines = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in rows)
    return "\n".join("  ".join(line).rstrip() for line in lines)


def split(amounts: list[int]) -> str:
    """As percentages of their sum: 80:20."""
    return ":".join(f"{100 * amount / sum(amounts):.0f}" for amount in amounts) if any(amounts) else "-"


def _median_cell(quartiles: list[float], size: int, timed: bool) -> str:
    if not quartiles:
        return "-"
    low, median, high = quartiles
    value = f"{median * 1e6:.1f}" if timed else f"{size / median / 1e9:.2f}"
    return f"{value} ±{(high - low) / 2 / median:3.0%}"


def _cpu_cell(results: Results, transport: str, operation: str, size: int) -> str:
    used = [sample.cpu_seconds for sample in results.samples_of(transport, operation, size)]
    return f"{statistics.median(used) / size * 1e9:.2f}" if used else "-"


def medians(results: Results) -> str:
    rows = [["median ± half the interquartile range", *results.families]]
    for operation, size in results.points():
        # The experts' tokens fill only a part of the buffers.
        timed = size <= LARGEST_TIMED or operation.endswith("experts")
        cells = [_median_cell(results.quartiles(name, operation, size), size, timed) for name in results.families]
        rows.append([f"{operation} {size_name(size)}, {'µs' if timed else 'GB/s'}", *cells])
    rounds = [len({(s.start, s.round) for s in results.samples if s.transport == name}) for name in results.families]
    if results.samples:
        operation, size = max(results.points(), key=lambda point: point[1])
        cells = [_cpu_cell(results, name, operation, size) for name in results.families]
        rows.append([f"CPU s for each GB of {operation} {size_name(size)}", *cells])
    if results.rails:
        rows.append(["% of bytes on each rail", *(split(results.rail_bytes.get(n, [])) for n in results.families)])
    return table([*rows, ["rounds", *map(str, rounds)]])


def _ratio_cell(quartiles: list[float], rival_time: float, size: int, target: float) -> str:
    if not quartiles:
        return "-"
    timed = size <= LARGEST_TIMED
    ratio = quartiles[1] / rival_time if timed else rival_time / quartiles[1]
    met = ratio <= target if timed else ratio >= target
    return f"{ratio:.2f} {'ok  ' if met else 'MISS'}"


def ratios(results: Results) -> str:
    """Empty if no target applies."""
    ours = [name for name, family in results.families.items() if family == "braid"]
    rows = []
    for operation, size in results.points():
        for rival, target in results.targets(size).items():
            if rival_time := results.best_time(rival, operation, size):
                bound = "time ≤" if size <= LARGEST_TIMED else "bandwidth ≥"
                cells = [_ratio_cell(results.quartiles(n, operation, size), rival_time, size, target) for n in ours]
                rows.append([f"{operation} {size_name(size)}: {bound} {target:.3g}× {RIVALS[rival]}", *cells])
    return table([["target", *ours], *rows]) if ours and rows else ""
