"""Connected areas, against SciPy's on dense masks."""

import numpy as np
from numpy.testing import assert_array_equal
from scipy import ndimage

from maskrecords.samples import runs
from maskrecords.samples.components import connected_areas


def test_the_areas_are_scipy_s_in_its_order():
    rng = np.random.default_rng(0)
    for density in [0, 1, *rng.uniform(0.1, 0.7, 100)]:
        mask = rng.random(rng.integers(1, 30, 2)) < density
        numbers, count = ndimage.label(mask, np.ones((3, 3)))
        areas = connected_areas(runs.from_mask(mask))
        assert len(areas) == count
        for number, area in enumerate(areas, 1):
            assert_array_equal(area, runs.from_mask(numbers == number), strict=True)
