"""Noticing repeated samples of one subject that were not given as groups.

If the target hardly varies within subjects, a forest learns to recognise the subjects, and its
out-of-bag error says nothing about new ones. But the target is also constant within the levels of a
finer coding of itself, and of a confounded batch. So a column's name and values count as well.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpuforest.io.reading.cells import DATE, EMPTY, MARKER, WORD, is_measurement
from gpuforest.io.reading.identifiers import ENOUGH_TO_JUDGE, SUBJECT
from gpuforest.io.reading.names import QUANTITY, fold, listing
from gpuforest.io.reading.raw_table import Column

# These match names as `names.fold` gives them.
_UNIT = rf"{SUBJECT}|family|fid|litter|twin|household|cage|cell ?line|sample|specimen|host|case"
_SUBJECT_NAME = re.compile(
    rf"(.+ )?({_UNIT}) ?(id|identifier|no|nr|num|number|#|code|name|barcode)"
    rf"|{_UNIT}|host subject|orig ident|u?subjid|pid|ptid|rid|eid|mrn"
)
_OTHER_NAME = re.compile(
    r"batch|plate|\brun|lane|flow ?cell|chip|slide|sentrix|array|pool|\bwell|date|cent(er|re)|site"
    r"|cluster|leiden|louvain|\bres\b|type|class|stage|grade|score|diagnos|histolog|tissue|disease"
    r"|ontology|annot|label|group|condition|treatment|compound|drug|countr|region|species"
)
#: A column that is not named as a subject needs this many levels to be taken for one.
MANY_LEVELS = 8
# Plain words need more. Words and plain numbers must also have few samples each.
_MANY_WORDS, _MOST_SAMPLES_EACH = 20, 30
# Beyond this many samples, a high agreement is never luck.
_MOST_SHUFFLED, _SHUFFLES = 2000, 999


class _Bar(NamedTuple):
    """What a column must reach for the target to count as hardly varying within its levels."""

    levels: int
    repeated: float  # the share of the samples that have a companion in their level
    agreement: float
    luck: float


_IF_NAMED, _IF_NOT_NAMED = _Bar(3, 0.1, 0.5, 0.05), _Bar(MANY_LEVELS, 0.5, 0.8, 0.001)


def is_subject_name(name: str) -> bool:
    return bool(_SUBJECT_NAME.fullmatch(fold(name)))


def shared_values_note(name: str) -> str:
    return (
        f"Samples share values of {name!r}. If it marks related samples, name it as the group, "
        "or the estimated error may be wrong."
    )


def check_subjects(
    columns: Iterable[Column], y: pd.Series, is_classes: bool, batch: str | None, stop: bool
) -> list[str]:
    """Refuse a column that looks like repeated subjects. Without `stop`, only give a note."""
    subjects, others, notes = {}, [], []
    for column in columns if len(y) >= ENOUGH_TO_JUDGE else ():
        named, kinds = is_subject_name(column.name), column.table.column_kinds(column.j)
        if not named and (column.name == batch or not _may_be_codes(column, kinds)):
            continue
        levels, codes = column.table.distinct(column.j)
        given = kinds & (EMPTY | MARKER) == 0
        rows = np.flatnonzero(given & (np.bincount(codes)[codes] > 1))
        bar, units = _IF_NAMED if named else _IF_NOT_NAMED, pd.factorize(codes[rows])[0]
        n_units = units.max(initial=-1) + 1
        if n_units < bar.levels or len(rows) < bar.repeated * len(y):
            continue
        target = pd.factorize(y.iloc[rows])[0] if is_classes else y.iloc[rows].rank().to_numpy()
        # With one level for each class, the column is the target by other names.
        if is_classes and n_units <= target.max() + 1:
            continue
        if not _agrees(units, target, bar):
            notes += [shared_values_note(column.name)] * (named and stop)
        elif named or _look_like_subjects(column.name, levels, codes[rows], target, is_classes):
            subjects[column.name] = not named, len(np.unique(codes[given])), int(given.sum())
        else:
            others.append(column.name)
    if subjects:
        name, *rest = sorted(subjects, key=subjects.__getitem__)
        _, n_levels, n_samples = subjects[name]
        also = f" The same holds for {listing(rest)}." if rest else ""
        fact = (
            f"{name!r} looks like repeated subjects: {n_samples:,} samples share {n_levels:,} "
            f"values, and the target hardly varies within each.{also}"
        )
        if stop:
            raise ValueError(
                f"{fact} A forest would learn to recognise the subjects, and its error would be "
                "far too low. Name it as the group, or set no_group if the samples are independent."
            )
        return [f"{fact} If they are, name it as the group."]
    if not others:
        return notes
    return [
        *notes,
        f"The target hardly varies within {listing(dict.fromkeys(others))}. If that marks related "
        "samples or a batch, name it as the group, or the estimated error will be too low.",
    ]


def _may_be_codes(column: Column, kinds: np.ndarray) -> bool:
    numbers = column.table.column_numbers(column.j)
    return WORD in kinds or not (numbers > np.floor(numbers)).any()


def _agrees(units: np.ndarray, target: np.ndarray, bar: _Bar) -> bool:
    if (agreement := _agreement(units, target)) < bar.agreement:
        return False
    if len(units) > _MOST_SHUFFLED:
        return True
    rng = np.random.default_rng(0)
    lucky = sum(
        _agreement(units, rng.permutation(target)) >= agreement - 1e-9 for _ in range(_SHUFFLES)
    )
    return (lucky + 1) / (_SHUFFLES + 1) <= bar.luck


def _agreement(units: np.ndarray, target: np.ndarray) -> float:
    """One less the share of the target's variance that is within units. In pairs it is below 0.

    `target` holds ranks, or the integer numbers of classes, whose variance is their Gini impurity.
    """
    n, sizes = len(units), np.bincount(units)
    if target.dtype.kind == "f":
        centred = target - target.mean()
        total = centred @ centred
        within = total - (np.bincount(units, centred) ** 2 / sizes).sum()
    else:
        width = target.max() + 1
        cells, counts = np.unique(units * width + target, return_counts=True)
        total = n - (np.bincount(target) ** 2).sum() / n
        within = n - (counts**2 / sizes[cells // width]).sum()
    return 1 - (within / (n - len(sizes))) / (total / (n - 1)) if total else 0


def _look_like_subjects(
    name: str, levels: list[str], codes: np.ndarray, target: np.ndarray, is_classes: bool
) -> bool:
    """Whether levels under an unknown name are codes such as P17, and no coding of the target."""
    if _OTHER_NAME.search(fold(name)) or QUANTITY.fullmatch(fold(name)):
        return False
    present, firsts = np.unique(codes, return_index=True)
    texts = [levels[code] for code in present]
    if 2 * sum(
        bool(DATE.fullmatch(t) or (is_measurement(t) and not t.isdecimal())) for t in texts
    ) > len(texts):
        return False
    digits = [re.search(r"\d{1,18}", text) for text in texts]
    are_codes = all(digits) and not all(map(str.isdecimal, texts))
    if not are_codes and len(codes) > _MOST_SAMPLES_EACH * len(texts):
        return False  # Clusters of cells, most likely.
    if not all(digits):
        return len(texts) >= _MANY_WORDS and all(" " not in text for text in texts)
    if is_classes and are_codes:
        return True
    # A score, or a numbered visit, from which the target was made follows the target's order.
    ordered = target[firsts][
        np.argsort([int(found[0]) for found in digits if found], kind="stable")
    ]
    if is_classes:
        return np.count_nonzero(np.diff(ordered)) > target.max()
    return not ((np.diff(ordered) >= 0).all() or (np.diff(ordered) <= 0).all())
