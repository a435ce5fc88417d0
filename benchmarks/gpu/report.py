"""How a stage tells what it found. Marked lines are gathered into the summary."""

import time
import traceback

MARK = "=> "


def headline(text):
    print(MARK + text, flush=True)


def attempt(what, function, *args):
    """Whether `function` ran through. If not, the error is reported and the stage goes on."""
    try:
        function(*args)
    except Exception as error:
        traceback.print_exc()
        reason = str(error).strip().partition("\n")[0][:100]
        headline(f"{what}: FAILED with {type(error).__name__}: {reason}")
        return False
    return True


class Deadline:
    def __init__(self, seconds):
        self._end = time.monotonic() + seconds

    @property
    def seconds_left(self):
        return self._end - time.monotonic()
