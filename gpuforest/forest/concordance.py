"""Harrell's C for many sets of rows at once, in time n·log n.

Two rows are *comparable* if one has an event before the other's time, or at the time when the other
is censored. The pair is *discordant* if the earlier row has the lower risk, and half so if their
risks are equal. C is 1 less the discordant share of the comparable pairs.

Rows come as their `survival_codes`, ascending within each set, and their risks as ranks from 0.
"""

from typing import NamedTuple

import numpy as np

_PIECE = 1 << 16  # rows of whole sets, which stay in cache


class Pairs(NamedTuple):
    """Counts of pairs, for each row or each set."""

    discordant: np.ndarray
    comparable: np.ndarray

    @property
    def error(self) -> np.ndarray:
        """1 − C, or NaN where no pair is comparable."""
        return self.discordant / np.where(self.comparable > 0, self.comparable, np.nan)


def survival_codes(y: np.ndarray) -> np.ndarray:
    """For each time and event in y: twice the event times up to it, plus 1 if it is censored."""
    is_event = y[:, 1] > 0
    return 2 * np.unique(y[is_event, 0]).searchsorted(y[:, 0], "right") + ~is_event


def dense_ranks(risks: np.ndarray) -> np.ndarray:
    """Each risk's place among the distinct ones of its row of a matrix."""
    order = np.argsort(risks, axis=1)
    ordered, ranks = np.take_along_axis(risks, order, 1), np.zeros(risks.shape, np.int32)
    np.put_along_axis(ranks, order[:, 1:], np.cumsum(ordered[:, 1:] != ordered[:, :-1], axis=1), 1)
    return ranks


def pairs_by_set(codes: np.ndarray, ranks: np.ndarray, sizes: np.ndarray) -> Pairs:
    """For sets of these sizes, one after another."""
    ends = np.cumsum(sizes)
    found = Pairs(np.zeros(len(sizes)), np.zeros(len(sizes)))
    for sets in np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(ends // _PIECE)) + 1):
        if len(sets):
            rows = slice(ends[sets[0]] - sizes[sets[0]], ends[sets[-1]])
            events, counts = _with_later(codes[rows], ranks[rows], sizes[sets])
            owner = np.arange(len(sets)).repeat(sizes[sets])[events]
            for total, count in zip(found, counts, strict=True):
                total[sets] = np.bincount(owner, count, len(sets))
    return found


def errors_of(y: np.ndarray, risks: np.ndarray) -> np.ndarray:
    """1 − C for each row of `risks`, which is [sets, rows] and has NaN for a row to leave out."""
    codes = survival_codes(y)
    order = np.argsort(codes, kind="stable")
    risks = risks[:, order]
    known = ~np.isnan(risks)
    ranks, codes = dense_ranks(risks)[known], np.broadcast_to(codes[order], risks.shape)[known]
    return pairs_by_set(codes, ranks, known.sum(axis=1)).error


def pairs_by_row(y: np.ndarray, risks: np.ndarray) -> Pairs:
    """The pairs that each row is in, as the earlier or the later, for `risks` of [sets, rows]."""
    (n_sets, n_rows), codes = risks.shape, survival_codes(y)
    order = np.argsort(codes, kind="stable")
    ranks, codes = dense_ranks(risks[:, order]).ravel(), codes[order]
    events, with_later = _with_later(np.tile(codes, n_sets), ranks, np.full(n_sets, n_rows))
    own_events = codes[codes % 2 == 0]
    first = (np.arange(n_sets) * len(own_events)).repeat(n_rows)
    n_earlier = np.tile(own_events.searchsorted(codes), n_sets)
    lower, equal = _count_lower(ranks[events], first, first + n_earlier, ranks)
    found, back = Pairs(lower + equal / 2, n_earlier + 0.0), np.argsort(order)
    for total, count in zip(found, with_later, strict=True):
        total[events] += count
    return Pairs(*(each.reshape(risks.shape)[:, back] for each in found))


def _with_later(
    codes: np.ndarray, ranks: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, Pairs]:
    """The rows that have an event, and their pairs with later rows."""
    events, ends = np.flatnonzero(codes & 1 == 0), np.cumsum(sizes)
    ends_tie = np.append(codes[1:] != codes[:-1], True)  # a row is the last of its code in its set
    ends_tie[ends - 1] = True
    first = np.flatnonzero(ends_tie)[(np.cumsum(ends_tie) - ends_tie)[events]] + 1
    stop = ends.repeat(sizes)[events]
    lower, equal = _count_lower(ranks, first, stop, ranks[events])
    return events, Pairs(stop - first - lower - equal / 2, stop - first)


def _count_lower(
    values: np.ndarray, first: np.ndarray, stop: np.ndarray, limit: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How many of ``values[first:stop]`` are below each limit, and how many equal it.

    This is a wavelet matrix. From the highest bit down, the values with a 0 there are moved to the
    front, in order. Those of a range that agree with its limit so far are then still a range.
    """
    largest = int(max(values.max(initial=0), limit.max(initial=0)))
    values, limit = (each.astype(np.min_scalar_type(largest)) for each in (values, limit))
    lower, zeros = np.zeros(len(limit), np.int32), np.zeros(len(values) + 1, np.int32)
    ends = np.array([first, stop], np.int32)
    for bit in reversed(range(largest.bit_length())):
        is_zero, is_one = values & 1 << bit == 0, (limit >> bit & 1).astype(np.int32)
        np.cumsum(is_zero, out=zeros[1:])
        before = zeros.take(ends)
        lower += is_one * (before[1] - before[0])
        ends = before + is_one * (zeros[-1] + ends - 2 * before)
        values = np.concatenate([values.compress(is_zero), values.compress(~is_zero)])
    return lower, ends[1] - ends[0]
