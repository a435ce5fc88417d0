"""The keys and permutations of `gpuforest_kernels.randomness`, compiled."""

from typing import NamedTuple

from numba import float64, int32, int64, uint32, uint64

from ..randomness import FEW, GOLDEN, MIX_1, MIX_2, ROUNDS, SCRAMBLE_1, SCRAMBLE_2, SCRAMBLE_3
from .compiling import inline
from .lanes import (
    LANES,
    Lanes,
    convert,
    lane_numbers,
    leading_zeros,
    minimum,
    reinterpret,
    splat,
    store,
    where,
)
from .spans import Span, scratch


@inline
def _mix(state: Lanes) -> Lanes:
    """Of one uint64, or of lanes of them."""
    state = (state ^ (state >> uint64(30))) * MIX_1
    state = (state ^ (state >> uint64(27))) * MIX_2
    return state ^ (state >> uint64(31))


@inline
def derive(key: int, index: int) -> int:
    return _mix(uint64(key) + (uint64(index) + uint64(1)) * GOLDEN)


@inline
def derive_each(keys: Lanes, index: int) -> Lanes:
    return _mix(keys + (uint64(index) + uint64(1)) * GOLDEN)


@inline
def uniforms(key: int, first: int) -> Lanes:
    """``uniform(derive(key, i))`` for `first` and the next 15 numbers."""
    keys = _mix((convert(lane_numbers(), uint64) + (first + 1)) * GOLDEN + key)
    return convert(reinterpret(keys >> 11, int64), float64) * 2.0**-53


@inline
def _scramble(number: Lanes) -> Lanes:
    number *= SCRAMBLE_1
    return (number ^ (number >> 15)) * SCRAMBLE_2


@inline
def _ticket(number: Lanes, low: int, high: int) -> Lanes:
    scrambled = _scramble(number + low) ^ high
    return (scrambled ^ (scrambled >> 16)) * SCRAMBLE_3


@inline
def _rotate(place: Lanes, line: Lanes, length: Lanes) -> Lanes:
    place += ((_scramble(line) >> 16) * length) >> 16
    return minimum(place, place - length)  # unsigned, so the wrong one is huge


@inline
def _permute(place: Lanes, low: int, high: int, size: int) -> Lanes:
    bits = (64 - leading_zeros(size - 1)) // 2
    width, full_rows, rest = 1 << bits, size >> bits, size & ((1 << bits) - 1)
    place = minimum(place, place - size)
    row, column = place >> bits, place & (width - 1)
    for _ in range(ROUNDS):
        column = _rotate(column, row + low, where(row < full_rows, splat(width, uint32), rest))
        low += high
        height = where(column < rest, splat(full_rows + 1, uint32), full_rows)
        row = _rotate(row, column + low, height)
        low += high
    return reinterpret((row << bits) | column, int32)


@inline
def _rank(own: Lanes, tickets: Span, size: int) -> Lanes:
    rank = splat(0, int32)
    for other in range(size):
        rank = where(own > tickets[other], rank + 1, rank)
    return rank


@inline
def shuffle(first: int, key: int, size: int) -> Lanes:
    """Where the permutation sends `first` and the next 15 numbers, as int32."""
    numbers = reinterpret(lane_numbers(), uint32)
    low, high = uint64(key), uint64(key) >> uint64(32)
    if size <= FEW:
        tickets = scratch(FEW, uint32)
        for at in range(0, size, LANES):
            store(tickets, at, _ticket(numbers + at, low, high))
        return _rank(_ticket(numbers + first, low, high), tickets, size)
    return _permute(numbers + first + ((high * uint64(size)) >> uint64(32)), low, high, size)


class Shuffles(NamedTuple):
    """Sixteen permutations, one in each lane."""

    low: Lanes
    high: Lanes
    offset: Lanes
    tickets: Span


@inline
def prepare_shuffles(keys: Lanes, size: int, room: Span) -> Shuffles:
    """For uint64 `keys`. There must be `room` for `FEW` lanes of uint32."""
    low, high = convert(keys, uint32), convert(keys >> 32, uint32)
    for number in range(size if size <= FEW else 0):
        room[number] = _ticket(splat(number, uint32), low, high)
    return Shuffles(low, high, convert((keys >> 32) * size >> 32, uint32), room)


@inline
def shuffle_each(numbers: Lanes, shuffles: Shuffles, size: int) -> Lanes:
    """Where each permutation sends its lane's number. Both are int32."""
    own, low, high = reinterpret(numbers, uint32), shuffles.low, shuffles.high
    if size <= FEW:
        return _rank(_ticket(own, low, high), shuffles.tickets, size)
    return _permute(own + shuffles.offset, low, high, size)
