"""What each track of a site probably is, whatever share of the traffic is friendly.

A site moves the scores of friends and strangers alike, so the library's threshold no longer parts
them. But each track can be scored again without the type that it names. To that library it is
certainly a stranger, and so these decoys show how strangers score at this very site. Tracks that
stand out from the decoys are friends, and their share is estimated along with the rest, as in a
target-decoy search. Answers then spread to the tracks that are linked to them.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import expit, logit, ndtr

from rangeguard.core.profiles import Array
from rangeguard.field.links import Links

# These were chosen on random worlds, and on vehicles and airliners, each with days of mixed
# traffic, of strangers alone, and of one stranger alone.
# How far novelty, votes and answers reach along the links.
NOVELTY_PULL, VOTES_PULL, ANSWERS_PULL = 0.4, 2.0, 4.0
# A friend and its neighbours keep naming one type. Naming none counts as this many spreads.
WANDERING_WEIGHT = 2.0
# An answer on a track's very twin outweighs its scores this many times.
ANSWER_WEIGHT = 3.0
# Friends can be told from strangers only this many spreads apart. Any nearer, and the mixture
# would find friends in every crowd of strangers.
LEAST_SEPARATION = 1.5
WRONG_ANSWERS = 0.1
# An answer is followed from this trust on.
FOLLOWED = 0.6
# Whatever its scores and links say, a track may be a variant of the type that it names, of any
# other type, or a stranger, with about these odds. An answer must beat them to be doubted.
VARIANT, MISNAMED, TWIN = 0.15, 0.03, 0.02
ROUNDS = 20
# A track is adopted at this belief, if only 1% of the decoys would stand out as far by themselves.
# Real strangers include near twins, and up to 5% of them did.
SURE, STANDS_OUT = 0.8, 2.3
# Its type must have this share of that belief.
NAMED = 0.6
# The answers on its neighbours vouch for a track, or denounce it, from this weight on.
HEARD = 0.3
# A stranger is clear at this belief, if its scores or its neighbours' answers alone say as much.
CLEAR = 0.95
# A variant of a known type can score as a typical stranger does, but is seldom odder than this.
ODDER = -0.5
# A stranger can be the near twin of one type, so the other types must bear witness to the site:
# their tracks' standings, within these limits, must add up to this much for each of the day's.
WITNESS, WITNESS_STANDING = 0.3, (2.0, 6.0)
# A short day measures its strangers poorly, so it must show as much as one this much longer.
FEW_TRACKS = 20


@dataclass(frozen=True, eq=False)
class Impressions:
    """What a library makes of each track."""

    novelty: Array
    """The mean over its profiles."""
    votes: Array
    """(tracks, types): the share of its profiles that are closest to each type."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """All that is known of a site's tracks before any answer."""

    novelty: Array
    """(tracks, 2): of each track and of its decoy, which lacks the type that the track names."""
    oddness: Array
    """The same with wandering between types added, and each smoothed over the links."""
    has_decoys: bool
    """A library of one type has none."""
    naming: Array
    """(tracks, types): which type each track is, if it is a friend."""
    kinship: sparse.csr_array

    @classmethod
    def of(cls, links: Links, own: Impressions, decoys: Impressions | None) -> Self:
        near, around = links.smoother(NOVELTY_PULL), links.smoother(VOTES_PULL)
        both, types = (own, decoys or own), own.votes.shape[1]
        novelty = np.column_stack([each.novelty for each in both])
        wandering = np.column_stack([1 - (around @ each.votes).max(axis=1) for each in both])
        # Of two types, a decoy has only one left to name, and so shows nothing of wandering.
        weight = WANDERING_WEIGHT * max(types - 2, 0) / max(types - 1, 1)
        naming = (near @ own.votes) ** 2 + 0.02 / types
        return cls(
            novelty,
            near @ novelty + weight * novelty.std() * wandering,
            decoys is not None,
            naming / naming.sum(axis=1, keepdims=True),
            ANSWER_WEIGHT * links.kinship(ANSWERS_PULL),
        )


@dataclass(frozen=True, eq=False)
class Beliefs:
    chances: Array
    """(tracks, types + 1): that it is of each type and, last, that it is a stranger."""
    standing: Array
    """How far it stands out from the site's strangers, in their spreads."""
    is_adopted: Array
    is_clear_stranger: Array
    trust: Array
    """The chance that its answer is right; 0 without one."""

    @property
    def friendly(self) -> Array:
        return np.asarray(1 - self.chances[:, -1])

    @property
    def types(self) -> Array:
        """Each track's type, if it is a friend."""
        return np.asarray(self.chances[:, :-1].argmax(axis=1))


def believe(evidence: Evidence, answers: Array, *, needs_witnesses: bool = True) -> Beliefs:
    """`answers`, (tracks, types + 1), marks what each track was said to be, if anything."""
    beliefs = _believe(evidence, answers)
    is_sure = (beliefs.friendly > SURE) & (beliefs.standing > WITNESS_STANDING[0])
    sure = beliefs.standing.clip(max=WITNESS_STANDING[1]) * is_sure
    by_type = np.bincount(beliefs.types, sure)
    is_witnessed = by_type.sum() - by_type.max() >= WITNESS * (len(sure) + FEW_TRACKS)
    is_vouched = (answers[:, by_type.argmax()] & (beliefs.trust > SURE)).any()
    if is_witnessed or is_vouched or not needs_witnesses:
        return beliefs
    return _believe(replace(evidence, has_decoys=False), answers)


