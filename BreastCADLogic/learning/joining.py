"""Several feature tables as one: more lesions of one kind, or more modalities of the same lesions."""

import dataclasses
from collections.abc import Hashable, Iterator, Sequence
from functools import reduce

import numpy as np
import pandas as pd

from ..core.errors import InputError
from ..core.formatting import listed
from ..core.scores import ScoringContext
from .feature_table import DOUBT, FINGERPRINT, WARNINGS, FeatureTable
from .identifiers import patient_key


def combine_tables(tables: Sequence[FeatureTable]) -> FeatureTable:
    """Stack the tables of each modality, or with the same columns; then join the stacks by lesion."""
    stacks: dict[Hashable, list[FeatureTable]] = {}
    for table in _one_spelling(tables):
        stacks.setdefault(table.contexts[0].modality or frozenset(table.features), []).append(table)
    # In a fixed order, so that a shared key such as the volume always comes from the same modality.
    return reduce(
        _joined, sorted(map(_stacked, stacks.values()), key=lambda table: table.contexts[0].modality)
    )


def _one_spelling(tables: Sequence[FeatureTable]) -> Iterator[FeatureTable]:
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
        yield dataclasses.replace(table, rows=rows, features=features)


def _stacked(tables: Sequence[FeatureTable]) -> FeatureTable:
    if len(tables) == 1:
        return tables[0]
    rows = pd.concat([table.rows for table in tables], ignore_index=True).fillna("")
    repeated = rows[rows.duplicated(["case_id", "patient_id", "lesion", "reader"])]
    if len(repeated):
        raise InputError(f"These cases are in more than one table: {listed(list(repeated['case_id']))}.")
    return FeatureTable(
        rows=rows,
        labels=np.concatenate([table.labels for table in tables]),
        features=pd.concat([table.features for table in tables], ignore_index=True),
        contexts=[context for table in tables for context in table.contexts],
        unscorable=[reason for table in tables for reason in table.unscorable],
        ignored={heading: why for table in tables for heading, why in table.ignored.items()},
        names_patients=all(table.names_patients for table in tables),
        failed_cases=sum(table.failed_cases for table in tables),
    )


def _joined(left: FeatureTable, right: FeatureTable) -> FeatureTable:
    """One row per lesion that both tables have, its views averaged."""
    keys = ["patient_id", "lesion", *["reader"] * all(any(side.rows["reader"]) for side in (left, right))]
    left_keys = ["patient_id", "lesion", *["reader"] * any(left.rows["reader"])]
    left_rows = left.rows.groupby(left_keys, sort=False).indices
    right_rows = right.rows.groupby(keys, sort=False).indices
    pairs = [
        (rows, right_rows[key[: len(keys)]])
        for key, rows in left_rows.items()
        if key[: len(keys)] in right_rows
    ]
    pairs.sort(key=lambda pair: pair[0][0])
    if not pairs:
        raise InputError(
            "The tables share no lesion. Give each lesion the same patient_id and lesion_id in both sheets."
        )
    alone = sorted(
        f"{key[1]} of {key[0]}" for key in {key[: len(keys)] for key in left_rows} ^ set(right_rows)
    )
    labels = [set(np.r_[left.labels[ours], right.labels[theirs]]) & {0, 1} for ours, theirs in pairs]
    rows = left.rows.iloc[[ours[0] for ours, _ in pairs]].reset_index(drop=True)
    if conflicts := [name for name, found in zip(rows["lesion"], labels, strict=True) if len(found) > 1]:
        raise InputError(f"The tables give these lesions different labels: {listed(conflicts)}.")
    theirs_first = right.rows.iloc[[theirs[0] for _, theirs in pairs]].reset_index(drop=True)
    rows = rows.where(rows != "").combine_first(theirs_first).fillna("")
    for name, separator in ((FINGERPRINT, "|"), (WARNINGS, " "), (DOUBT, " ")):
        cells = ([*left.rows[name].iloc[ours], *right.rows[name].iloc[theirs]] for ours, theirs in pairs)
        rows[name] = [separator.join(filter(None, dict.fromkeys(each))) for each in cells]
    right_features = right.features.drop(columns=left.features.columns, errors="ignore")
    left_means = _means(left.features, [ours for ours, _ in pairs])
    right_means = _means(right_features, [theirs for _, theirs in pairs])
    return FeatureTable(
        rows=rows,
        labels=np.array([max(found, default=np.nan) for found in labels], float),
        features=pd.concat([left_means, right_means], axis="columns"),
        contexts=[
            _joined_context(left.contexts[ours[0]], right.contexts[theirs[0]]) for ours, theirs in pairs
        ],
        unscorable=[
            max([left.unscorable[row] for row in ours] + [right.unscorable[row] for row in theirs])
            for ours, theirs in pairs
        ],
        ignored=left.ignored | right.ignored,
        notes=left.notes + [f"{len(alone)} lesions are not in every table and were left out."] * bool(alone),
        names_patients=left.names_patients,
    )


def _means(features: pd.DataFrame, groups: Sequence[np.ndarray]) -> pd.DataFrame:
    group_of_row = np.repeat(np.arange(len(groups)), [len(rows) for rows in groups])
    return features.iloc[np.concatenate(groups)].groupby(group_of_row).mean()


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
