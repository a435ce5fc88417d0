"""The values that some arguments may take, in Python and on the command line alike.

They stand apart from the code that uses them, so that help can list them without importing it.
"""

from typing import Literal

#: The tasks that a target of one column can have.
TargetTask = Literal["classification", "regression"]
Orientation = Literal["samples-in-rows", "samples-in-columns"]
Decimal = Literal[".", ","]
Normalize = Literal["auto", "counts", "none"]
