"""The accuracy of segmentation and motion correction on random scenes: python -m Testing.dce.accuracy"""

from dataclasses import replace

import numpy as np

from Testing.dce.scenes import dice_from_centre, kep_changes, random_scene


def main():
    scenes = [random_scene(seed) for seed in range(80)]
    for title, rimmed in (("Solid", False), ("Rim-enhancing", True)):
        group = [scene for scene in scenes if bool(scene.rim_mm) == rimmed]
        scores = np.array([dice_from_centre(scene) for scene in group], float)
        print(
            f"{title}, {len(group)} lesions: median Dice {np.nanmedian(scores):.2f}, "
            f"{np.sum(scores < 0.7)} under 0.7, {np.isnan(scores).sum()} refused"
        )
        # With more noise, kep differs by a tenth between two still exams.
        changes = [_moved_at_random(replace(scene, noise=scene.noise / 10)) for scene in group]
        left_alone, corrected, uncorrected = np.transpose(changes)
        print(
            f"  {left_alone.sum():.0f} still exams left alone. A 2 mm shift changes kep by "
            f"{np.median(corrected):.1%} (median), and by over 10% in {np.sum(corrected > 0.1)}; "
            f"uncorrected, in {np.sum(uncorrected > 0.1)}"
        )


def _moved_at_random(scene):
    random = np.random.default_rng(scene.seed)
    direction = random.normal(size=3)
    return kep_changes(scene, random.integers(len(scene.times_s)), 2 * direction / np.linalg.norm(direction))


if __name__ == "__main__":
    main()
