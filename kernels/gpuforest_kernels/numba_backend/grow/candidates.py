"""Which features a node may split on, as `gpuforest_kernels.candidates` defines."""

from numba import int32, int64, uint64

from ...candidates import CANDIDATES
from ..compiling import inline, on_demand
from ..randomness import Permutation, derive, shuffle
from ..simd.lanes import LANES, Lanes, SameLanes, splat, where
from ..simd.memory import load
from ..simd.pointers import choose, scratch
from .workspace import Workspace


@on_demand
def _eligible_features(ws: Workspace, draws: Lanes, keys: Lanes, places: SameLanes) -> SameLanes:
    """`candidate` where not all features have one chance. `places` are from the permutation."""
    _, n_draws, n_always, features, cumulative = ws.parameters.candidates
    n_weighted, found = n_draws - ws.n_eligible, scratch(LANES, int32)
    for lane in range(LANES):
        draw, key = min(draws[lane], n_draws - 1), derive(keys[lane], CANDIDATES)
        start, later, place = int64(key >> uint64(32)), draw - n_always, places[lane]
        if 0 <= later < n_weighted:
            within = int64(derive(key, later) >> uint64(32))
            point = (start * n_weighted + (later << 32) + within) % (n_weighted << 32)
            place, width = 0, ws.n_eligible - n_always
            while width > 1:  # bisect for the first running sum above the point
                half = width >> 1
                place = choose(cumulative[place + half - 1] <= point, place + half, place)
                width -= half
        found[lane] = features[(start + draw) % n_always if later < 0 else n_always + place]
    return load(found, 0)


@inline
def candidate(ws: Workspace, draws: Lanes, permutation: Permutation) -> Lanes:
    """The feature of each lane's draw, given the permutation of `n_permuted` by the node's key."""
    n_draws = ws.parameters.candidates.n_draws
    places = shuffle(max(min(draws, n_draws - 1) - (n_draws - permutation.size), 0), permutation)
    if ws.n_eligible:
        places = _eligible_features(ws, draws, splat(0, uint64) + permutation.key, places)
    return where(places >= ws.excluded[0], places + 1, places)


@inline
def n_permuted(ws: Workspace) -> int:
    """How many of the last draws come from the permutation."""
    candidates = ws.parameters.candidates
    return ws.n_eligible - candidates.n_always if ws.n_eligible else candidates.n_draws
