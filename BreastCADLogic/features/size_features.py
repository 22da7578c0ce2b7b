"""Run lengths (glrlm), size zones (glszm) and dependences (gldm), which share their formulas.

Each counts items by size and grey level, and all follow from which neighbours have the same level.
"""

import numpy as np

from .levels import GreyLevels
from .radiomics_names import size_feature_names
from .tallies import Matrices, Tally, entropy_terms, in_batches, mean_and_variance, ranked, tally

Links = dict[int, np.ndarray]
"""For each step, whether each place of `GreyLevels.flat` is a voxel with the level of the one that far on."""


def size_features(grey: GreyLevels) -> dict[str, float]:
    """The 46 features as {"glrlm.RunEntropy": ...}. Run lengths are averaged over directions."""
    links = {step: (grey.flat[:-step] == grey.flat[step:]) & grey.inside[:-step] for step in grey.directions}
    tallies = [_dependences(grey, links), _zones(grey, links), *_runs(grey, links)]
    parts = [_formulas(matrices, grey) for matrices in in_batches(tallies, grey.levels.size)]
    table = np.hstack([list(part.values()) for part in parts])
    runs = table[:, 2:].mean(axis=1) if len(tallies) > 2 else np.full(len(table), np.nan)
    return {
        f"{family}.{name}": value
        for family, values in (("gldm", table[:, 0]), ("glrlm", runs), ("glszm", table[:, 1]))
        for formula, value in zip(parts[0], values.tolist(), strict=True)
        if (name := size_feature_names(family).get(formula))
    }


def _by_size_and_rank(sizes: np.ndarray, ranks: np.ndarray, grey: GreyLevels) -> Tally:
    return tally(sizes * grey.levels.size + ranks, (int(sizes.max()) + 1) * grey.levels.size)


def _dependences(grey: GreyLevels, links: Links) -> Tally:
    sizes = np.ones(grey.flat.size, np.uint8)
    for step, linked in links.items():
        sizes[:-step] += linked.view(np.uint8)
        sizes[step:] += linked.view(np.uint8)
    return _by_size_and_rank(sizes.take(grey.positions).astype(np.intp), grey.ranks, grey)


def _zones(grey: GreyLevels, links: Links) -> Tally:
    """Each voxel first joins the nearest earlier neighbour of its level. That leaves few links to follow."""
    back = np.zeros(grey.flat.size, np.uint8)  # Higher for a nearer such neighbour, and 0 for none.
    for code, (step, linked) in enumerate(links.items()):
        np.maximum(back[step:], linked.view(np.uint8) * np.uint8(len(links) - code), out=back[step:])
    tree_at = np.empty(grey.flat.size, np.int32)
    tree_at[grey.positions] = np.arange(grey.positions.size)
    steps_back = np.array([*links, 0])[::-1].take(back.take(grey.positions))
    roots = np.flatnonzero(steps_back == 0)
    tree_of_root = np.empty(grey.positions.size, np.intp)
    tree_of_root[roots] = np.arange(roots.size)
    trees = tree_of_root.take(_roots(tree_at.take(grey.positions - steps_back).astype(np.intp)))
    tree_at[grey.positions] = trees
    # The links that run between two of these trees join them into zones.
    ends = [(roots[:0], roots[:0])]
    for step, linked in links.items():
        between = (linked & (tree_at[:-step] != tree_at[step:])).nonzero()[0]
        ends.append((tree_at.take(between), tree_at[step:].take(between)))
    zone_of_tree = _lowest_connected(roots.size, *np.concatenate(ends, axis=1))
    sizes = np.bincount(zone_of_tree, np.bincount(trees)).astype(np.intp)
    zones = (sizes != 0).nonzero()[0]
    return _by_size_and_rank(sizes.take(zones), grey.ranks.take(roots.take(zones)), grey)


