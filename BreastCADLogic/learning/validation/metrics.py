"""How well held-out scores do: arms, comparisons, operating points, readers and subgroups."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...scoring.proportions import proportion_interval
from ..dataset import BIRADS_RANKS, Dataset, birads_rank, has_patients
from ..feature_table import patterns
from ..leaks import confounding
from ..settings import StudySettings
from ..statistics.auc import compare_aucs, estimate_auc
from ..statistics.binormal import Binormal, fit_binormal
from ..statistics.calibration import calibration_metrics, net_benefit
from ..statistics.comparison import holm, mcnemar_p
from ..statistics.roc import OPERATING_POINTS, empirical_auc, patient_draws, sensitivities
from .description import Metrics, characteristics, subgroups_of
from .engine import Arm, Scored

ALPHA = 0.05
GROUP_CATEGORIES = (2, 3, 4, 5)
ROC_RATES = np.linspace(0, 1, 101)
ROC_DRAWS = 250
MOST_IMPORTANCES = 20
DECISION_THRESHOLDS = np.arange(1, 61) / 100
DOWNGRADE_THRESHOLDS = (0.02, 0.05, 0.10, 0.20)
BIOPSY_RANK = BIRADS_RANKS["4A"]
READERS = Arm("readers", "Readers' BI-RADS", [], baseline=True)
MODEL_AND_READERS = Arm("model_and_readers", "Model and readers", [])


class ArmPair(NamedTuple):
    first: str
    second: str
    family: str = "arms"
    """P-values are corrected for the number of comparisons in their family."""


def headline(scored: Scored, prevalence: float | None = None) -> Metrics:
    """The discrimination and calibration of an arm that has rules applied."""
    data, probabilities = scored.data, scored.probabilities(prevalence)
    calibration = calibration_metrics(probabilities, data.lesion_labels, data.lesion_patients)
    return {**_auc(scored), "judged_on": data.counts(), "calibration": calibration}


def performance(
    arms: Sequence[Scored],
    comparisons: Sequence[ArmPair],
    settings: StudySettings,
    described: Sequence[str | None],
    *,
    score_groups: bool,
    joint: Scored | None = None,
) -> Metrics:
    """Every metric of a study. Those at the top level are the first arm's, which must have rules applied.

    Parameters
    ----------
    arms : each may cover other lesions; a comparison uses those that both of its arms cover.
    described : columns for the table of characteristics, beside the usual ones.
    joint : the scores whose rules join the first arm with the readers; by default its own.
    """
    model, joint = arms[0], joint or arms[0]
    data, named = model.data, patterns(settings.subgroups)
    strategies = {
        "model": model.probabilities(),
        "model_and_readers": joint.probabilities(log_ratios=joint.with_readers),
    }
    by_name = {each.arm.name: each for each in (*arms, *_reader_arms(joint, strategies["model_and_readers"]))}
    with_readers = [
        ArmPair(model.arm.name, "readers", "readers"),
        *(ArmPair("model_and_readers", part, "combination") for part in ("readers", model.arm.name)),
    ]
    calls = dict(zip(OPERATING_POINTS, map(majority, model.point_calls), strict=True))
    confounders = confounding(data)
    groupings = subgroups_of(data, [*named, *confounders], required=False)
    return {
        **headline(model),
        "judged_at_prevalence": model.prevalence,
        "per_row": _per_row(model),
        "roc": _roc(model, settings.seed),
        "size_roc": _roc(by_name["size"], settings.seed) if "size" in by_name else None,
        "operating_points": {name: rates(called, data) for name, called in calls.items()},
        "arms": [_arm(scored) for scored in by_name.values()],
        "comparisons": _comparisons(by_name, [*comparisons, *with_readers], settings.equivalence_margin),
        **_decisions(data, strategies, has_readers="readers" in by_name),
        "subgroups": [
            {"column": column, "group": group}
            | _subgroup(model, (groups == group).to_numpy(), calls["sensitivity_90"])
            for column, groups in groupings.items()
            for group in groups.cat.remove_unused_categories().cat.categories
        ],
        "confounding": confounders,
        "characteristics": characteristics(data, [*filter(None, described), *named]),
        "score_groups": _group_tables(model) if score_groups else None,
    }


def majority(calls: np.ndarray) -> np.ndarray:
    """One decision for each lesion from all repeats, so that counts are whole and match the rates."""
    return calls.mean(0) >= 0.5


def share(hits: np.ndarray, patients: np.ndarray, name: str) -> Metrics:
    if not len(hits):
        return {name: None, f"{name}_ci": None}
    return {name: hits.mean(), f"{name}_ci": proportion_interval(hits, patients)}


def rates(called: np.ndarray, data: Dataset) -> Metrics:
    """Sensitivity and its kin, with their intervals and counts, of a decision for each lesion."""
    malignant = data.lesion_labels == 1
    among = {
        "sensitivity": malignant,
        "specificity": ~malignant,
        "ppv": called,
        "npv": ~called,
        "accuracy": called | True,
    }
    metrics: Metrics = {}
    for name, counted in among.items():
        metrics |= share((called == malignant)[counted], data.lesion_patients[counted], name)
    return metrics | {
        "true_positives": (called & malignant).sum(),
        "false_negatives": (~called & malignant).sum(),
        "false_positives": (called & ~malignant).sum(),
        "true_negatives": (~called & ~malignant).sum(),
    }


def _auc(scored: Scored) -> Metrics:
    data = scored.data
    estimate = estimate_auc(scored.rankings, data.lesion_labels, data.lesion_patients, scored.variance_factor)
    return {"auc": estimate.auc, "auc_ci": estimate.interval}


def _arm(scored: Scored) -> Metrics:
    labels = scored.data.lesion_labels
    metrics = {
        "name": scored.arm.name,
        "title": scored.arm.title,
        "baseline": scored.arm.baseline,
        "features": scored.arm.keys,
        **scored.data.counts(),
        **_auc(scored),
        "auc_by_repeat": [empirical_auc(repeat, labels) for repeat in scored.rankings],
        "binormal": _mean_binormal(scored.rankings, labels),
        "own_cut": rates(majority(scored.calls), scored.data) if scored.calls is not None else None,
        "sensitivities": _heights(scored, np.ones((len(labels), 1)))[0].round(4),
    }
    selections = scored.selections
    if any(len(keys) < len(scored.arm.keys) for keys in selections):
        counts = Counter(key for keys in selections for key in keys)
        metrics |= {"selection_counts": dict(counts.most_common()), "selections": selections}
    if importances := [fit.importances for fit in scored.fits if fit.importances is not None]:
        means = np.mean(importances, axis=0)
        strongest = np.argsort(-means, kind="stable")[:MOST_IMPORTANCES]
        metrics["importances"] = {scored.arm.keys[column]: means[column] for column in strongest}
    return metrics


def _heights(scored: Scored, weights: np.ndarray) -> np.ndarray:
    labels = scored.data.lesion_labels
    return np.mean([sensitivities(repeat, labels, ROC_RATES, weights) for repeat in scored.rankings], axis=0)


def _roc(scored: Scored, seed: int) -> Metrics:
    """The curve, with the pointwise percentiles of a bootstrap of patients."""
    draws = patient_draws(scored.data.lesion_patients, scored.data.lesion_labels, ROC_DRAWS, seed)
    heights = _heights(scored, np.column_stack([np.ones(len(draws)), draws])).round(4)
    low, high = np.quantile(heights[1:], [0.025, 0.975], axis=0).round(4)
    return {"false_positive_rate": ROC_RATES.round(2), "sensitivity": heights[0], "low": low, "high": high}


def _mean_binormal(scores: np.ndarray, labels: np.ndarray) -> Metrics | None:
    fits = [fit for repeat in scores if (fit := fit_binormal(repeat, labels))]
    if len(fits) < len(scores):
        return None
    mean = Binormal(*np.mean([(fit.a, fit.b) for fit in fits], axis=0))
    return {"a": mean.a, "b": mean.b, "az": mean.az}


def _per_row(scored: Scored) -> Metrics:
    """Each view or outline judged alone, and each reader's outlines and categories."""
    data = scored.data

    def judge(scores: np.ndarray, rows: np.ndarray, variance_factor: float) -> Metrics:
        estimate = estimate_auc(scores[..., rows], data.labels[rows], data.patients[rows], variance_factor)
        return {"rows": rows.sum(), "auc": estimate.auc, "auc_ci": estimate.interval}

    readers, ranks = data.column("reader"), data.column("birads").map(birads_rank).to_numpy(float)
    by_reader = {}
    for reader in readers.unique() if readers.nunique() > 1 else ():
        if has_patients(data.subset(rows := (readers == reader).to_numpy())):
            by_reader[reader] = judge(scored.row_rankings, rows, scored.variance_factor)
            if has_patients(data.subset(read := rows & ~np.isnan(ranks))):
                by_reader[reader]["birads"] = judge(ranks, read, 1.0)
    every = np.ones(len(data.rows), dtype=bool)
    return judge(scored.row_rankings, every, scored.variance_factor) | {"by_reader": by_reader}


