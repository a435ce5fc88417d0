"""Check and time the CUDA backend on a GPU, with no network, within one limit of time.

Every stage runs in processes of its own, since a CUDA error or a hang ends a process's work.
"""

import argparse
import contextlib
import faulthandler
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from benchmarks.gpu.report import MARK, Deadline
from benchmarks.gpu.stages import CHECKS, SANITIZERS, STAGES, TIMED, Part, run_stage

ROOT = Path(__file__).resolve().parents[2]
PROCESSES_AT_ONCE = os.cpu_count() or 1
#: The shares of the time that may have gone when the kernels are compiled, and the checks done.
_COMPILED_BY, _CHECKED_BY = 0.2, 0.4
_GRACE_SECONDS = 3  # between a stage's own deadline and its being killed


def main(arguments):
    parser = argparse.ArgumentParser("python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=STAGES, default=STAGES, help="some stages")
    parser.add_argument("--seconds", type=float, default=460, help="the limit for all stages")
    parser.add_argument("--scale", type=float, default=1.0, help="below 1, shrink the workloads")
    parser.add_argument("--out", type=Path, default=ROOT / "build" / "gpu-check.txt")
    parser.add_argument("--stage", help=argparse.SUPPRESS)
    parser.add_argument("--part", nargs=2, type=int, help=argparse.SUPPRESS)
    parser.add_argument("--until", type=float, help=argparse.SUPPRESS)
    options = parser.parse_args(arguments)
    if options.stage:
        seconds = options.until - time.time()
        return int(not run_here(options.stage, Part(*options.part), options.scale, seconds))
    options.out.parent.mkdir(parents=True, exist_ok=True)
    with options.out.open("w", encoding="utf-8") as file:
        return int(not Run(options, file).everything())


class Run:
    def __init__(self, options, file):
        self.options, self.streams = options, (sys.stdout, file)
        self.deadline = Deadline(options.seconds)
        self.summary, self.failed = [], []

    def everything(self):
        self.record("device", [self.process("device", Deadline(0.2 * self.options.seconds))])
        if not self.failed:  # with no GPU, the tests would pass under emulation
            timed = {name: weight for name, weight in TIMED.items() if name in self.options.only}
            self.check(1 / _CHECKED_BY if not timed else 1)
            self.time(timed)
        verdict = f"Failed: {', '.join(self.failed)}." if self.failed else "No stage failed."
        self.write("\n".join(["==== summary", *self.summary, verdict]))
        print(f"All of this is in {self.options.out}.")
        return not self.failed

    def check(self, stretch):
        """Compile the kernels once for all, and then run the checks. Numba compiles meanwhile."""
        only, seconds = self.options.only, stretch * self.deadline.seconds_left
        compiled, checked = Deadline(_COMPILED_BY * seconds), Deadline(_CHECKED_BY * seconds)
        with ThreadPoolExecutor(PROCESSES_AT_ONCE) as threads:

            def start(name, count, deadline):
                parts = [Part(number, count) for number in range(count * (name in only))]
                return [threads.submit(self.process, name, deadline, part) for part in parts]

            def finish(name, futures):
                if futures:
                    self.record(name, [future.result() for future in futures])

            compiling, numba = start("compile", 1, compiled), start("compile-numba", 1, checked)
            finish("compile", compiling)
            running = {name: start(name, count, checked) for name, count in CHECKS.items()}
            for name, futures in (running | {"compile-numba": numba}).items():
                finish(name, futures)

    def time(self, weights):
        """A stage may take three times its share of the time that is left, as most need less."""
        while weights:
            weight = weights.pop(name := next(iter(weights)))
            share = 3 * weight / (3 * weight + sum(weights.values()))
            self.record(name, [self.process(name, Deadline(share * self.deadline.seconds_left))])

    def process(self, name, deadline, part=Part()):  # noqa: B008
        """Whether one process of a stage passed, what it printed, and the seconds that it took."""
        if (seconds := deadline.seconds_left) <= _GRACE_SECONDS:
            return False, f"{MARK}no time was left\n", 0
        command = [sys.executable, "-m", "benchmarks.gpu", f"--stage={name}"]
        command += [f"--scale={self.options.scale}", "--part", *map(str, part)]
        command += [f"--until={time.time() + seconds - _GRACE_SECONDS}"]
        if name in SANITIZERS:
            if not (sanitizer := find_sanitizer()):
                return False, f"{MARK}compute-sanitizer, of the CUDA Toolkit, was not found\n", 0
            # CuPy's own kernels are not ours to check, and it probes with calls that may fail.
            flags = ["--tool", name, "--error-exitcode", "1", "--report-api-errors", "no"]
            flags += ["--kernel-name-exclude", "kns=cupy,kns=cub,kns=thrust"]
            command = [sanitizer, *flags, *command]
        return *execute(command, seconds), seconds - deadline.seconds_left

    def record(self, name, results):
        passed, outputs, seconds = zip(*results, strict=True)
        output = "\n".join(outputs)
        self.write(f"==== {name}\n{output}")
        self.summary.append(f"{name}: {'ok' if all(passed) else 'FAILED'} ({max(seconds):.0f} s)")
        lines = output.splitlines()
        self.summary += [f"  {line.removeprefix(MARK)}" for line in lines if line.startswith(MARK)]
        self.failed += [] if all(passed) else [name]

    def write(self, text):
        for stream in self.streams:
            print(text, file=stream, flush=True)


def find_sanitizer():
    folders = (os.environ.get("CUDA_PATH") or "/usr/local/cuda", "/usr/local/cuda")
    path = os.pathsep.join([os.environ.get("PATH", ""), *(f"{each}/bin" for each in folders)])
    return shutil.which("compute-sanitizer", path=path)


def execute(command, seconds):
    """Whether `command` succeeded within `seconds`, and what it printed until then."""
    paths = [str(ROOT), str(ROOT / "kernels"), os.environ.get("PYTHONPATH", "")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths), "PYTHONUNBUFFERED": "1"}
    # A file, since a pipe would be held open by whatever outlives the command.
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as output:
        process = psutil.Popen(command, env=environment, stdout=output, stderr=subprocess.STDOUT)
        try:
            passed, note = process.wait(seconds) == 0, ""
        except psutil.TimeoutExpired:
            # Its children too, which would keep the GPU and the cores from the later stages.
            for each in (*process.children(recursive=True), process):
                with contextlib.suppress(psutil.NoSuchProcess):
                    each.kill()
            passed, note = False, f"\n{MARK}killed after {seconds:.0f} s\n"
        output.seek(0)
        return passed, output.read() + note


def run_here(name, part, scale, seconds):
    """Run a part of a stage in this process. If it overruns, it shows where it was."""
    with os.fdopen(os.dup(2), "w") as uncaptured:
        faulthandler.dump_traceback_later(max(seconds, 0) + _GRACE_SECONDS / 2, file=uncaptured)
        try:
            return run_stage(name, part, scale, Deadline(seconds))
        finally:
            faulthandler.cancel_dump_traceback_later()
