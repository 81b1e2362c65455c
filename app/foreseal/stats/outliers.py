"""Groups whose odds of the event are far from those of the other groups' like patients."""

import numpy as np
from scipy.special import ndtri

from foreseal.stats.estimate import Floats, Mask

_FAR, _CRUDE, _TAIL = 5, 2, 0.001
_LEAST_OVERLAP = 1 / 3


def outlying_groups(events: Floats, others: Floats) -> Mask:
    """Both are counts, with a row for each group and a column for each stratum.

    Each group is compared with the rest by Mantel and Haenszel's odds ratio and test. Its crude odds must differ the
    same way, or else it is the strata that are odd there, and not the events. One outlier can make ordinary groups
    look like outliers too, so the clearest goes first. Of two, that is the one nearer to having a single outcome.
    """
    found, limit = np.zeros(len(events), bool), -ndtri(_TAIL / len(events) / 2)
    rarer = np.minimum(events.sum(axis=1), others.sum(axis=1)) / np.maximum((events + others).sum(axis=1), 1)
    while (scores := _scores(events * ~found[:, None], others * ~found[:, None])).max() > limit:
        found[np.where(np.isclose(scores, scores.max()), rarer, np.inf).argmin()] = True
    return found


def _scores(events: Floats, others: Floats) -> Floats:
    """In standard errors, and 0 for a group whose odds are not far from the rest's."""
    all_events, all_others, size = events.sum(axis=0), others.sum(axis=0), events + others
    total = np.maximum(all_events + all_others, 2)
    more, fewer = (
        (ours * (theirs - own) / total).sum(axis=1)
        for ours, theirs, own in ((events, all_others, others), (others, all_events, events))
    )
    variance = (size * (total - size) * all_events * all_others / (total**2 * (total - 1))).sum(axis=1)
    with_event, without = events.sum(axis=1), others.sum(axis=1)
    crude_more, crude_fewer = with_event * (without.sum() - without), without * (with_event.sum() - with_event)
    commoner = (more > _FAR * fewer) & (crude_more > _CRUDE * crude_fewer)
    rarer = (fewer > _FAR * more) & (crude_fewer > _CRUDE * crude_more)
    # Where a group has few like patients elsewhere, one stratum that spans the gap between them would decide.
    own, whole = size.sum(axis=1), size.sum()
    overlaps = (size * (total - size) / total).sum(axis=1) * whole > _LEAST_OVERLAP * own * (whole - own)
    far = (commoner | rarer) & overlaps & (variance > 0)
    return np.where(far, (np.abs(more - fewer) - 0.5) / np.sqrt(np.where(far, variance, 1)), 0)
