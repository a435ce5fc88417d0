"""The same fits in other libraries, cut down where it would take too long and scaled back.

Times are scaled in proportion to trees and rows. That is kind to a peer given fewer rows, and
unkind, by its fixed costs, to one given fewer trees.
"""

import importlib.util
import time
from dataclasses import dataclass, replace

import numpy as np
from joblib import cpu_count

from benchmarks.gpu.jobs import FITS, scaled, workload
from benchmarks.gpu.report import attempt, headline
from benchmarks.peers import Contender, ScikitLearn
from gpuforest.forest.growth import cells_per_tree

SECONDS = 3  # that a peer's fit should take
_LAST_FIT_SECONDS = 15  # before the deadline, no further workload is started


class Cuml(Contender):
    """It is given float32, and computes no OOB results here."""

    def fit(self):
        from cuml import ensemble

        kind = "RandomForestRegressor" if self.workload.regression else "RandomForestClassifier"
        # Its default depth is 16, and not every release takes None for no limit.
        settings = self.settings | {"max_depth": 100}
        del settings["n_jobs"]
        y = self.workload.y.astype(np.float32 if self.workload.regression else np.int32)
        self.forest = getattr(ensemble, kind)(**settings).fit(self.X.astype(np.float32), y)


@dataclass(frozen=True)
class Peer:
    name: str
    module: str
    kind: type
    speed: float  # a guess at the cells that it searches in a second, for each core
    most_trees: int

    def time(self, whole, n_predicted):
        """Report the fit of a workload, and the prediction of so many rows."""
        cores = cpu_count()
        part = self.affordable(whole, cores)
        warm_up = self.kind(replace(part, X=part.X[:300], y=part.y[:300], n_trees=2), cores)
        warm_up.fit()
        warm_up.predictor(1)()
        model, more_trees = self.kind(part, cores), whole.n_trees / part.n_trees
        seconds = _seconds(model.fit) * more_trees * len(whole.X) / len(part.X)
        text = f"{whole.name} by {self.name}: fit {seconds:.3f} s"
        if n_predicted:
            text += f", predict {_seconds(model.predictor(n_predicted)) * more_trees:.3f} s"
        if (part.n_trees, len(part.X)) != (whole.n_trees, len(whole.X)):
            text += f" (scaled from {part.n_trees:,} trees on {len(part.X):,} rows)"
        headline(text)

    def affordable(self, whole, cores):
        """As many trees as there is time for, and fewer rows if one for each core is too many."""
        rounds = SECONDS * self.speed / cells_per_tree(len(whole.X), whole.mtry)
        n_trees = min(whole.n_trees, self.most_trees, cores * max(1, int(rounds)))
        rows = slice(max(20, int(rounds * len(whole.X))))
        return replace(whole, X=whole.X[rows], y=whole.y[rows], n_trees=n_trees)


def _seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


PEERS = (
    Peer("cuML", "cuml", Cuml, 2e8, 200),
    Peer("scikit-learn", "sklearn", ScikitLearn, 1.5e7, 1_000),
)


def time_peers(scale, deadline):
    installed, passed = [peer for peer in PEERS if importlib.util.find_spec(peer.module)], []
    for peer in set(PEERS) - set(installed):
        headline(f"{peer.name} is not installed")
    for name in FITS:
        if deadline.seconds_left < _LAST_FIT_SECONDS:
            headline(f"{name}: no time was left")
            continue
        given = workload(name, scale), scaled(1_000_000, scale, 40) if name == "tall" else 0
        passed += [attempt(f"{name} by {peer.name}", peer.time, *given) for peer in installed]
    return all(passed)
