"""Every case of tests/gpu/run. The slow ones come first, so that the quick ones fill the gaps beside them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import checks
import fabrics
import failover
import memory
import networks
import tuning
import watching

WRITE = {"BRAID_MOVER": "write"}
TAGGED = {"BRAID_MOVER": "tagged"}
GIN = {"BRAID_GIN": "1", "NCCL_GIN_TYPE": "2"}
NO_EAGER = {"BRAID_EAGER_SIZE": "0"}  # By default LL's messages are small enough to travel as notes.

# LL moves half as much in far smaller messages, so it would take most of the run to reach the largest size.
LL_SIZES = "--largest 33554436"
MEDIUM_SIZES = "--largest 67108868"
SMALL_SIZES = "--largest 16777228"  # For NICs that are made of software.
DIRECT_SIZES = "--largest 4194308"
TREE_OPERATIONS = "--operations all-reduce"  # NCCL has no other tree.
DEVICE_OPERATIONS = "--operations device-all-to-all device-uneven-all-to-all"
BY_GIN = "-R 2 -D 3"  # For nccl-tests: symmetric windows, and the kernel that uses only GIN.
NCCL_TESTS = ["all_reduce", "all_gather", "reduce_scatter", "broadcast", "reduce", "sendrecv", "alltoall"]


@dataclass(frozen=True)
class Case:
    check: Callable[[checks.Setting], None]
    seconds: float = 60


def scenario(arguments: str, environment: dict[str, str] | None = None, seconds: float = 60) -> Case:
    return Case(partial(checks.scenario, arguments=arguments, environment=environment or {}), seconds)


def forced(algorithm: str, protocol: str, arguments: str, environment: dict[str, str] | None = None) -> Case:
    return Case(lambda setting: checks.forced(setting, algorithm, protocol, arguments, environment or {}), 90)


def outage(layout: failover.Layout, protocol: str | None, environment: dict[str, str]) -> Case:
    return Case(partial(failover.cut_and_repair, layout=layout, protocol=protocol, environment=environment))


def in_kernel(case: Case) -> Case:
    return Case(partial(checks.with_kernels, check=case.check), case.seconds)


def on_fabric(name: str, fabric: fabrics.Fabric, largest: str) -> dict[str, Case]:
    cases = {
        "sweep": scenario(f"sweep {largest}", seconds=180),
        "abort": scenario(f"abort {SMALL_SIZES}", seconds=90),
        "communicators": scenario("communicators", seconds=120),
        "reload": Case(partial(checks.reloaded, arguments=SMALL_SIZES), 90),
    }
    return {
        f"{name}-{kind}": Case(partial(fabrics.over, fabric, case.check), case.seconds) for kind, case in cases.items()
    }


def direct(name: str, fabric: fabrics.Fabric, protocols: str) -> dict[str, Case]:
    """With GPUDirect, in the protocols that braid allows there."""
    outages = {protocol.lower(): (protocol, False) for protocol in protocols.split()} | {"registered": ("Simple", True)}
    cases = {kind: Case(partial(fabrics.direct_outage, fabric, *how)) for kind, how in outages.items()}
    cases["sweep"] = Case(partial(fabrics.direct_sweep, fabric, DIRECT_SIZES), 180)
    kernels = in_kernel(scenario(f"sweep {DEVICE_OPERATIONS} {DIRECT_SIZES}", GIN))
    cases["gin"] = Case(partial(fabrics.over, fabric, kernels.check, direct=True), 120)
    return {f"direct-{name}-{kind}": case for kind, case in cases.items()}


CASES = {
    "wrap": scenario("wrap --operations uneven-all-to-all", seconds=180),
    "gin-wrap": in_kernel(scenario("wrap --operations device-uneven-all-to-all", GIN, 180)),
    "gin-cycles": in_kernel(scenario(f"cycles {DEVICE_OPERATIONS}", GIN, 120)),
    "training": Case(checks.training, 120),
    "sweep-write": scenario("sweep", WRITE, 120),
    "sweep-tagged": scenario("sweep", TAGGED, 120),
    **on_fabric("ib", fabrics.ib, SMALL_SIZES),
    **on_fabric("mrc", fabrics.mrc, SMALL_SIZES),
    **on_fabric("cxi", fabrics.cxi, SMALL_SIZES),
    **on_fabric("efa", fabrics.efa("in-order"), MEDIUM_SIZES),
    **on_fabric("efa-tagged", fabrics.efa("read"), MEDIUM_SIZES),
    **direct("ib", fabrics.ib, "LL LL128 Simple"),
    **direct("mrc", fabrics.mrc, "LL Simple"),
    **direct("cxi", fabrics.cxi, "LL Simple"),
    **direct("efa", fabrics.efa("in-order"), "LL LL128 Simple"),
    **direct("efa-tagged", fabrics.efa("read"), "Simple"),
    "failover-simple": outage(failover.JOINED, "Simple", WRITE),
    "failover-simple-tagged": outage(failover.JOINED, "Simple", TAGGED),
    "failover-ll": outage(failover.JOINED, "LL", WRITE),
    "failover-ll-chunks": outage(failover.JOINED, "LL", WRITE | NO_EAGER),
    "failover-ll-tagged": outage(failover.JOINED, "LL", TAGGED),
    "failover-standby": outage(failover.WITH_STANDBY, "Simple", WRITE),
    "network-pod": Case(partial(networks.pod, environment=networks.NOTHING_SET)),
    "network-pod-named": Case(partial(networks.pod, environment=networks.POD_RECIPE)),
    "network-mtu": Case(networks.narrow_switch),
    "network-late-cable": Case(partial(networks.late_cable, environment=networks.BY_FILTER)),
    "network-late-cable-named": Case(partial(networks.late_cable, environment=networks.BY_NAME)),
    "gin-failover": in_kernel(outage(failover.JOINED, None, GIN | WRITE)),
    "gin-failover-tagged": in_kernel(outage(failover.JOINED, None, GIN | TAGGED)),
    "gin-sweep": in_kernel(scenario(f"sweep {DEVICE_OPERATIONS} all-reduce {MEDIUM_SIZES}", GIN | TAGGED)),
    "gin-experts": in_kernel(scenario(f"sweep --operations experts device-experts {MEDIUM_SIZES}", GIN)),
    "gin-nccl-tests": in_kernel(Case(partial(checks.nccl_test, operation="alltoall", options=BY_GIN, environment=GIN))),
    "gin-graphs": in_kernel(scenario(f"graphs {DEVICE_OPERATIONS} {MEDIUM_SIZES}", GIN)),
    "ring-ll": forced("Ring", "LL", LL_SIZES),
    "ring-ll-tagged": forced("Ring", "LL", LL_SIZES, TAGGED),
    "ring-simple": forced("Ring", "Simple", MEDIUM_SIZES),
    "tree-ll": forced("Tree", "LL", f"{TREE_OPERATIONS} {LL_SIZES}"),
    "tree-simple": forced("Tree", "Simple", TREE_OPERATIONS),
    "abort-write": scenario("abort", WRITE),
    "abort-tagged": scenario("abort", TAGGED),
    "communicators": scenario("communicators"),
    "reload": Case(checks.reloaded),
    "stay-loaded": scenario("one-after-another", {"NCCL_NET_PLUGIN_REF_COUNT": "1"}),
    "graphs": scenario(f"graphs {MEDIUM_SIZES}"),
    **{f"nccl-tests-{name}": Case(partial(checks.nccl_test, operation=name)) for name in NCCL_TESTS},
    **{f"abi-v{version}": Case(partial(checks.one_table, version=version)) for version in checks.FIRST_NCCL},
    "tuner-rules": Case(tuning.takes_effect),
    "tuner-builtin": Case(tuning.builtin),
    "tuner-disagree": Case(tuning.ranks_disagree),
    "profile-and-trace": Case(watching.profile_and_trace),
    "memory-sound": Case(memory.sound_plugin_passes),
    "memory-defects": Case(memory.defects_fail),
    "memory-dmabuf": Case(memory.dmabuf_is_exported),
    "why-hung-rank": Case(partial(watching.hung_rank, size=4194304)),
    "why-hung-rank-small": Case(partial(watching.hung_rank, size=1024)),
    "gpu-runtime": Case(checks.gpu_runtime),
    "all-reduce": scenario(f"sweep --operations all-reduce {MEDIUM_SIZES}"),
}
