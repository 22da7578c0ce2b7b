"""Each published study, and the default, as a short declaration of arms and comparisons.

A protocol's first arm is its headline and becomes the saved model. It is fixed before any score is seen.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..core.formatting import listed
from ..features.pretrained.weights import is_pretrained
from ..modalities import describe, feature_sets, modality_names
from ..scoring.covariates import covariate_keys
from .classifiers.blend import BlendLearner
from .classifiers.fused import FusedLearner
from .classifiers.stepwise import StepwiseLearner
from .columns import group_of
from .dataset import Dataset
from .validation.engine import Arm
from .validation.metrics import ArmPair
from .validation.plans import Plan

# scikit-learn is slow to import, so only the protocols that use it do.


@dataclass
class Study:
    """A protocol's arms on one table. The protocol's function fills it."""

    data: Dataset
    keys: list[str]
    """Without the covariates'."""
    size_key: str | None
    seed: int
    least_patients: int
    covariates: dict[str, list[str]] = field(default_factory=dict)
    unused: dict[str, str] = field(default_factory=dict)
    """Why each other column is left out."""
    test: Dataset | None = None
    arms: list[Arm] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    """Why an arm cannot run, by its title."""
    comparisons: list[ArmPair] = field(default_factory=list)

    @property
    def all_keys(self) -> list[str]:
        return self.keys + covariate_keys(self.covariates)

    def declare(self, protocol: "Protocol", estimator: Any = None) -> None:
        """The protocol's arms, or one for `estimator`; then those for the covariates and for size."""
        if estimator is not None or not self.keys:
            self.add(_all(self.keys or self.all_keys, estimator or BlendLearner(random_state=self.seed)))
        else:
            protocol.declare(self)
        if self.keys and self.covariates:
            self._add_covariates()
        for lesion_type in dict.fromkeys(arm.lesion_type for arm in self.arms):
            self._add_size(lesion_type)

    def add(self, arm: Arm, lacking: str = "") -> None:
        """Add an arm, or record why not. `lacking` is the reason if it has no keys."""
        known = {*self.all_keys, self.size_key}
        absent = [key for key in arm.keys if key not in known]
        if absent or not arm.keys:
            self.skipped[arm.title] = f"It needs {listed(absent)}." if absent else lacking
        else:
            self.arms.append(arm)

    def compare(self, first: str, *others: str, family: str = "arms") -> None:
        """A pair with an arm that was skipped is passed over when the arms are judged."""
        self.comparisons += [ArmPair(first, other, family) for other in others]

    def _add_covariates(self) -> None:
        """The model becomes the first arm with the covariates, and is compared with each part alone."""
        images, clinical, names = self.arms[0], covariate_keys(self.covariates), listed([*self.covariates], 3)
        title = f"{images.title} with {names}"
        self.arms.insert(0, Arm("with_covariates", title, images.keys + clinical, images.estimator))
        plain_lda = StepwiseLearner(f_enter=0, f_remove=0)
        self.add(
            Arm("covariates", f"{names[0].upper()}{names[1:]} alone", clinical, plain_lda, baseline=True)
        )
        self.compare("with_covariates", images.name, "covariates", family="covariates")

    def _add_size(self, lesion_type: str) -> None:
        name, keys = f"{lesion_type}.size".lstrip("."), [self.size_key] if self.size_key else []
        for arm in self.arms:
            if arm.lesion_type == lesion_type and not arm.baseline:
                self.compare(arm.name, name)
        title = f"{lesion_type.capitalize()}: size alone" if lesion_type else "Size alone"
        size = Arm(name, title, keys, StepwiseLearner(), lesion_type, baseline=True)
        self.add(size, "The table has no size column; name one with “Size feature”.")


@dataclass(frozen=True)
class Protocol:
    source: str
    classifier: str
    """For the methods paragraph; follows "The classifier was"."""
    plan: Plan
    declare: Callable[[Study], None]
    least_patients: int = 5
    """Of each class."""
    average_posteriors: bool = False
    score_groups: bool = False
    departures: str = ""
    """Sentences for the methods paragraph, on where it differs from its source."""


def _all(keys: list[str], estimator: Any) -> Arm:
    return Arm("all", "All features", keys, estimator)


