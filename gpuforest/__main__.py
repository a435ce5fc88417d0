"""The program's entry point."""

import atexit
import gc
import sys

from gpuforest.runs.interrupts import exiting_on_ctrl_c


def main() -> None:
    # The libraries make a million objects that live to the end. By default the garbage collector
    # goes through them again and again, and once more at exit, for a second or two in all.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    with exiting_on_ctrl_c():
        from gpuforest.cli import app

    # As on stderr. Output that Windows redirects has a code page, which may lack a name's letters.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    app(prog_name="gpuforest")


if __name__ == "__main__":
    main()
