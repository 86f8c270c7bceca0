"""The slow steps: the fit at the start, and a new one from the answers."""

import numpy as np

from ccjax.base import blas
from ccjax.geometry import landmarks
from ccjax.geometry.projection import Projection, fit_projection
from ccjax.models.base import Parameters
from ccjax.models.default import space
from ccjax.models.default.calibration import Calibration
from ccjax.models.default.fit import Fit
from ccjax.models.default.pieces import Pieces, central, first_pieces
from ccjax.models.default.posterior import Posterior
from ccjax.models.default.settings import Settings
from ccjax.state import Problem

# A metric that is learned from guesses entrenches them. So it is timid at first, and half as bold
# as it can be after so many answers for each column.
_HALF_BOLD = 0.85
# How much a landmark that no answer places then counts towards it, if its cluster is clear.
_GUESS_TRUST = 0.2, 0.9
# A piece that no answer mentions is given up once its merge is this likely, or it is this small.
_ABSORBED, _VANISHED = 0.7, 1
# The least likely of those are spared, so that a rare kind still gets its question.
_SPARED = 10
_MOST_OVERFLOW = 50_000


@blas.one_thread()
def start(problem: Problem, settings: Settings) -> Fit:
    """The fit before any answer."""
    features, (order, projection) = problem.features, _order_and_projection(problem, settings)
    chosen = landmarks.choose(
        order,
        settings.most_landmarks,
        lambda i: projection.plain(projection(features[i])),
        problem.seed,
    )
    built = space.build(features, projection, chosen, problem.original, settings)
    pieces = first_pieces(built, problem.n_clusters)
    return Fit(settings, built, pieces, order, Calibration(), 0, np.zeros(0, int))


@blas.one_thread()
def refit(posterior: Posterior, problem: Problem) -> Fit:
    """Learns new pieces, a metric and a calibration, on features that may have changed."""
    fit, settings = posterior.fit, posterior.fit.settings
    order, projection, built = fit.order, fit.space.projection, fit.space
    if problem.features is not built.features:
        order, projection = _order_and_projection(problem, settings)
    prototypes = problem.original[_prototypes(posterior)]
    mentioned = problem.original[posterior.mentioned[0]]
    chosen = _make_room(order, problem.original[built.landmarks], prototypes, mentioned, settings)
    if problem.features is not built.features or not np.array_equal(chosen, built.landmarks):
        built = space.build(problem.features, projection, chosen, problem.original, settings)

    chances, n_seen = posterior.chances_of(chosen), len(posterior.evidence.pairs)
    pieces = _pieces(posterior, chosen, chances, _prototypes(posterior))
    if settings.learned_share:
        boldness = 1 - 0.5 ** (n_seen / (_HALF_BOLD * projection.basis.shape[1])) ** 1.5
        faith = float(np.interp(boldness, (0, 1), _GUESS_TRUST))
        metric = space.best_metric(built, *_teaching(chances, faith), boldness)
        if space.is_worth_changing(built, metric):
            built = space.with_metric(built, metric, settings)
    # A prototype that no answer mentions is still free to move to the middle of its piece.
    is_free = ~np.isin(pieces.prototypes, posterior.evidence.pairs)
    is_free &= np.isin(np.arange(len(is_free)), pieces.of_landmark)
    middles = central(built, pieces.of_landmark, len(is_free))
    is_free &= ~np.isin(middles, [*posterior.evidence.pairs.ravel(), *posterior.evidence.unsure])
    pieces = pieces._replace(prototypes=np.where(is_free, middles, pieces.prototypes))
    items = posterior.mentioned[0]
    overflow = items[built.row_of[items] < 0][:_MOST_OVERFLOW]
    calibration = _calibration(posterior) if settings.calibrates else fit.calibration
    return Fit(settings, built, pieces, order, calibration, n_seen, overflow)


@blas.one_thread()
def restore(problem: Problem, parameters: Parameters, settings: Settings) -> Fit:
    """The fit that had these parameters."""
    order, projection = _order_and_projection(problem, settings)
    chosen = parameters["landmarks"]
    built = space.build(problem.features, projection, chosen, problem.original, settings)
    if "metric" in parameters:
        built = space.with_metric(built, parameters["metric"], settings)
    return Fit(
        settings,
        built,
        Pieces(parameters["pieces"], parameters["prototypes"]),
        order,
        Calibration(parameters["calibration"]),
        int(parameters["n_seen"]),
        parameters["overflow"],
    )


def _order_and_projection(problem: Problem, settings: Settings) -> tuple[np.ndarray, Projection]:
    order = np.random.default_rng(problem.seed).permutation(np.unique(problem.original))
    return order, fit_projection(problem.features[order[: settings.most_landmarks]])