def _believe(evidence: Evidence, answers: Array) -> Beliefs:
    """Expectation and maximisation. Without decoys, only an answer can show that friends came."""
    has_friends = evidence.has_decoys or answers[:, :-1].any()
    friendly = np.full(len(answers), 1.0 if evidence.has_decoys else 0.5)
    trust = answers.any(axis=1).astype(float)
    for turn in range(ROUNDS):
        standing = _standing(evidence.oddness, friendly, evidence.has_decoys)
        odds = _log_odds(standing, friendly) if turn else 2 * standing - 2
        share = (friendly.sum() + 1) / (len(friendly) + 2) if turn else 0.5
        by_scores = expit(logit(share) + odds) * has_friends
        prior = np.c_[evidence.naming * by_scores[:, None], 1 - by_scores]
        chances, trust, told = _with_answers(prior, answers, trust, evidence)
        friendly = 1 - chances[:, -1]

    is_vouched = answers[:, :-1].any(axis=1) | (told[:, :-1].sum(axis=1) > HEARD)
    # Links lend a stranger the looks of its neighbours, most of all on a short day.
    stands_out = _standing(evidence.novelty, friendly, evidence.has_decoys) > STANDS_OUT
    is_named = chances[:, :-1].max(axis=1) > NAMED * friendly
    is_adopted = (friendly > SURE) & is_named & (stands_out | is_vouched)
    # Where no friend was found, nothing says that a friend would have looked any better.
    is_unlike_friends = (odds < -logit(CLEAR)) & (standing < ODDER) & is_adopted.any()
    is_denounced = (told[:, -1] > HEARD) | answers[:, -1]
    needed = np.select([answers[:, -1], is_denounced & (by_scores < 0.5)], [FOLLOWED, SURE], CLEAR)
    is_clear = (chances[:, -1] > needed) & (is_unlike_friends | is_denounced)
    return Beliefs(chances, standing, is_adopted, is_clear, trust)


def _standing(scores: Array, friendly: Array, has_decoys: bool) -> Array:
    """How far each track stands out from the site's strangers, in their spreads.

    A friend's decoy is a fair stranger. A stranger's decoy has lost the best of its wrong matches
    and would flatter it, so there the track itself is the sample.
    """
    weights = np.r_[1 - friendly, friendly * has_decoys] + 1e-9
    values = scores.T.ravel()
    low, centre = _quantiles(values, weights, ndtr(np.array([-1, 0])))
    # The friendly side matters most, but few tracks measure it poorly.
    spread = (centre - low + _moments(values, weights)[1]) / 2
    return np.asarray((centre - scores[:, 0]) / max(spread, 1e-9))


def _log_odds(standing: Array, friendly: Array) -> Array:
    """The log ratio of the friends' normal density to the strangers', which is standard."""
    centre, spread = _moments(standing, friendly + 1e-9)
    centre = max(centre, LEAST_SEPARATION)
    spread = float(np.clip(spread, 1, centre / LEAST_SEPARATION))
    # Below this the wider density would win again, though no friend is odder than all strangers.
    standing = np.maximum(standing, -centre / max(spread**2 - 1, 1e-9))
    return np.asarray((standing**2 - ((standing - centre) / spread) ** 2) / 2 - np.log(spread))


def _with_answers(
    prior: Array, answers: Array, trust: Array, evidence: Evidence
) -> tuple[Array, Array, Array]:
    """The chances, each answer's trust, and the weight that its neighbours' answers give."""
    rows, classes = np.flatnonzero(answers.any(axis=1)), answers.shape[1]
    said = answers * np.c_[evidence.naming, np.ones(len(answers))]
    told = evidence.kinship @ (said * (trust / (said.sum(axis=1) + 1e-12))[:, None])
    chances = (prior + told) / (1 + told.sum(axis=1, keepdims=True))
    # A track is no kin of itself, so each answer is weighed against all else that is known.
    surprises = VARIANT * evidence.naming[rows] + MISNAMED / (classes - 1)
    expected = chances[rows] + np.c_[surprises, np.full(len(rows), TWIN)]
    likelihood = np.where(answers[rows], 1 - WRONG_ANSWERS, WRONG_ANSWERS / max(classes - 1, 4))
    chances[rows] = expected * likelihood / (expected * likelihood).sum(axis=1, keepdims=True)
    return chances, (chances * answers).sum(axis=1), told


def _moments(values: Array, weights: Array) -> tuple[float, float]:
    mean = np.average(values, weights=weights)
    return float(mean), float(np.sqrt(np.average((values - mean) ** 2, weights=weights)))


def _quantiles(values: Array, weights: Array, shares: Array) -> Array:
    order = np.argsort(values)
    middles = np.cumsum(weights[order]) - weights[order] / 2
    return np.asarray(np.interp(shares * weights.sum(), middles, values[order]))
