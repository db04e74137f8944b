import numpy as np
import pytest
from matplotlib.path import Path

import lexsteer as ls
from lexsteer.fields import from_polygons


@pytest.mark.parametrize("seed", range(6))
def test_exactly_the_cells_that_a_polygon_touches_are_inside(seed):
    rng = np.random.default_rng(seed)
    polygons = [rng.uniform(0, 3, (corners, 2)) for corners in (3, 4, 7)]
    polygons.append(np.array([(0.5, 3.5), (2.5, 3.5), (2.5, 3.501), (0.5, 3.501)]))
    site = from_polygons(polygons, 0.13, margin=0.2)
    cells = np.argwhere(np.ones(site.cells.shape))[:, ::-1]
    expected = np.zeros(len(cells), dtype=bool)
    for polygon in polygons:
        corners = (polygon - site.origin[:2]) / 0.13
        expected |= Path(corners).contains_points(cells + 0.5)
        outline = np.linspace(corners, np.roll(corners, 1, axis=0), 200_000).astype(int)
        expected[outline[..., 1] * site.cells.shape[1] + outline[..., 0]] = True
    np.testing.assert_array_equal(site.cells.ravel() > 0, expected)


@pytest.mark.parametrize(
    ("polygons", "message"),
    [
        ([[(0, 0), (5e5, 0), (5e5, 5e6)]], "span 500004 x 5e.06, .* limit of 67,108,864 cells"),
        ([[(-1e308, 0), (1e308, 0), (0, 1)]], "limit of 67,108,864 cells"),
        ([[(0, 0), (0, 300), (1, 300)]] * 1000, "limit of 4,000,000"),
    ],
)
def test_polygons_over_a_limit_are_refused(polygons, message):
    with pytest.raises(ls.InputError, match=message):
        from_polygons(polygons, 0.05)
