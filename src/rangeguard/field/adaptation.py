"""What an adaptation did, for people and for the service."""

from collections.abc import Iterator
from dataclasses import dataclass

from rangeguard.core.text import listing
from rangeguard.core.wording import counted, percent

MOST_CANDIDATES = 8


@dataclass(frozen=True)
class Candidate:
    """Tracks that seem to be of one type, which the library lacks."""

    label: str
    """What an answer called it; empty if none did."""
    tracks: list[str]


@dataclass(frozen=True)
class Adaptation:
    """Each of the day's tracks is adopted, a stranger, undecided or unjudged."""

    name: str
    """`remove` takes it, to undo this. Empty if nothing joined the library."""
    adopted: dict[str, list[str]]
    """The tracks that joined the library, by type."""
    strangers: list[str]
    """The tracks that were clearly of no known type."""
    undecided: list[str]
    unjudged: list[str]
    """The tracks that were too faint, empty or damaged."""
    doubted: list[str]
    """The tracks whose labels all else contradicts, and which were therefore not followed."""
    candidates: list[Candidate]
    false_alarms: tuple[float, float] | None
    """The range of the rate on such tracks, up to that if every undecided one is a friend.

    None if too few friends were found to set the threshold.
    """

    def lines(self) -> Iterator[str]:
        count = sum(map(len, self.adopted.values()))
        by_type = [f"{len(tracks):,} {name}" for name, tracks in self.adopted.items() if name]
        yield f"Adopted: {counted(count, 'track')}" + _detail(by_type, 12)
        yield f"Taken for strangers: {counted(len(self.strangers), 'track')}" + _detail(
            self.strangers
        )
        yield f"Undecided: {counted(len(self.undecided), 'track')}"
        if self.unjudged:
            yield f"Not judged: {counted(len(self.unjudged), 'track')}" + _detail(self.unjudged)
        if self.doubted:
            yield f"Labels to check, as all else contradicts them: {listing(self.doubted, 20)}"
        for number, each in enumerate(self.candidates[:MOST_CANDIDATES], 1):
            label = f", {each.label}" if each.label else ""
            yield f"Candidate type {number}{label}: tracks {listing(each.tracks, 20)}"
        if more := self.candidates[MOST_CANDIDATES:]:
            yield f"And {counted(len(more), 'smaller candidate')}"
        if self.false_alarms is None:
            yield (
                "Promised for this site: no rate, since too few tracks are surely of known types; "
                "label some with --ask and --answers"
            )
        else:
            low, high = map(percent, self.false_alarms)
            doubt = ", the most if every undecided track is a friend" if self.undecided else ""
            yield f"Promised for this site: {low} to {high} false alarms by track{doubt}"


def _detail(names: list[str], most: int = 8) -> str:
    return f" ({listing(names, most)})" if names else ""
