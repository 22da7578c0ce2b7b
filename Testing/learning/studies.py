"""The headline of a protocol alone, for simulations that repeat it many times."""

import numpy as np

from BreastCADLogic.learning.dataset import labelled_rows
from BreastCADLogic.learning.protocols import PROTOCOLS, Study
from BreastCADLogic.learning.statistics.auc import estimate_auc


def headline_arm(protocol, table, seed=0):
    study = Study(labelled_rows(table), list(table.features), None, seed, 5)
    PROTOCOLS[protocol].declare(study)
    return study.arms[0], study.data


def held_out_scores(engine, arm, data):
    """The scores behind the headline AUC, without the fits that only other figures need."""
    if not engine.plan.half_split:
        return engine.cross_validate(arm, data)
    tested = np.isin(np.arange(len(data.rows)), engine.plan.splits(data, engine.seed)[-1].scored)
    return engine.test(arm, engine.fit(arm, data.subset(~tested)), data.subset(tested))


def auc_and_interval(scored):
    data = scored.data
    estimate = estimate_auc(scored.rankings, data.lesion_labels, data.lesion_patients, scored.variance_factor)
    return estimate.auc, *estimate.interval