def _comparisons(arms: Mapping[str, Scored], comparisons: Sequence[ArmPair], margin: float) -> list[Metrics]:
    families = defaultdict(list)
    results = []
    for pair in comparisons:
        if {pair.first, pair.second} <= set(arms) and (
            compared := _compare(arms[pair.first], arms[pair.second])
        ):
            results.append(pair._asdict() | compared)
            families[pair.family].append(results[-1])
    for members in families.values():
        for result, adjusted in zip(members, holm([result["p"] for result in members]), strict=True):
            if adjusted < ALPHA:
                verdict = "superior" if result["difference"] > 0 else "inferior"
            else:
                verdict = "equivalent" if max(map(abs, result["difference_ci"])) <= margin else "inconclusive"
            bonferroni = result["mcnemar_p"] and min(1.0, result["mcnemar_p"] * len(members))
            result |= {"p_holm": adjusted, "mcnemar_p_bonferroni": bonferroni, "verdict": verdict}
    return results


def _compare(first: Scored, second: Scored) -> Metrics | None:
    first = first.subset(first.data.lesion_names.isin(second.data.lesion_names))
    if not has_patients(data := first.data):
        return None
    same = second.data.lesion_names.get_indexer(data.lesion_names)
    labels, patients = data.lesion_labels, data.lesion_patients
    factor = max(first.variance_factor, second.variance_factor)
    compared = compare_aucs(first.rankings, second.rankings[:, same], labels, patients, factor)
    auc = np.mean([empirical_auc(repeat, labels) for repeat in first.rankings])
    mcnemar = None
    if first.calls is not None and second.calls is not None:
        mcnemar = mcnemar_p(majority(first.calls) == labels, majority(second.calls)[same] == labels, patients)
    return {
        "lesions": len(labels),
        "aucs": [auc, auc - compared.difference],
        "difference": compared.difference,
        "difference_ci": compared.interval,
        "test": "DeLong" if len(set(patients)) == len(labels) else "Obuchowski",
        "p": compared.p,
        "mcnemar_p": mcnemar,
    }


