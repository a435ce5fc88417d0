"""From a block of rows to their leaves: by `walking`, or by a quicker walk for many rows.

routers    which of the two walks a matrix gets
routes     a model, packed for each walk when it is first wanted
track      the trees, as the quicker walk reads them
tiling     the rows, likewise
sprinting  that walk
"""

from .routers import NO_COUNTS, cells_of, choose_router
from .routes import Routes

__all__ = ["NO_COUNTS", "Routes", "cells_of", "choose_router"]
