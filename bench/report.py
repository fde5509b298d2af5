"""The results of a comparison: their JSON form, their medians, and the tables that compare them with the targets."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

KIB, MIB = 1 << 10, 1 << 20
UNITS = {"GiB": 1 << 30, "MiB": MIB, "KiB": KIB, "B": 1}
LARGEST_TIMED = 64 * KIB  # Larger sizes are given as bandwidth.

# By ranks, size and rival: the most of the rival's time that braid may take, or the least of its bandwidth.
TARGETS = {
    (2, 64): {"sockets": 1.1, "aws": 1.0},
    (2, 64 * KIB): {"sockets": 1.1, "aws": 1.0},
    (2, 4 * MIB): {"sockets": 1.8, "tuned": 1.1, "aws": 2.0},
    (2, 128 * MIB): {"sockets": 2.5, "tuned": 1.5, "aws": 2.8},
    (4, 128 * MIB): {"sockets": 1.25},
}
RAIL_TARGETS = {"sockets": 2.0}  # On uneven rails, for every size that is given as bandwidth.
RIVALS = {"sockets": "default sockets", "tuned": "best sockets", "aws": "aws-ofi-nccl"}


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
        if self.rails:
            return RAIL_TARGETS if size > LARGEST_TIMED else {}
        return TARGETS.get((self.ranks, size), {})

    def quartiles(self, transport: str, operation: str, size: int) -> list[float]:
        """Of the rounds' times; empty if there are none."""
        times = [s.seconds for s in self.samples if (s.transport, s.operation, s.bytes) == (transport, operation, size)]
        return statistics.quantiles(times, method="inclusive") if len(times) > 1 else times * 3

    def best_time(self, family: str, operation: str, size: int) -> float | None:
        """Leaving the sockets alone counts as one of their tunings."""
        names = [name for name, its in self.families.items() if its == family]
        if names and family == "tuned":
            names.append("sockets")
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


def _median_cell(quartiles: list[float], size: int) -> str:
    if not quartiles:
        return "-"
    low, median, high = quartiles
    value = f"{median * 1e6:.1f}" if size <= LARGEST_TIMED else f"{size / median / 1e9:.2f}"
    return f"{value} ±{(high - low) / 2 / median:3.0%}"


def medians(results: Results) -> str:
    rows = [["median ± half the interquartile range", *results.families]]
    for operation, size in results.points():
        cells = [_median_cell(results.quartiles(name, operation, size), size) for name in results.families]
        rows.append([f"{operation} {size_name(size)}, {'µs' if size <= LARGEST_TIMED else 'GB/s'}", *cells])
    rounds = [len({(s.start, s.round) for s in results.samples if s.transport == name}) for name in results.families]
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
                rows.append([f"{operation} {size_name(size)}: {bound} {target:g}× {RIVALS[rival]}", *cells])
    return table([["target", *ours], *rows]) if ours and rows else ""