def _default(study: Study) -> None:
    blend = BlendLearner(random_state=study.seed)
    pretrained = [column for column, key in enumerate(study.keys) if is_pretrained(key)]
    fused = FusedLearner(blend, pretrained, study.seed)
    study.add(_all(study.keys, fused if pretrained else blend))
    if pretrained and (own := [key for key in study.keys if not is_pretrained(key)]):
        study.add(Arm("own", "Without the pretrained features", own, blend))
        study.compare("all", "own")


def _newell(study: Study) -> None:
    types = set(study.data.lesion_types)
    _newell_group(study, "", types.pop() if len(types) == 1 else "")
    for lesion_type in ("mass", "non-mass"):
        patients = study.data.of_type(lesion_type).patients_by_class()
        if (study.data.lesion_types == lesion_type).all():
            continue
        if min(patients) >= study.least_patients:
            _newell_group(study, lesion_type, lesion_type)
        else:
            study.skipped[f"{lesion_type.capitalize()} lesions alone"] = (
                f"It has {patients[0]} benign and {patients[1]} malignant patients with lesions marked "
                f"{lesion_type}, and needs {study.least_patients} of each."
            )


def _newell_group(study: Study, subset: str, lesion_type: str) -> None:
    """The arms for the lesions of type `subset`, or for all, which are of `lesion_type` if they share one."""
    from .classifiers.network_search import SmallNetwork

    group, names = subset or "all", {"size": "shape", "margin": "shape", "intensity": "texture"}
    category = {key: names.get(group_of(key), group_of(key)) for key in study.keys}
    # Shape is undefined for non-mass lesions, so it serves only where there are none.
    has_shape = lesion_type == "mass" or "non-mass" not in study.data.lesion_types
    usable = [key for key in study.keys if has_shape or category[key] != "shape"] or study.keys

    def add(name: str, keys: Sequence[str], *, select: bool = True) -> None:
        network = SmallNetwork(select, [category.get(key, "") for key in keys], random_state=study.seed)
        title = f"{group.capitalize()}: {name.replace('_', ' ')}"
        study.add(Arm(f"{group}.{name}", title, [*keys], network, subset), "The table lacks its features.")

    add("combined", usable)
    add("morphology", [key for key in usable if category[key] in ("shape", "texture")])
    published = feature_sets("newell.")
    for name in ("hot_spot", "whole_mask"):
        add(name, published[name], select=False)
    add("published_signature", published.get(f"signature.{lesion_type or 'all'}", ()), select=False)
    study.compare(*(f"{group}.{part}" for part in ("combined", "morphology", "hot_spot", "whole_mask")))


def _whitney(study: Study) -> None:
    study.add(_all(study.keys, StepwiseLearner()))
    sizes = [key for key in study.keys if group_of(key) == "size" or key == study.size_key]
    # Columns from elsewhere may hold more measures of size than the one that is known.
    title = "Without size" if all(map(group_of, sizes)) else f"Without {listed(sizes)}"
    others = [key for key in study.keys if sizes and key not in sizes]
    study.add(Arm("without_size", title, others, StepwiseLearner()), "It needs size features and others.")
    study.compare("all", "without_size")


