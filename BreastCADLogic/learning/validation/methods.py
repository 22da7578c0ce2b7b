"""What a validation says in words: its summary, its cautions, and the methods for a paper."""

from ...core.formatting import format_percent, listed
from ...features.pretrained.weights import is_pretrained
from ..leaks import confounding_warnings
from ..protocols import Protocol
from .metrics import ALPHA, Metrics

FEW_LESIONS = 20
"""Of one class."""


def cautions(validation: Metrics, *, nothing_entered: bool = False) -> list[str]:
    cohort, limits = validation["cohort"], validation.get("group_limits", [])
    cancers, benign = cohort["cancers"], cohort["lesions"] - cohort["cancers"]
    synthetic, gaps = validation["synthetic"], validation.get("missing_values", {})
    sparse, few = [key for key in gaps if 2 * gaps[key] > cohort["rows"]], min(cancers, benign) < FEW_LESIONS
    seen = [arm["title"] for arm in validation["arms"] if arm.get("saw_these_lesions")]
    found = {
        "The model or the lesions come from phantoms. These results are not clinical accuracy.": synthetic,
        f"This table holds lesions that trained {listed(seen)}, so these are apparent results and no "
        "validation. Evaluate on other patients, or quote the cross-validation of its training.": seen,
        f"With {cancers} malignant and {benign} benign lesions, calibration and limits are rough.": few,
        "The AUC does not show that the model beats chance.": validation["auc_ci"][0] <= 0.5,
        "No feature passed the selection test on all rows, so the best one was kept.": nothing_entered,
        "Two category limits coincide, so a category is empty.": len(set(limits)) < len(limits),
        f"These features are missing in most rows: {listed(sparse)}.": sparse,
    }
    confounders = validation["confounding"] | (validation.get("test") or {}).get("confounding", {})
    return [caution for caution, applies in found.items() if applies] + confounding_warnings(confounders)


def summary(validation: Metrics) -> dict[str, list[str]]:
    """Each headline AUC of a training or an evaluation, with the sentences that go below it."""
    trained = "protocol" in validation
    kind = "Out-of-fold AUC" if trained else "Apparent AUC" if validation["apparent"] else "AUC"
    further = [] if trained else [_calibration(validation), _recalibration(validation)]
    phantoms = ", on phantoms" * validation["synthetic"]
    return {
        f"{title} {_estimate(metrics, 'auc')}{phantoms}": [*_compared(metrics), *filter(None, further)]
        for title, metrics in ((kind, validation), ("Test AUC", validation.get("test")))
        if metrics
    }


def summary_lines(validation: Metrics) -> list[str]:
    """The main results in the validation.json of a training or an evaluation, one sentence each."""
    return [line for headline, sentences in summary(validation).items() for line in (headline, *sentences)]


def _estimate(metrics: Metrics, name: str, form: str = ".3f") -> str:
    low, high = metrics[f"{name}_ci"]
    return f"{metrics[name]:{form}} (95% CI {low:{form}} to {high:{form}})"


def _counted(counts: Metrics) -> str:
    return f"{counts['lesions']} lesions ({counts['cancers']} malignant) of {counts['patients']} patients"


def _compared(metrics: Metrics) -> list[str]:
    """A sentence for each comparison that a paper would quote."""
    model, sentences = metrics["arms"][0]["name"], []
    for pair in metrics["comparisons"]:
        first, second = (f"{auc:.3f}" for auc in pair["aucs"])
        if pair["family"] == "models":
            claim = f"The AUC was {first} for {pair['first']} and {second} for {pair['second']}"
        elif pair["family"] == "covariates" and pair["second"] != "covariates":
            claim = f"The covariates took the AUC from {second} to {first}"
        elif (pair["first"], pair["second"]) == ("model_and_readers", "readers"):
            claim = f"The model took the readers' AUC from {second} to {first}"
        elif pair["first"] == model and pair["second"] in ("readers", "size"):
            rival = "the readers'" if pair["second"] == "readers" else "that of size alone"
            claim = f"The model's AUC was {first}, and {rival} {second}"
        else:
            continue
        some = f" on {pair['lesions']} lesions" * (pair["lesions"] < metrics["judged_on"]["lesions"])
        p, adjusted = ("P < 0.001" if p < 0.001 else f"P = {p:.2g}" for p in (pair["p"], pair["p_holm"]))
        if pair["p"] < ALPHA <= pair["p_holm"]:
            p += f", but {adjusted} after Holm's correction"
        sentences.append(f"{claim}{some}, a difference of {_estimate(pair, 'difference', '+.3f')}; {p}.")
    return sentences