def _reader_arms(model: Scored, joint_probabilities: np.ndarray) -> list[Scored]:
    """The readers' BI-RADS categories alone, and together with the model."""
    data, ranks = model.data, model.data.birads_ranks[None]
    readers = Scored.of_values(READERS, data, ranks, ranks >= BIOPSY_RANK)
    both = Scored.of_values(MODEL_AND_READERS, data, model.with_readers, joint_probabilities[None] >= 0.5)
    both.variance_factor = model.variance_factor
    return [scored for scored in (readers, both) if has_patients(scored.data)]


def _decisions(data: Dataset, strategies: Mapping[str, np.ndarray], *, has_readers: bool) -> Metrics:
    """What each strategy's probabilities would do to biopsies, on the lesions that any readers judged."""
    judged = ~np.isnan(data.birads_ranks) | (not has_readers)
    strategies = {name: each[judged] for name, each in strategies.items() if not np.isnan(each[judged]).any()}
    data = data.subset(judged[data.lesions])
    labels, patients, biopsied = data.lesion_labels, data.lesion_patients, data.birads_ranks >= BIOPSY_RANK
    choices = {name: each >= DECISION_THRESHOLDS[:, None] for name, each in strategies.items()}
    choices |= {"readers": biopsied} if has_readers else {}
    choices |= {"biopsy_all": np.ones(len(labels), dtype=bool)}
    benefits = {name: net_benefit(chosen, labels, DECISION_THRESHOLDS) for name, chosen in choices.items()}
    curve = {"lesions": len(labels), "thresholds": DECISION_THRESHOLDS, "net_benefit": benefits}

    benign, cancers = (biopsied & (labels == label) for label in (0, 1))
    downgrades = [
        {
            "by": name,
            "threshold": threshold,
            "biopsies_avoided": (spared := probabilities <= threshold)[benign].sum(),
            **share(spared[benign], patients[benign], "share_avoided"),
            "cancers_missed": spared[cancers].sum(),
            **share(spared[cancers], patients[cancers], "share_missed"),
        }
        for name, probabilities in strategies.items()
        for threshold in DOWNGRADE_THRESHOLDS
    ]
    counts = {"lesions": len(labels), "benign_biopsies": benign.sum(), "cancers_biopsied": cancers.sum()}
    return {"readers": counts | {"downgrades": downgrades} if has_readers else None, "decision_curve": curve}


def _subgroup(model: Scored, inside: np.ndarray, called: np.ndarray) -> Metrics:
    part = model.subset(inside)
    auc = _auc(part) if has_patients(part.data) else {"auc": None, "auc_ci": None}
    mean = {"mean_predicted": part.probabilities().mean()}
    return part.data.counts() | auc | mean | rates(called[inside], part.data)


def _group_tables(scored: Scored) -> Metrics:
    """Buchbinder's categories 2 to 5 with their observed rates, and against the readers' categories."""
    labels, categories = scored.data.lesion_labels, scored.groups[0] + GROUP_CATEGORIES[0]
    whole = {rank: int(category[0]) for category, rank in BIRADS_RANKS.items()}
    read = np.array([whole.get(rank, 0) for rank in scored.data.birads_ranks])

    def counted(inside: np.ndarray) -> Metrics:
        return {"benign": (inside & (labels == 0)).sum(), "malignant": (inside & (labels == 1)).sum()}

    def by_category(inside: np.ndarray | bool) -> Metrics:
        return {str(category): counted(inside & (categories == category)) for category in GROUP_CATEGORIES}

    tables = {"categories": by_category(True), "positive_from_4": rates(categories >= 4, scored.data)}
    if read.any():
        tables["against_readers"] = {
            str(given): by_category(read == given) for given in np.unique(read[read > 0])
        }
        tables["upgraded"] = counted((read > 0) & (read < 4) & (categories >= 4))
        tables["downgraded"] = counted((read >= 4) & (categories < 4))
    return tables
