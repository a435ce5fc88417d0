"""Finding, pairing and listing the names of columns and samples."""

import difflib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from itertools import accumulate

from gpuforest.data.schema import listed

_GAP, _R_PREFIX, _NOT_WORD = map(re.compile, (r"[\s_.\-]+", r"^X(?=\d)", r"\W"))
_MAXQUANT_PREFIX = re.compile(r"^(LFQ[ .]i|I)ntensity[ .]")
_RAW_DATA_SUFFIX = re.compile(
    r"([._]?Aligned\.\S*|([._](sorted|markdup))*)\.(bam|sam|cram|cel)(\.gz)?$", re.I
)
_LISTED_LETTERS = 160
#: Names, as `fold` gives them, of real quantities that often come in a few whole steps.
QUANTITY = re.compile(
    r"(.* )?(year|month|week|day|hour|minute|second|time|time ?point|age|dose|concentration|depth"
    r"|rank|temperature)s?( .*)?"
)


class AbsentNameError(ValueError):
    """A name that the user gave is not there."""


class AbsentFeaturesError(ValueError):
    """The data lack features that a model needs."""


def listing(names: Iterable[object], limit: int = 20) -> str:
    """As many names as fit in about two lines, up to `limit`, and how many more there are."""
    names = list(names)
    shown = [str(name)[:80] for name in names[:limit]]
    n_fitting = sum(end <= _LISTED_LETTERS for end in accumulate(len(name) + 4 for name in shown))
    return listed([*shown, *names[limit:]], n_fitting)


def describe_column(name: str) -> str:
    """How a message refers to a column."""
    return f"column {name!r}" if name else "the row names"


def fold(name: str) -> str:
    """The name for loose comparison: "Sample_ID" and "sample.id" both give "sample id"."""
    return _GAP.sub(" ", unicodedata.normalize("NFKC", name).casefold()).strip()


def _as_r_spells_it(name: str) -> str:
    """A key that survives R's `make.names` and file suffixes: "X01.a" and "01-a.bam" share one."""
    if "." in name and _RAW_DATA_SUFFIX.search(name):
        name = _RAW_DATA_SUFFIX.sub("", re.split(r"[/\\]", name)[-1])
    name = _R_PREFIX.sub("", unicodedata.normalize("NFKC", _MAXQUANT_PREFIX.sub("", name)))
    return _NOT_WORD.sub(".", name).casefold()


def find_named(wanted: Iterable[str], names: Sequence[str]) -> set[int]:
    """The positions of the `wanted` names. One with no exact match gets all its loose matches."""
    if not (exact := set(wanted)):
        return set()
    found = {j for j, name in enumerate(names) if name in exact}
    if not (keys := set(map(fold, exact.difference(names[j] for j in found)))):
        return found
    if len(names) > 100 * len(keys):  # One search of all the names mostly spares folding each.
        gap, joined = r"[\s_.\-]", unicodedata.normalize("NFKC", "\0".join(["", *names, ""]))
        either = "|".join(f"{gap}+".join(map(re.escape, key.split())) for key in keys)
        if not re.search(f"\0{gap}*({either}){gap}*\0", joined.casefold()):
            return found
    return found | {j for j, name in enumerate(names) if fold(name) in keys}


def not_found(role: str, name: str, names: Sequence[str], source: str) -> ValueError:
    spellings = {fold(other): other for other in names if other}
    nearest = difflib.get_close_matches(fold(name), spellings, n=1)
    hint = (
        f"Did you mean {spellings[nearest[0]]!r}?"
        if nearest
        else f"The names there are {listing(spellings.values())}."
    )
    return AbsentNameError(f"The {role} {name!r} is not in {source}. {hint}")


def pair(wanted: Sequence[str], offered: Sequence[str]) -> dict[int, int]:
    """Map positions in `wanted` to positions in `offered`.

    Equal names pair first. The rest pair by looser spelling only where it is one to one.
    """
    position = {name: j for j, name in enumerate(offered) if name}
    pairs = {i: position[name] for i, name in enumerate(wanted) if name in position}
    if len(pairs) == len(wanted) or len(set(pairs.values())) == len(offered):
        return pairs
    left, right = _by_spelling(wanted, pairs), _by_spelling(offered, set(pairs.values()))
    for key, members in left.items():
        if len(members) == 1 and len(right.get(key, ())) == 1:
            pairs[members[0]] = right[key][0]
    return pairs


def _by_spelling(names: Sequence[str], paired: Container[int]) -> dict[str, list[int]]:
    members = defaultdict(list)
    for i, name in enumerate(names):
        if name and i not in paired:
            members[_as_r_spells_it(name)].append(i)
    return members


def spelling_notes(
    wanted: Sequence[str], offered: Sequence[str], pairs: dict[int, int]
) -> list[str]:
    """A note, if any names were paired by looser spelling."""
    loose = [(offered[j], wanted[i]) for i, j in pairs.items() if offered[j] != wanted[i]]
    if not loose:
        return []
    return [f"Names matched by spelling: {len(loose):,}, as {loose[0][0]!r} to {loose[0][1]!r}."]


def repeated(names: Sequence[str]) -> list[str]:
    if len(set(names)) == len(names):
        return []
    return [name for name, count in Counter(names).items() if count > 1]


def make_unique(names: Sequence[str]) -> list[str]:
    """Number the repeats as R does, TP53, TP53.1, passing over names that are in use."""
    used, result = set(names), []
    if len(used) == len(names):
        return list(names)
    last_number: dict[str, int] = {}
    for name in names:
        unique = name
        while name in last_number and unique in used:
            last_number[name] += 1
            unique = f"{name}.{last_number[name]}"
        last_number.setdefault(name, 0)
        result.append(unique)
    return result