def _make_room(
    order: np.ndarray,
    present: np.ndarray,
    prototypes: np.ndarray,
    mentioned: np.ndarray,
    settings: Settings,
) -> np.ndarray:
    """The landmarks, with the prototypes, and with `mentioned` items in up to half of all places.

    Those that give way come first in `order`, where they were drawn uniformly.
    """
    is_wanted = np.isin(order, mentioned)
    is_present = np.isin(order, present)
    is_new = is_wanted & ~is_present
    is_new &= is_new.cumsum() <= settings.most_landmarks // 2 - (is_wanted & is_present).sum()
    is_needed = (is_wanted & is_present) | is_new | np.isin(order, prototypes)
    fills = is_present & ~is_needed
    fills &= fills[::-1].cumsum()[::-1] <= settings.most_landmarks - is_needed.sum()
    return order[is_needed | fills]


def _prototypes(posterior: Posterior) -> np.ndarray:
    """The prototypes worth keeping, and one for each opened cluster that is surely a kind."""
    clusters, evidence = posterior.clusters, posterior.evidence
    is_absorbed = np.zeros(len(clusters.nodes), bool)
    ranked = sorted((m for m in clusters.merges if m.chance > _ABSORBED), key=lambda m: m.chance)
    is_absorbed[[merge.gone for merge in ranked[_SPARED:]]] = True
    has_vanished = (posterior.sizes[clusters.of_piece] <= _VANISHED) & (posterior.sizes.max() > 1)
    is_spent = is_absorbed[clusters.node_of] | has_vanished
    is_spent &= ~np.isin(clusters.prototypes, evidence.pairs)
    opened = posterior.heads[len(clusters) :]
    founders = [evidence.members[group][0] for group in opened[posterior.is_kind[opened]]]
    return np.r_[clusters.prototypes[~is_spent], founders].astype(int)


def _pieces(
    posterior: Posterior, chosen: np.ndarray, chances: np.ndarray, prototypes: np.ndarray
) -> Pieces:
    """A landmark stays in its piece if that is in its likeliest cluster, or takes the nearest."""
    old = posterior.space
    rows, clusters = old.rows(chosen), chances.argmax(axis=1) - 1
    is_own = posterior.cluster_of[posterior.evidence.groups(prototypes)][:, None] == clusters
    former = np.r_[posterior.clusters.prototypes, -1][posterior.fit.pieces.of_landmark[rows]]
    merit = np.stack([old.likeness(row)[rows] for row in old.rows(prototypes)])
    merit += (prototypes[:, None] == former) + 2 * (prototypes[:, None] == chosen)
    best = np.where(is_own, merit, -np.inf).argmax(axis=0)
    return Pieces(np.where(is_own.any(axis=0), best, -1), prototypes)


def _teaching(chances: np.ndarray, faith: float) -> tuple[np.ndarray, np.ndarray]:
    """(m,) each landmark's cluster, and how far the metric may rely on that."""
    classes, best = chances[:, 1:].argmax(axis=1), chances[:, 1:].max(axis=1)
    lead = np.maximum(best - np.partition(chances, -2, axis=1)[:, -2], 0)
    trust = np.where(best == 1, 1, faith * lead**2)
    # A cluster of one has no scatter, and would make the others' look small.
    totals = np.bincount(classes, trust)[classes]
    return classes, trust * totals / (totals + 1) + 1e-6


def _calibration(posterior: Posterior) -> Calibration:
    """Judges the chances by the items first mentioned since the last refit, which it never saw."""
    evidence, regressed, fit = posterior.evidence, posterior.regressed, posterior.fit
    seen = np.r_[evidence.pairs[: fit.n_seen].ravel(), posterior.clusters.prototypes]
    groups = evidence.groups(regressed.items)
    is_test = ~np.isin(regressed.items, seen) & np.isin(groups, posterior.clusters.nodes)
    is_test &= evidence.is_tried[regressed.items]
    clusters = posterior.cluster_of[groups[is_test]]
    tied = (np.eye(len(posterior.heads)) + posterior.merge_chances)[clusters]
    is_fresh = ~np.isin(posterior.loose, evidence.groups(seen))
    is_fresh &= np.isin(posterior.loose, evidence.groups(np.flatnonzero(evidence.is_tried)))
    left_out = regressed.left_out[is_test]
    left_out[:, 0] *= posterior.surprise
    chances = np.r_[left_out, posterior.priors[is_fresh]]
    likelihoods = np.r_[np.c_[np.zeros(len(tied)), tied], posterior.likelihoods[is_fresh]]
    return fit.calibration.updated(chances, np.minimum(likelihoods, 1))
