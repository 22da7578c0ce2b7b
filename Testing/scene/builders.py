"""A tiny dynamic exam with known enhancement, on an oblique grid with unequal spacing."""

import numpy as np
from scipy.spatial.transform import Rotation

from BreastCADLogic.imaging.grid import Grid

SHAPE = (14, 30, 36)
TIMES_S = (-40, 50, 110, 170, 260, 380)
SPACING_IJK_MM = (0.8, 0.9, 2.0)
VOXEL_MM3 = float(np.prod(SPACING_IJK_MM))
IJK_TO_RAS = np.eye(4)
IJK_TO_RAS[:3, :3] = Rotation.from_euler("xz", (9, 14), degrees=True).as_matrix() * SPACING_IJK_MM
IJK_TO_RAS[:3, 3] = (31.0, -12.5, 7.25)
GRID = Grid(SHAPE, (np.diag([-1.0, -1, 1, 1]) @ IJK_TO_RAS)[:, [2, 1, 0, 3]])
CENTRE = (7, 15, 17)


def ball(centre=CENTRE, radius_mm=6.0):
    offsets = (np.moveaxis(np.indices(SHAPE), 0, -1) - centre) * SPACING_IJK_MM[::-1]
    return np.linalg.norm(offsets, axis=-1) <= radius_mm


def dynamic_frames(seed=0):
    noise = np.random.default_rng(seed).normal(0, 3, (len(TIMES_S), *SHAPE))
    enhancement = np.array([0, 1.1, 1.5, 1.45, 1.3, 1.15])[:, None, None, None]
    return list((300 * (1 + enhancement * np.where(ball(), 1, 0.1)) + noise).astype(np.int16))


def ras_of(index):
    return (IJK_TO_RAS @ [*index[::-1], 1])[:3]


def measured(features):
    return {key: value for key, value in features.items() if value is not None}


def features_by_lesion(document):
    return {lesion["name"]: measured(lesion["features"]) for lesion in document["lesions"]}
