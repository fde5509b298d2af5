"""`braid check` and `braid bench` with the memory of a real GPU. The plugin stages it through the host, over TCP."""

import json
import os
import re
import subprocess
from typing import Any

import launch
from checks import Setting, Skip
from launch import Environment, Failure

PLUGIN = "libnccl-net-staging.so"
CASES = ("gpu_address", "gpu_flush", "gpu_ll", "gpu_ll128")
# Each defect of tests/standin/gpu/staging.cpp, with the cases that must fail, and what they must say.
DEFECTS = {
    "skips_flush": {"gpu_address": "wrong byte", "gpu_flush": "still saw the old byte"},
    "sends_zeros": {"gpu_address": "wrong byte", "gpu_flush": "wrong byte", "gpu_ll128": "wrong byte"},
    "flags_first": {"gpu_ll": "flag showed before its data", "gpu_ll128": "flag showed before its data"},
    "holds_lines": {"gpu_ll": "no flag showed"},
}


def _braid(setting: Setting, words: list[str], environment: Environment) -> tuple[Any, str]:
    """The report of a subcommand, or None if it gave none, and its stderr."""
    if not setting.prefix:
        raise Skip("needs --prefix")
    places = (setting.programs / folder / PLUGIN for folder in (".", "tests/gpu", "tests/standin/gpu/.libs"))
    plugin = next((place.resolve() for place in places if place.is_file()), None)
    if not plugin:
        raise Skip(f"{PLUGIN} is not in {setting.programs}; `make check` builds it")
    prefix = setting.prefix.resolve()
    own = {"LD_LIBRARY_PATH": str(prefix / "lib"), "BRAID_BACKEND": "tcp", "BRAID_NICS": "lo", "NCCL_DEBUG": "WARN"}
    service = setting.machine.service.environment if setting.machine.service else {}
    command = [str(prefix / "bin/braid"), *words, "--plugin", str(plugin), "--memory", "gpu", "--json"]
    try:
        done = subprocess.run(
            command,
            env=launch.combine(dict(os.environ), service, own, environment),
            capture_output=True,
            text=True,
            timeout=setting.seconds,
        )
    except subprocess.TimeoutExpired as error:
        raise Failure(f"{' '.join(command)} was not done after {setting.seconds:g} s") from error
    with (setting.machine.folder / f"{setting.name.replace('/', '-')}.log").open("a") as log:
        log.write(f"{environment} {' '.join(command)}\n{done.stderr}")
    return json.loads(done.stdout or "null"), done.stderr


def _check(setting: Setting, cases: list[str], environment: Environment) -> dict[str, str]:
    """By case, its status and its detail."""
    report, errors = _braid(setting, ["check", "--case", ",".join(cases)], environment)
    if not report:
        raise Failure(f"braid check gave no report: {errors}")
    return {case["name"]: f"{case['status']}: {case['detail']}" for case in report["cases"]}


def _require(found: dict[str, str], wanted: dict[str, str], plugin: str) -> None:
    wrong = [f"{case} gave `{found[case]}`" for case, pattern in wanted.items() if not re.match(pattern, found[case])]
    if wrong:
        raise Failure(f"with {plugin}, " + ", and ".join(wrong))


def sound_plugin_passes(setting: Setting) -> None:
    wanted = dict.fromkeys(CASES, r"pass: GPU \d+, by address; \d+ messages, seen by a running kernel")
    _require(_check(setting, list(CASES), {}), wanted | {"gpu_address": "pass: GPU"}, "a sound plugin")
    report, errors = _braid(setting, "bench --sizes 8,1M --rounds 1 --time 0.05".split(), {})
    if not report or report["plugins"][0]["memory"] != "gpu":
        raise Failure(f"braid bench did not measure GPU memory: {errors}")


def defects_fail(setting: Setting) -> None:
    for defect, causes in DEFECTS.items():
        found = _check(setting, list(causes), {"STANDIN_DEFECT": defect})
        _require(found, {case: f"fail: .*{cause}" for case, cause in causes.items()}, f"the defect {defect}")
    report, errors = _braid(setting, "bench --sizes 64K --rounds 1".split(), {"STANDIN_DEFECT": "skips_flush"})
    if report or "wrong byte" not in errors:
        raise Failure(f"braid bench did not see a skipped flush: {errors}")
    # Before Hopper NCCL always flushes.
    found = _check(setting, ["gpu_no_flush"], {"STANDIN_DEFECT": "hides_flush"})
    _require(found, {"gpu_no_flush": "fail: .*does not set forceFlush|skip: NCCL would call"}, "the defect hides_flush")


def dmabuf_is_exported(setting: Setting) -> None:
    found = _check(setting, ["gpu_dmabuf"], {"STANDIN_DMABUF": "1"})
    # A sandbox may refuse the export that the driver offers.
    if re.match("skip: |fail: .*cuMemGetHandleForAddressRange gave error (304|800|801)", found["gpu_dmabuf"]):
        raise Skip(found["gpu_dmabuf"])
    _require(found, {"gpu_dmabuf": r"pass: GPU \d+, by DMA-BUF"}, "a sound plugin")
