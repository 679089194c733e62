"""Whole-process time and peak memory."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

GATE = str(Path(sys.executable).with_name("split-gate"))


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    gigabytes: float
    status: int
    output: str


def run(command, directory):
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=directory, stdout=output, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        return Run(
            seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9, process.returncode, output.read()
        )


def compare_commands(commands, repeats):
    """The median run of each (command, directory). They take turns, so that a busy spell slows them all alike."""
    rounds = [{name: run(*job) for name, job in commands.items()} for _ in range(repeats)]
    runs = {name: [each[name] for each in rounds] for name in commands}
    return {
        name: min(found, key=lambda r: abs(r.seconds - median(f.seconds for f in found)))
        for name, found in runs.items()
    }


def call_in_child(function, *arguments):
    """Linux starts a child's peak memory at its parent's, so large data is made in a process of its own."""
    from multiprocessing import get_context

    with get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)
