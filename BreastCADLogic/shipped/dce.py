"""The default DCE models, from the volumes and mean curves of Advanced-MRI-Breast-Lesions."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from ..core.progress import Progress
from ..dce.features.uptake import SHARE_KEYS, TRAINING_TIMES_S, VOLUME_KEY, share_of_peak_percent
from ..dce.modality import MODALITY
from ..learning.classifiers.base import StepClassifier
from ..learning.classifiers.freezing import fit_and_freeze
from ..learning.classifiers.network_search import SmallNetwork
from ..learning.dataset import Dataset
from ..learning.feature_table import read_feature_table
from ..learning.settings import TrainingSettings
from ..learning.training import Training, train_table
from ..scoring.steps import Interpolate, Step
from .recipe import Card, Recipe

ORIGIN = (
    "Advanced-MRI-Breast-Lesions (Daniels et al. 2024): volumes and mean curves from one 1.5 T scanner, "
    "with no external test. Size alone does nearly as well."
)
MID_SIZE_ML = (0.2, 3.0)
KNOTS = 81


class OnLogVolume(StepClassifier):
    """A classifier that sees the logarithm of the first column, so that a result can show it in mL.

    Beyond the training lesions, size counts no further.
    """

    def __init__(self, estimator: BaseEstimator) -> None:
        self.estimator = estimator

    def _fit_steps(self, x: np.ndarray, labels: np.ndarray, patients: np.ndarray) -> list[Step]:
        knots = np.geomspace(x.min(axis=0), x.max(axis=0), KNOTS).T
        logarithm = Interpolate(knots, np.vstack([np.log(knots[:1]), knots[1:]]))
        return [logarithm, *fit_and_freeze(self.estimator, logarithm(x), labels, patients)[0]]


def _measure(sheet: Path, out: Path, progress: Progress) -> tuple[Dataset, Card]:
    """The labelled lesions, less those imaged after treatment and the high-risk ones."""
    cases = pd.read_csv(sheet, keep_default_na=False)
    cases = cases[cases["label"].isin(["benign", "malignant"]) & (cases["post_treatment"] == 0)]
    cases = cases[~cases["note"].str.contains("high-risk")]
    curves = cases[["s1", "s2", "s3", "s4"]].to_numpy() - cases[["s0"]].to_numpy()
    shares = {
        key: [share_of_peak_percent(TRAINING_TIMES_S, curve, frame) for curve in curves]
        for frame, key in enumerate(SHARE_KEYS)
    }
    described = {"meta.format_version": 1, "meta.modality": MODALITY.name, "meta.data": "real"}
    table = cases[["case_id", "patient_id", "label"]].assign(**described, **{VOLUME_KEY: cases["volume_ml"]})
    return read_feature_table(table.assign(**shares)), {}


def _train(name: str, table: Dataset) -> dict[str, Training]:
    def trained(estimator: BaseEstimator, *keys: str) -> Training:
        settings = TrainingSettings(name=name, origin=ORIGIN, include=",".join(keys), repeats=10, workers=1)
        return train_table(table, settings, estimator=estimator)

    share, lda = SHARE_KEYS[MODALITY.shipped_models.index(name)], LinearDiscriminantAnalysis()
    both = [trained(OnLogVolume(each), VOLUME_KEY, share) for each in (lda, SmallNetwork(select=False))]
    shipped, runner_up = sorted(both, key=lambda training: -training.validation["auc"])
    alone = {"size_alone": trained(OnLogVolume(lda), VOLUME_KEY), "kinetics_alone": trained(lda, share)}
    return {"shipped": shipped, "runner_up": runner_up} | alone


def _groups(data: Dataset) -> dict[str, np.ndarray]:
    """Lesions of a size that says little."""
    return {"mid_size": data.lesion_features[VOLUME_KEY].between(*MID_SIZE_ML).to_numpy()}


RECIPE = Recipe("ambl-kinetics", _measure, _train, _groups)
