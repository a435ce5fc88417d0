"""The program's entry point."""

import sys

from gpuforest.runs.interrupts import exiting_on_ctrl_c


def main() -> None:
    with exiting_on_ctrl_c():
        from gpuforest.cli import app

    # As on stderr. Output that Windows redirects has a code page, which may lack a name's letters.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    app(prog_name="gpuforest")


if __name__ == "__main__":
    main()
