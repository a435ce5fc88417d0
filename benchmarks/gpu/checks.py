"""The stages that are not timed. The tests are the suite's own, which take a GPU if they can."""

import re
import time
from pathlib import Path

import pytest
from gpuforest_kernels.cuda_backend.runtime import diagnose, open_device
from joblib import Parallel, cpu_count, delayed

from benchmarks.gpu.report import headline
from benchmarks.gpu.stages import SANITIZERS
from gpuforest.precompiling import compile_kernels
from tests.kernels.cuda_backend.builds import each_build, kernels_in, label

TESTS = Path(__file__).resolve().parents[2] / "tests"
#: Small cases that reach every kernel, and then its rarer paths. The sanitizers watch them too.
KERNEL_TESTS = [
    TESTS / "kernels" / "cuda_backend" / f"test_{name}.py"
    for name in ("every_kernel", "shap", "trees")
]
COMPILERS_AT_ONCE = cpu_count()
#: Run from a checkout, gpuforest itself has no metadata, which a few commands read.
_ABSENT = re.compile(r"No (?:module named '|package metadata was found for )(\w+)")
_LAST_TEST_SECONDS = 15  # before its deadline, a stage starts no further test


def describe_device():
    if problem := diagnose():
        headline(problem)
        return False
    device = open_device()
    nvrtc = ".".join(map(str, device.xp.cuda.nvrtc.getVersion()))
    headline(
        f"{device.name}, {device.total_bytes / 2**30:.0f} GiB, {device.sm_count} multiprocessors; "
        f"CuPy {device.xp.__version__}, NVRTC {nvrtc}; {cpu_count()} CPUs"
    )
    return True


def compile_builds():
    """Fill the cache on disk with every build, and list what each kernel takes on this card."""
    builds = Parallel(COMPILERS_AT_ONCE)(delayed(_load)(*build) for build in each_build())
    print("registers  local bytes  shared bytes  seconds to compile")
    for lines, failure in builds:
        print(*lines, sep="\n")
        if failure:
            headline(failure)
    n_failed = sum(bool(failure) for _, failure in builds)
    headline(f"{len(builds) - n_failed} of {len(builds)} builds compiled")
    return not n_failed


def _load(file, defines):
    """The lines to print for a build, and what to say if it failed."""
    device, start = open_device(), time.perf_counter()
    try:
        kernels = [device.kernel(file, name, **defines) for name in kernels_in(file)]
    except Exception as error:
        return [str(error)], f"{label(file, defines)}: FAILED with {type(error).__name__}"
    row = f"{{:9}} {{:12}} {{:13}} {time.perf_counter() - start:19.1f}  {{}}"
    return [row.format(*each.resources(), label(each.name, defines)) for each in kernels], None


def precompile(backend):
    """As ``gpuforest compile`` does. That also runs the backend's self-checks."""
    compile_kernels(backend, COMPILERS_AT_ONCE)
    return True


def run_tests(stage, part, deadline):
    """The `KERNEL_TESTS` or, in the stage "tests", all the suite's other tests of the GPU."""
    device = open_device()  # raises where the tests would fall back on the emulation
    if stage in SANITIZERS:  # A write past an array's end would stay in the pool's block, unseen.
        device.xp.cuda.set_allocator(None)
    others = [TESTS, *(f"--ignore={path}" for path in KERNEL_TESTS)]
    options = ["-q", "--tb=short", "-p", "no:cacheprovider", "-p", "no:faulthandler"]
    options += ["--continue-on-collection-errors", "--disable-warnings"]
    plugin = GpuTests(part, deadline)
    status = pytest.main(
        [*options, *map(str, others if stage == "tests" else KERNEL_TESTS)], [plugin]
    )
    print()
    headline(plugin.counts)
    if plugin.absent and part.number == 0:
        headline(f"some tests need what is not installed: {', '.join(sorted(plugin.absent))}")
    # The other stages may be cut short, but no kernel may go unchecked.
    return status == 0 and not (stage == "kernels" and plugin.n_late)


class GpuTests:
    """A pytest plugin that runs one part of the tests of the GPU, for as long as there is time."""

    def __init__(self, part, deadline):
        self.part, self.deadline = part, deadline
        self.counts, self.absent, self.n_late = "pytest did not start", set(), 0

    def pytest_collection_modifyitems(self, items):
        def uses_the_gpu(item):
            return "cuda" in item.fixturenames or "cuda" in item.name.partition("[")[2]

        items[:] = list(filter(uses_the_gpu, items))[self.part.number :: self.part.count]

    def pytest_runtest_setup(self):
        if self.deadline.seconds_left < _LAST_TEST_SECONDS:
            self.n_late += 1
            pytest.skip("no time was left")

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self):
        return self._skipped_if_a_package_is_absent((yield))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self):
        report = self._skipped_if_a_package_is_absent((yield))
        if report.failed:  # at once, since the process may not live to give its summary
            print(f"\n{report.longreprtext}")
            headline(f"FAILED {report.nodeid}")
        return report

    def pytest_terminal_summary(self, terminalreporter):
        stats, kinds = terminalreporter.stats, ("passed", "failed", "error", "skipped")
        self.counts = ", ".join(f"{len(stats[kind])} {kind}" for kind in kinds if kind in stats)
        self.counts += f" ({self.n_late} for lack of time)" if self.n_late else ""

    def _skipped_if_a_package_is_absent(self, report):
        missing = _ABSENT.search(report.longreprtext)
        if report.failed and missing:
            report.outcome, report.longrepr = "skipped", (report.nodeid, 0, missing[0])
            self.absent.add(missing[1])
        return report
