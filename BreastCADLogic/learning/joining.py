"""Several feature tables as one: more lesions of one kind, or more modalities of the same lesions."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import pandas as pd

from ..core.errors import InputError
from ..core.formatting import listed
from ..core.scores import ScoringContext
from .dataset import FINGERPRINT, ROW_NOTES, Dataset, stacked
from .identifiers import patient_key

_LESION = ["patient_id", "lesion"]


def combine_tables(tables: Sequence[Dataset]) -> Dataset:
    """Stack the tables of each modality, or with the same columns; then join the stacks by lesion."""
    tables = list(one_spelling(tables))
    labelled = pd.concat([table.rows[_LESION].assign(label=table.labels) for table in tables])
    label_counts = labelled.groupby(_LESION, sort=False)["label"].nunique()
    if conflicts := [f"{lesion} of {patient}" for patient, lesion in label_counts.index[label_counts > 1]]:
        raise InputError(
            f"These lesions are benign in one row and malignant in another: {listed(conflicts)}. "
            "Correct the label, or give different lesions different names."
        )
    kinds: dict[Hashable, list[Dataset]] = {}
    for table in tables:
        kinds.setdefault(table.contexts[0].modality or frozenset(table.features), []).append(table)
    # In a fixed order, so that a shared key such as the volume always comes from the same modality.
    stacks = sorted(map(_stacked_once, kinds.values()), key=lambda table: table.contexts[0].modality)
    return reduce(_joined, stacks)


def one_spelling(tables: Sequence[Dataset]) -> Iterator[Dataset]:
    """Patients and headings that differ only in letter case are spelt as where they first appear."""
    patients: dict[str, str] = {}
    headings: dict[str, str] = {}
    for table in tables:
        names = [patients.setdefault(patient_key(name), name) for name in table.rows["patient_id"]]
        rows, features = (
            part.set_axis([headings.get(heading.casefold(), heading) for heading in part], axis="columns")
            for part in (table.rows.assign(patient_id=names), table.features)
        )
        headings |= {heading.casefold(): heading for heading in (*rows, *features)}
        yield replace(table, rows=rows, features=features)


def _stacked_once(tables: Sequence[Dataset]) -> Dataset:
    data = stacked(tables)
    repeated = data.rows["case_id"][data.rows.duplicated(["case_id", *_LESION, "reader"])]
    if len(tables) > 1 and len(repeated):
        raise InputError(f"These cases are in more than one table: {listed(list(repeated))}.")
    return data


def _joined(left: Dataset, right: Dataset) -> Dataset:
    """One row for each lesion that both tables have, and each reader of the left, with its views averaged."""
    keys = [*_LESION, "reader"] if any(left.rows["reader"]) and any(right.rows["reader"]) else _LESION
    ours, theirs = left.rows[[*_LESION, "reader"]], right.rows[keys]
    pairs = (
        ours.reset_index(names="left").merge(theirs.reset_index(names="right"), on=keys).sort_values("left")
    )
    if pairs.empty:
        raise InputError(
            "The tables share no lesion. Give each lesion the same patient_id and lesion_id in both sheets."
        )
    right = replace(right, features=right.features.drop(columns=left.features.columns, errors="ignore"))
    both = stacked([left.take(pairs["left"].to_numpy()), right.take(pairs["right"].to_numpy())])
    lesions = np.tile(pairs.groupby(list(ours), sort=False).ngroup(), 2)
    rows = both.rows.mask(both.rows == "").groupby(lesions).first().fillna("")
    for name in ROW_NOTES:
        separator = "|" if name == FINGERPRINT else " "
        rows[name] = [
            separator.join(filter(None, cells)) for cells in both.rows[name].groupby(lesions).unique()
        ]
    alone = len(set(ours[keys].itertuples(index=False)) ^ set(theirs.itertuples(index=False)))
    firsts = pairs.drop_duplicates(list(ours))[["left", "right"]].to_numpy()
    return Dataset(
        rows,
        both.features.groupby(lesions).mean(),
        pd.Series(both.labels).groupby(lesions).max().to_numpy(),
        [_joined_context(left.contexts[one], right.contexts[other]) for one, other in firsts],
        ignored=both.ignored,
        left_out=Counter({"not in every table": alone + left.left_out["not in every table"]}),
        names_patients=left.names_patients,
    )


def _joined_context(left: ScoringContext, right: ScoringContext) -> ScoringContext:
    def both(name: str) -> dict:
        return {
            key if "+" in side.modality else f"{side.modality}.{key}": value
            for side in (left, right)
            for key, value in getattr(side, name).items()
        }

    return ScoringContext(
        modality="+".join(side.modality or "table" for side in (left, right)),
        lesion_type=left.lesion_type or right.lesion_type,
        method=both("method"),
        acquisition=both("acquisition"),
        synthetic=left.synthetic or right.synthetic,
    )
