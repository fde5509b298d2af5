"""The tuner under real NCCL, judged by NCCL's own log of its choices."""

import re
import subprocess
from dataclasses import replace

import transports
from checks import Setting, Skip
from launch import Environment, Failure

Choices = set[tuple[str, int, str, str]]

COMMAND = "sweep --operations all-reduce broadcast --largest 4194304".split()
RULED = range(1024, 131072 + 1)
# NCCL's own choice at the smallest of those sizes is LL.
RULES = "allreduce,1K,128K,tree,simple,1,*,*\nbroadcast,1K,128K,ring,simple,1,*,*\n"


def _tuned(setting: Setting, name: str, rules: str) -> Environment:
    if not setting.prefix:
        raise Skip("needs --prefix")
    file = setting.machine.folder / f"{setting.name.replace('/', '-')}-{name}.csv"
    file.write_text(rules)
    subprocess.run([setting.prefix / "bin/braid", "tune", "lint", file], check=True, stdout=subprocess.DEVNULL)
    library = setting.prefix.resolve() / "lib/libnccl-tuner-braid.so"
    return {"NCCL_TUNER_PLUGIN": str(library), "NCCL_TUNER_CONFIG_FILE": str(file)}


def _choices(setting: Setting, environment: Environment) -> Choices:
    logging = {"NCCL_DEBUG": "INFO", "NCCL_DEBUG_SUBSYS": "INIT,TUNING"}
    with setting.launch([str(setting.verifier), *COMMAND], environment | logging) as ranks:
        ranks.finish(setting.seconds)
        log = ranks.logs()[0]
        if ("NCCL_TUNER_CONFIG_FILE" in environment) != ("braid: the tuner" in log):
            raise ranks.failure("the tuner was loaded where it should not be, or the reverse")
        found = re.findall(r"(AllReduce|Broadcast): (\d+) Bytes -> Algo (\w+ proto \w+) channel\S*=\{(\S+)\}", log)
        if not found:
            raise ranks.failure("NCCL logged no choice")
        return {(name, int(size), choice.lower(), channels) for name, size, choice, channels in found}


def takes_effect(setting: Setting) -> None:
    setting = replace(setting, transport=transports.variant("untuned", setting.transport, {"BRAID_TUNE": "0"}))
    own = _choices(setting, {"NCCL_TUNER_PLUGIN": "none"})
    forced = {"AllReduce": "tree proto simple", "Broadcast": "ring proto simple"}
    wanted = {(one[0], one[1], forced[one[0]], "0..0") if one[1] in RULED else one for one in own}
    if {one[0] for one in wanted - own} != set(forced):
        raise Failure("NCCL chooses as the rules do, so they show nothing")
    if difference := _choices(setting, _tuned(setting, "ruled", RULES)) ^ wanted:
        raise Failure(f"NCCL's choices and the rules differ in {sorted(difference)}")
    if difference := _choices(setting, _tuned(setting, "idle", RULES.replace("*,*", "99,*"))) ^ own:
        raise Failure(f"rules that do not match changed {sorted(difference)}")


def builtin(setting: Setting) -> None:
    if setting.transport.family != "braid":
        raise Skip("only for braid")
    workers = {"BRAID_WORKERS": "2", "BRAID_WORKER_SPIN": "0us"}
    ours, own = _choices(setting, workers), _choices(setting, workers | {"BRAID_TUNE": "0"})
    if own != _choices(setting, {"NCCL_TUNER_PLUGIN": "none"}):
        raise Failure("BRAID_TUNE=0 does not give NCCL's own choices")
    if late := [one for one in ours if one[2].endswith("ll") and one[1] > 16384 * setting.ranks]:
        raise Failure(f"LL was chosen for {sorted(late)}")
    limited = _choices(setting, workers | {"NCCL_MAX_NCHANNELS": "1", "NCCL_PROTO": "LL"})
    most = [max(one[3] for one in choices) for choices in (ours, own, limited)]
    if most != ["0..3", "0..1", "0..0"] or not all(one[2].endswith("ll") for one in limited):
        raise Failure(f"the most channels were {most}, and the job's own settings gave {sorted(limited)}")


def ranks_disagree(setting: Setting) -> None:
    if setting.transport.family != "braid":
        raise Skip("only for braid")
    other = _tuned(setting, "other", "allreduce,0,*,ring,ll,2,*,*\n")["NCCL_TUNER_CONFIG_FILE"]
    environment = _tuned(setting, "usual", "allreduce,0,*,tree,simple,1,*,*\n")
    wrappers = [["env"]] * (setting.ranks - 1) + [["env", f"NCCL_TUNER_CONFIG_FILE={other}"]]
    with setting.launch([str(setting.verifier), *COMMAND], environment, wrappers=wrappers) as ranks:
        try:
            ranks.finish(setting.seconds)
        except Failure as failure:
            if "exited with" in str(failure) and any("their tuner rules differ" in log for log in ranks.logs()):
                return
            raise
        raise ranks.failure("ranks with different rules ran on")
