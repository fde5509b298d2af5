"""What launchers make of the output of a command that runs on many hosts at once."""

import random

PREFIXES = {
    "srun": lambda task, host, line: f"{task:2}: ",
    "pdsh": lambda task, host, line: f"{host}: ",
    "kubectl": lambda task, host, line: f"[pod/{host}/main] 2031-05-04T11:{line // 60 % 60:02}:{line % 60:02}.{line}Z ",
    "mpirun": lambda task, host, line: f"[1,{task}]<stdout>:",
    "parallel": lambda task, host, line: f"{host}\t",
}


def weave(outputs, launcher, seed=0, burst=5):
    """`outputs` has each host's text. Their lines come in order, and mixed with those of the others."""
    dice = random.Random(seed)
    prefix = PREFIXES[launcher]
    left = [(task, host, text.splitlines()[::-1]) for task, (host, text) in enumerate(outputs.items())]
    woven = []
    while left:
        place = dice.randrange(len(left))
        task, host, lines = left[place]
        for _ in range(min(dice.randint(1, burst), len(lines))):
            woven.append(prefix(task, host, len(woven)) + lines.pop() + "\n")
        if not lines:
            left[place] = left[-1]
            left.pop()
    return "".join(woven)