def _sun(study: Study) -> None:
    from sklearn.decomposition import PCA
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    from .classifiers import RandomForest, SignificanceFilter, TunedLasso, TunedSvm

    offered = set(study.keys)
    maps = {
        name: own
        for name, keys in feature_sets("sun.map.").items()
        if (own := [key for key in keys if key in offered])
    }
    if not maps:
        study.skipped["Each map against its mean"] = "The table has no features of diffusion maps."
    for name, keys in (maps or {"all": study.keys}).items():
        components = min(10, len(keys), study.data.counts()["patients"] // 5)
        classifiers = {
            "forest": RandomForest(random_state=study.seed),
            "L1": TunedLasso(random_state=study.seed),
            "PCA": make_pipeline(
                SignificanceFilter(alpha=float("inf"), most_features=100),
                StandardScaler(),
                PCA(components, svd_solver="covariance_eigh"),
                LogisticRegression(max_iter=1000),
            ),
            "SVM": TunedSvm(random_state=study.seed),
        }
        for kind, estimator in classifiers.items():
            study.add(Arm(f"{name}.{kind.lower()}", f"{name}: {kind}", keys, estimator))
        if maps:
            mean = list(feature_sets("sun.mean.")[name])
            study.add(Arm(f"{name}.mean", f"{name}: mean alone", mean, StepwiseLearner(), baseline=True))
            for kind in classifiers:
                study.compare(f"{name}.{kind.lower()}", f"{name}.mean", family="map means")


def _lo(study: Study) -> None:
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    from .classifiers import SignificanceFilter

    logistic = make_pipeline(SignificanceFilter(), StandardScaler(), LogisticRegression(max_iter=1000))
    strain = [key for key in study.keys if group_of(key) == "strain"]
    b_mode = [key for key in study.keys if key not in strain]
    if strain and b_mode:
        study.add(Arm("combined", "Strain and B-mode", study.keys, logistic))
        study.add(Arm("strain", "Strain", strain, logistic))
        study.add(Arm("b_mode", "B-mode", b_mode, logistic))
        study.compare("combined", "strain", "b_mode")
    else:
        study.add(_all(study.keys, logistic))
        study.skipped["Strain against B-mode"] = "It needs both strain and B-mode features."


def published_keys(protocol: str, keys: list[str]) -> list[str]:
    """Those of `keys` in the protocol's own feature set; all of them for a table of another kind.

    Shared keys, such as the volume, do not show what kind of table it is.
    """
    keys = [key for key in keys if protocol == "default" or not is_pretrained(key)]
    published = [key for key in keys if (feature := describe(key)) and protocol in feature.systems]
    return published if any(key.partition(".")[0] in modality_names() for key in published) else keys


_STEPWISE = (
    "linear discriminant analysis with stepwise selection by Wilks' lambda "
    "(F to enter 3.84, F to remove 2.71)"
)

PROTOCOLS = {
    "default": Protocol(
        "",
        "a blend of ridge, lasso and radial-kernel logistic regression and extremely randomised trees on "
        "rank-normalised features, with penalties and weights chosen in inner folds",
        Plan(folds=5, repeats=3),
        _default,
    ),
    "newell": Protocol(
        "Newell et al. (2010)",
        "a network with one hidden layer of logistic units, trained by gradient descent on squared error; "
        "its inputs (forward selection by category, at most four of shape and texture) and hidden size "
        "were chosen in four inner folds",
        Plan(folds=4, repeats=3),
        _newell,
        departures="Unlike in that study, scaling and selection were fitted within each training fold, and "
        "folds were never reshuffled to improve the result. Each category was first cut to its 12 most "
        "significant features by Welch's test, candidates were ranked after at most 200 weight updates, and "
        "at most 12 hidden units were tried; the network that was kept trained for 500 epochs. The AUC uses "
        "every score, not thresholds 0.05 apart, and kep was capped where the frames cannot resolve it.",
    ),
    "whitney": Protocol(
        "Whitney et al. (2019)",
        _STEPWISE,
        Plan(folds=10, inner_folds=10),
        _whitney,
        average_posteriors=True,
        departures="Unlike in that study, folds were split by patient and not by lesion, and arms were "
        "compared by their empirical AUCs and not their binormal ones. The margin features, the texture's "
        "grey levels and the choice of the characteristic curve follow BreastCAD's own definitions.",
    ),
    "sun": Protocol(
        "Sun et al. (2021)",
        "a random forest of 100 trees of depth 3, beside L1-penalised logistic regression, logistic "
        "regression on principal components and a radial support vector machine tuned in inner folds",
        Plan(folds=10, repeats=2, half_split=True, inner_folds=3),
        _sun,
        least_patients=10,
        departures="That study repeated its cross-validation 100 times; the number of repeats does not "
        "affect the AUC of the test half. Its linear regressions were replaced by logistic ones, the grids "
        "of C (0.01 to 100) and γ (0.0001 to 1) and the bin widths are BreastCAD's own, and AUCs were "
        "compared as well as decisions.",
    ),
    "lo": Protocol(
        "Lo et al. (2015)",
        "ridge logistic regression (C = 1) on the standardised features with Welch P < 0.05",
        Plan(folds=None, inner_folds=10),
        _lo,
        departures="That study's lists of features were not available, so they are reconstructions; the "
        "ridge penalty, Welch's test and selection within each training fold are BreastCAD's own choices.",
    ),
    "buchbinder": Protocol(
        "Buchbinder et al. (2004)",
        _STEPWISE,
        Plan(folds=None, inner_folds=10),
        lambda study: study.add(_all(study.keys, StepwiseLearner())),
        score_groups=True,
        departures="That study does not list its fifty features, so they are BreastCAD's own. One patient, "
        "not one lesion, was left out at a time, and the category limits were set on held-out scores.",
    ),
}