def _lowest_connected(node_count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each node of a graph, the lowest that it is connected to. SciPy takes several times as long."""
    roots = np.arange(node_count)
    while first.size:
        np.minimum.at(roots, np.maximum(first, second), np.minimum(first, second))
        roots = _roots(roots)
        first, second = roots.take(first), roots.take(second)
        apart = (first != second).nonzero()[0]
        first, second = first.take(apart), second.take(apart)
    return roots


def _roots(parents: np.ndarray) -> np.ndarray:
    while ((grandparents := parents.take(parents)) != parents).any():
        parents = grandparents.take(grandparents)
    return parents


def _runs(grey: GreyLevels, links: Links) -> list[Tally]:
    """Runs of one and two voxels are what the longer ones leave of the histogram and the equal pairs."""
    steps = [step for step, (cells, _) in grey.pairs.items() if cells.size or _meets_twice(grey, step)]
    if not steps:
        return []
    direction, ranks, lengths = _long_runs(grey.flat, {step: links[step] for step in steps})

    def by_direction(keys: np.ndarray, count: int, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(direction * count + keys, weights, len(steps) * count).reshape(len(steps), count)

    side = grey.levels.size
    equal_pairs = np.zeros((len(steps), side))
    for row, (cells, counts) in zip(equal_pairs, [grey.pairs[step] for step in steps], strict=True):
        diagonal = cells.searchsorted(side)
        row[cells[:diagonal]] = counts[:diagonal]
    twos = equal_pairs - by_direction(ranks, side, lengths - 1)
    ones = grey.histogram - 2 * twos - by_direction(ranks, side, lengths)
    long_codes, long_cells = ranked((lengths - 3) * side + ranks)
    codes = np.concatenate([np.arange(side, 3 * side), 3 * side + long_codes])
    return [(codes, counts) for counts in np.hstack([ones, twos, by_direction(long_cells, long_codes.size)])]


def _long_runs(flat: np.ndarray, links: Links) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of each run of three voxels or more: the index of its step, its rank and its length."""
    starts = []
    for step, linked in links.items():
        begins = linked[:-step] & linked[step:]
        begins[step:] &= ~linked[: -2 * step]
        starts.append(begins.nonzero()[0])
    direction = np.arange(len(links)).repeat([each.size for each in starts])
    strides = np.array([*links]).take(direction)
    ends = np.concatenate(starts) + 2 * strides
    ranks, lengths, going = flat.take(ends), np.full(ends.size, 3), np.arange(ends.size)
    while going.size:
        ends = ends + strides
        same = (flat.take(ends) == ranks.take(going)).nonzero()[0]
        going, ends, strides = going.take(same), ends.take(same), strides.take(same)
        lengths[going] += 1
    return direction, ranks, lengths


def _meets_twice(grey: GreyLevels, step: int) -> bool:
    """Whether a line along the step meets the region twice, even with a gap. pyradiomics counts those."""
    indices, direction = np.argwhere(grey.region), grey.directions[step]
    line_origins = indices - indices[:, direction.nonzero()[0][:1]] * direction
    return len(np.unique(line_origins, axis=0)) < len(indices)


def _formulas(matrices: Matrices, grey: GreyLevels) -> dict[str, np.ndarray]:
    """One value per matrix, by the keys of `SIZE_FORMULAS`."""
    levels = grey.levels.astype(float)
    level_shares = matrices.marginal(matrices.column, levels.size)
    sizes, size_shares = matrices.distribution(matrices.row)
    level_square, size_square = (levels**2).take(matrices.column), matrices.row.astype(float) ** 2
    small, large = matrices.share / size_square, matrices.share * size_square
    level_uniformity, size_uniformity = (level_shares**2).sum(axis=1), (size_shares**2).sum(axis=1)
    return {
        "small": matrices.summed(small),
        "large": matrices.summed(large),
        "low": level_shares @ levels**-2,
        "high": level_shares @ levels**2,
        "small_low": matrices.summed(small / level_square),
        "small_high": matrices.summed(small * level_square),
        "large_low": matrices.summed(large / level_square),
        "large_high": matrices.summed(large * level_square),
        "level_non_uniformity": level_uniformity * matrices.totals,
        "level_non_uniformity_normalised": level_uniformity,
        "size_non_uniformity": size_uniformity * matrices.totals,
        "size_non_uniformity_normalised": size_uniformity,
        "percentage": matrices.totals / grey.ranks.size,
        "level_variance": mean_and_variance(levels, level_shares)[1],
        "size_variance": mean_and_variance(sizes, size_shares)[1],
        "entropy": matrices.summed(entropy_terms(matrices.share)),
    }