def _calibration(metrics: Metrics) -> str:
    found = metrics["calibration"]
    slope = f" and the slope {_estimate(found, 'slope', '.2f')}" if found["slope_ci"] else ""
    return (
        f"At an assumed prevalence of {format_percent(metrics['judged_at_prevalence'])}, the calibration "
        f"intercept was {_estimate(found, 'intercept', '.2f')}{slope}."
    )


def _recalibration(validation: Metrics) -> str:
    found = validation["recalibration"]
    return found and (
        f"Recalibration took the Brier score from {found['brier_before']:.3f} to {found['brier_after']:.3f} "
        f"out of fold, a gain of {_estimate(found, 'gain')}."
    )


def _cohort_statements(validation: Metrics, views: str) -> dict[str, str]:
    cohort = validation["cohort"]
    reasons = "; ".join(
        f"{count} {reason}{table}"
        for flow, table in zip(validation["flow"], ("", " (in the test table)"), strict=False)
        for reason, count in flow["left_out"].items()
    )
    return {
        "participants": f"We analysed {_counted(cohort)}{', all simulated,' * validation['synthetic']} with "
        f"BreastCAD {validation['versions']['breastcad']}.",
        "exclusions": f"Cases left out: {reasons}." if reasons else "No case of the table was left out.",
        "views": f"The {cohort['rows']} rows were combined by averaging each lesion's {views}."
        * (cohort["rows"] > cohort["lesions"]),
    }


def _analysis_statements(validation: Metrics, lesions: str) -> dict[str, str]:
    """How the scores were judged, and what was found on `lesions`."""
    factor = validation.get("variance_factor", 1)
    corrected = f" For cross-validation it was multiplied by {factor:.2f}, after Nadeau and Bengio (2003)."
    combination = "model_and_readers" in {arm["name"] for arm in validation["arms"]}
    columns = list(dict.fromkeys(row["column"] for row in validation["subgroups"]))
    return {
        "measures": "Discrimination was measured by the area under the empirical ROC curve (AUC), "
        "calibration by its intercept and slope and the Brier score, and clinical use by net benefit "
        "(Vickers and Elkin 2006).",
        "uncertainty": "Intervals of AUCs (on the logit scale) and paired tests between them use DeLong's "
        f"(1988) variance, as extended to clustered data by Obuchowski (1997).{corrected * (factor > 1)} P "
        "values were adjusted by Holm's method within each family of comparisons. Proportions have Wilson "
        "intervals at the effective sample size of Korn and Graubard (1998), and the calibration line has "
        "sandwich intervals; both are clustered by patient.",
        "readers": "The readers' BI-RADS categories were ranked from 1 to 5, with 4A to 4C in order; "
        "categories 0 and 6 were left out, and a lesion took its highest."
        * bool(validation["readers"])
        + " Score and category were combined by logistic regression, fitted without the patient concerned."
        * combination,
        "subgroups": f"The model was also judged within subgroups by {listed(columns)}." * bool(columns),
        "performance": f"On {lesions}, the AUC was {_estimate(validation, 'auc')}. "
        f"{_calibration(validation)}",
        "comparisons": " ".join(_compared(validation)),
    }


def _paragraph(statements: dict[str, str], further: dict[str, str]) -> Metrics:
    """The methods paragraph, and every statement by its subject, for the checklists."""
    every = {subject: text.strip() for subject, text in (statements | further).items() if text}
    return {"methods": " ".join(filter(None, map(every.get, statements))), "statements": every}


def _measurement(validation: Metrics) -> dict[str, str]:
    settings = ", ".join(f"{name} = {value}" for name, value in validation["feature_settings"].items())
    covariates = [
        f"{name} ({', '.join(levels) or 'a number'})" for name, levels in validation["covariates"].items()
    ]
    return {
        "software": f"BreastCAD {validation['versions']['breastcad']} measured the {validation['modality']} "
        f"features{f', with {settings}' * bool(settings)}." * bool(validation["modality"]),
        "covariates": f"The clinical covariates were {listed(covariates)}." * bool(covariates),
        "characteristics": "See the table of characteristics." * bool(validation["characteristics"]),
        "flow": "See the figure and the table of the flow of cases.",
        "imbalance": f"{format_percent(validation['cohort']['cancers'] / validation['cohort']['lesions'])} "
        "of the lesions were malignant. No class was resampled or reweighted.",
        "unusable": "The model gives no score, and the reason, to a lesion that lacks a feature that "
        "training always had or was measured with other settings. It warns of values beyond its training "
        "range.",
    }


