"""The kernels' cache on disk: whatever happens to it costs a compilation, and nothing else."""

import errno
import importlib
import os
import sys
from typing import NamedTuple

import pytest
from gpuforest_kernels.numba_backend.compiling import cache

SOURCE = """
from gpuforest_kernels.numba_backend.compiling import kernel
{imports}

@kernel
def scale(number):
    return {factor} * number

@kernel
def scale_first(pair):
    return {factor} * pair.first
"""


class Package:
    """A package of kernels that multiply by a constant from another of its files."""

    def __init__(self, folder):
        self.sources, self.cache = folder / "cached_example", folder / "cache"
        self.sources.mkdir()
        self.write_kernels("from .constants import FACTOR", "FACTOR")
        self.set_factor(2)

    def write_kernels(self, imports, factor):
        (self.sources / "kernels.py").write_text(SOURCE.format(imports=imports, factor=factor))

    def set_factor(self, factor):
        (self.sources / "constants.py").write_text(f"FACTOR = {factor}\n")

    def forget(self):
        for name in [name for name in sys.modules if name.startswith(self.sources.name)]:
            del sys.modules[name]
        cache._source_digest.cache_clear()
        importlib.invalidate_caches()

    def start(self):
        """The kernels as a new process has them."""
        self.forget()
        return importlib.import_module(f"{self.sources.name}.kernels")

    def run(self, number=21):
        scale = self.start().scale
        return scale(number), "loaded" if scale.stats.cache_hits else "compiled"

    def files(self):
        return sorted(path for path in self.cache.rglob("*") if path.is_file())


@pytest.fixture
def package(tmp_path, monkeypatch):
    package = Package(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.config.CACHE_DIR", str(package.cache))
    yield package
    package.forget()


def flip(contents, at):
    return contents[:at] + bytes([contents[at] ^ 1]) + contents[at + 1 :]


DAMAGE = {
    "empty": lambda contents: b"",
    "cut short": lambda contents: contents[: len(contents) // 2],
    "lengthened": lambda contents: contents + b"\0",
    "zeroed": lambda contents: bytes(len(contents)),
    **{
        f"a bit flipped {eighths}/8 of the way": (
            lambda contents, eighths=eighths: flip(contents, (len(contents) - 1) * eighths // 8)
        )
        for eighths in range(9)
    },
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_replaced(package, damage):
    assert package.run() == (42, "compiled")
    for path in package.files():
        path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert [package.run(), package.run()] == [(42, "compiled"), (42, "loaded")]


def test_a_file_with_another_files_code_is_replaced(package):
    package.run(21), package.run(0.25)
    first, second = package.files()
    second.write_bytes(first.read_bytes())
    assert sorted([package.run(21)[0], package.run(0.25)[0]]) == [0.5, 42]
    assert [package.run(21), package.run(0.25)] == [(42, "loaded"), (0.5, "loaded")]


@pytest.mark.parametrize(
    ("imports", "factor"),
    [
        ("from .constants import FACTOR", "FACTOR"),
        ("from . import constants", "constants.FACTOR"),
        ("from . import (\n    constants as own,\n)", "own.FACTOR"),
    ],
)
def test_an_edit_to_an_imported_file_replaces_the_code(package, imports, factor):
    package.write_kernels(imports, factor)
    package.run()
    files = package.files()
    package.set_factor(3)
    assert [package.run(), package.run()] == [(63, "compiled"), (63, "loaded")]
    assert package.files() == files


@pytest.mark.parametrize("library", ["numba", "llvmlite"])
def test_another_compiler_replaces_the_code(package, library, monkeypatch):
    package.run()
    monkeypatch.setattr(f"{library}.__version__", "99.0")
    assert package.run() == (42, "compiled")


def test_old_code_is_not_loaded_after_the_new_found_no_room(package, monkeypatch):
    package.run()
    package.set_factor(3)
    replace = os.replace

    def refuse_large_files(source, target):
        if os.path.getsize(source) > 2000:
            raise OSError(errno.ENOSPC, "No room")
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", refuse_large_files)
        assert package.run() == (63, "compiled")
    assert [package.run(), package.run()] == [(63, "compiled"), (63, "loaded")]


@pytest.mark.parametrize("other_number", [21, 0.25])
@pytest.mark.parametrize("other_factor", [2, 3])
def test_two_processes_save_at_once(package, other_number, other_factor, monkeypatch):
    """The second compiles and saves in the middle of the first's saving, perhaps after an edit."""
    first, replace = package.start().scale, os.replace
    package.set_factor(other_factor)
    second = package.start().scale

    def let_the_second_in(source, target):
        monkeypatch.setattr(os, "replace", replace)
        assert second(other_number) == other_factor * other_number
        replace(source, target)

    monkeypatch.setattr(os, "replace", let_the_second_in)
    assert first(21) == 42
    assert second.signatures
    for number in (other_number, 21):
        result, origin = package.run(number)
        assert result == other_factor * number
        assert origin == "loaded" or other_factor == 3


def test_types_that_print_alike_do_not_share_code(package):
    one = NamedTuple("Pair", [("first", int), ("second", int)])  # noqa: UP014
    other = NamedTuple("Pair", [("second", int), ("first", int)])  # noqa: UP014
    assert package.start().scale_first(one(first=1, second=5)) == 2
    assert package.start().scale_first(other(first=1, second=5)) == 2
