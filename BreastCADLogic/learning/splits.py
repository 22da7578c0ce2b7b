"""Patients kept for testing: a second table, or the rows that a split column sets apart."""

from collections import Counter
from dataclasses import replace
from unicodedata import normalize

import numpy as np
import pandas as pd

from ..core.errors import InputError
from ..core.formatting import listed
from ..core.numbers import is_missing
from .dataset import Dataset, has_patients, require_one_kind, require_patients, stacked
from .feature_table import UNNAMED
from .identifiers import means_held_out, means_training
from .leaks import copied_rows

USUAL_TEST_SPLIT = "test"


def split_off(data: Dataset, chosen: str) -> tuple[Dataset, Dataset | None]:
    """The training patients and the test patients, if any. Others that are held out are left out."""
    chosen, cells = chosen.casefold(), data.rows["split"]
    splits = np.array(["" if is_missing(cell) else normalize("NFKC", cell).casefold() for cell in cells])
    values = set(splits.tolist()) - {""}
    training = set(filter(means_training, values))
    all_train = values == training and splits.all() == splits.any()
    if chosen == "none" or (all_train and chosen == USUAL_TEST_SPLIT):
        return data, None
    held_out = values - training | {chosen} & values
    remedy = "Set “Test split” to the test set's value, or to none to train on every row."
    found = f"The split column holds {listed(sorted(set(cells) - {''})) or 'nothing'}"
    if training and not splits.all():
        raise InputError(
            f"{found}, but is blank in {(splits == '').sum()} rows. Fill them in, or set “Test split” to "
            "none."
        )
    if chosen not in values:
        if chosen != USUAL_TEST_SPLIT or len(held_out) > 1:
            raise InputError(f"{found}, but not {chosen!r}. {remedy}")
        (chosen,) = held_out
    elif chosen != USUAL_TEST_SPLIT and not training:
        # The user chose one of several sites or folds for testing, and so the others for training.
        held_out = {chosen, *filter(means_held_out, values)}
    if np.isin(splits, list(held_out)).all():
        raise InputError(f"{found}, and none of that plainly means training. {remedy}")

    tested, unseen = (
        np.isin(data.patients, data.patients[np.isin(splits, list(words))]) for words in ({chosen}, held_out)
    )
    if unseen.all():
        raise InputError(
            "Every training row is a copy of a held-out row, or of the same patient. "
            "Correct the split column, or set “Test split” to none."
        )
    test = replace(data.subset(tested), left_out=Counter(), warnings=())
    if moved := int((unseen & ~np.isin(splits, list(held_out))).sum()):
        data = data.warned(
            f"{moved} training rows were held out, as their patients' other rows or copies are."
        )
    others = np.where(unseen, f"held out as {listed(sorted(held_out - {chosen}))}", "")
    return data.subset(~tested).without(others[~tested]), test


def check_independent(test: Dataset, training: Dataset, keys: list[str]) -> None:
    """Refuse a test table that shares patients, images or rows with the training table."""
    names = set(test.rows["patient_id"]) & set(training.rows["patient_id"])
    if shared := sorted(name for name in names if not UNNAMED.fullmatch(name)):
        raise InputError(
            f"{len(shared)} patients are in both the training and the test table: {listed(shared)}. "
            "Remove them from one, or give different patients different identifiers."
        )
    first, second = np.sort(copied_rows(stacked([training, test]), keys), axis=1).T - len(training.rows)
    copies = np.unique(second[(first < 0) & (second >= 0)])
    # Rows of coded findings repeat by chance, but not all of them, or not in the same order.
    seen, tested = ([row.tobytes() for row in part.features[keys].to_numpy()] for part in (training, test))
    repeated = pd.Series(seen).duplicated(keep=False).mean()
    if set(tested) <= set(seen) and (repeated ** len(tested) < 1e-3 or sorted(seen) == sorted(tested)):
        copies = np.arange(len(tested))
    if len(copies):
        raise InputError(
            f"{len(copies)} test rows are copies of training rows, with the same image or the same values: "
            f"{listed(test.rows['case_id'].iloc[copies].tolist(), 5)}. Remove them from one table."
        )


def complete_lesions(test: Dataset, training: Dataset, keys: list[str]) -> np.ndarray:
    """The test lesions that have every feature of `keys` that training always had, and at least one."""
    missing = test.lesion_features.reindex(columns=keys).isna().to_numpy()
    return ~missing[:, training.features[keys].notna().all().to_numpy()].any(1) & ~missing.all(1)


def check_scorable(test: Dataset, training: Dataset, keys: list[str]) -> None:
    """Refuse, before any training, a test set that the finished model could not score."""
    require_patients(test, 2, "The test set")
    if test.contexts[0].modality and training.contexts[0].modality:
        require_one_kind(training.contexts + test.contexts, keys)
    types = set(training.lesion_types) - {""}
    fitting = np.isin(test.lesion_types, ["", *(types or test.lesion_types)])
    if not has_patients(test.subset(fitting)):
        raise InputError(
            f"The test set has too few lesions of the training rows' type, {listed(sorted(types))}."
        )
    if not has_patients(test.subset(fitting & complete_lesions(test, training, keys)[test.lesions])):
        gaps = test.features.reindex(columns=keys).isna().mean().sort_values(ascending=False, kind="stable")
        raise InputError(
            "The model could not score the test set, where these features are blank: "
            f"{listed(gaps.index[gaps >= gaps.iloc[0] / 2].tolist())}. Fill them in, or leave them out with "
            "“Exclude”."
        )