def training_methods(validation: Metrics, protocol: Protocol) -> Metrics:
    headline, test, settings = validation["arms"][0], validation["test"], validation["settings"]
    limits = (
        "Its second category limit is the highest score below which at most 5% of all lesions are malignant, "
        "as that study words it, but kept between the other two."
        if settings["limits"] == "literal"
        else "Its second category limit is the 5th percentile of the cancers' scores; that study "
        "words it as the score below which 5% of all lesions are malignant, which can pass the third limit."
    )
    changed = any(settings[name] not in (None, getattr(protocol.plan, name)) for name in ("folds", "repeats"))
    pooled = not protocol.plan.half_split
    judged = f"the {validation['judged_on']['lesions']} lesions of the test half"
    departures = [
        protocol.departures,
        limits * protocol.score_groups,
        "The folds or repeats were changed from that study's." * (changed and bool(protocol.source)),
        "Its features were replaced by the user's choice." * bool(protocol.source and settings["include"]),
    ]
    statements = {
        **_cohort_statements(validation, "posteriors" if protocol.average_posteriors else "features"),
        "predictors": f"The classifier was offered {len(headline['features'])} features, and the final model "
        f"uses {len(validation['model_features'])}.",
        "classifier": f"The classifier{f', following {protocol.source},' * bool(protocol.source)} was "
        f"{protocol.classifier}.",
        "pretrained": "Frozen features of DINOv2-small (Oquab et al. 2024) entered a ridge regression of "
        "their own, and the two log-odds were averaged."
        * (not protocol.source and any(map(is_pretrained, headline["features"]))),
        "departures": " ".join(filter(None, departures)),
        "validation": f"Performance was estimated by {validation['scheme']}, with seed "
        f"{settings['seed']}. Imputation by the median, scaling, selection, tuning, "
        "calibration and thresholds were all fitted within the training folds, and no patient was on both "
        "sides of a split."
        + " Before folds were pooled, each fold's scores were freed of its training prevalence and divided "
        "by their typical size in its training rows." * pooled,
        **_analysis_statements(validation, "held-out lesions" if pooled else judged),
        "output": f"The final model was fitted on all {validation['cohort']['lesions']} lesions and "
        "calibrated on their held-out scores by Platt's method; its probabilities assume a prevalence of "
        f"{format_percent(validation['prevalence'])}.",
        "test": test
        and f"On {_counted(test['judged_on'])} kept for testing, its AUC was {_estimate(test, 'auc')}.",
    }
    gaps, agreement = validation["missing_values"], validation["agreement"]
    further = {
        "missing": f"Values were missing in {len(gaps)} of the features, and the training fold's median "
        "stood in."
        if gaps
        else "No feature value was missing.",
        "selection": "The model's arm was fixed before any score was seen, and no other took its place.",
        "agreement": agreement
        and f"Between readers' outlines, the median ICC(2,1) of the features was {agreement['median']:.2f}.",
        "feature_statistics": "See the table of each feature alone, and the correlations.",
        "confounders": "No recorded part of the acquisition predicted the label by itself."
        * (not validation["confounding"])
        or confounding_warnings(validation["confounding"])[0],
        "model_file": "model.json holds the whole model as numbers, and BreastCAD applies it.",
    }
    return _paragraph(statements, _measurement(validation) | further)


def evaluation_methods(validation: Metrics, scheme: str) -> Metrics:
    development = validation["development"]
    statements = {
        **_cohort_statements(validation, "features"),
        "predictions": f"The finished model {validation['model']} ({len(validation['model_features'])} "
        "features) scored them unchanged, and its thresholds were those of its own validation.",
        "development": f"Its development had {_counted(development)} and an AUC of "
        f"{_estimate(development, 'auc')}. Its data: {validation['origin']}"
        + " The table holds some of these lesions, so the results are apparent ones."
        * validation["apparent"],
        **_analysis_statements(validation, "these lesions"),
        "updating": validation["recalibration"]
        and f"The probabilities were recalibrated by Platt's logistic method, and judged by "
        f"{scheme}. {_recalibration(validation)}",
    }
    return _paragraph(statements, _measurement(validation))
