"""Runs net plugins over the null verbs library of tests/standin/null_verbs."""

import os
from pathlib import Path

PLACE = "tests/standin/null_verbs"


def folder(build: Path) -> Path:
    return build / PLACE


def environment(build: Path, nics: int, roce: bool) -> dict[str, str]:
    libraries = folder(build) / ".libs"
    settings = {"BRAID_BACKEND": "ib", "NCCL_IBVERBS_LIB": str(libraries / "libibverbs.so"), "NCCL_SOCKET_IFNAME": "lo"}
    # For a plugin that knows the library only by its name.
    settings["LD_LIBRARY_PATH"] = ":".join(filter(None, [str(libraries), os.environ.get("LD_LIBRARY_PATH")]))
    settings["NULL_VERBS_NICS"] = str(nics)
    if roce:
        settings["NULL_VERBS_ROCE"] = str(Path(__file__).resolve().parents[1] / PLACE / "sysfs")
    return os.environ | settings
