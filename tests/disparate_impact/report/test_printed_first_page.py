"""The first page fits one Letter sheet, which is shorter than A4, even with long labels."""

import numpy as np
import pandas as pd
import pytest
from impact_helpers import publish_impact_audit

# Letter at 96 pixels an inch, less margins of 16 mm. A4 is 22 pixels narrower and 66 taller.
PRINTABLE_WIDTH, PRINTABLE_HEIGHT = 695, 935
FEATURES = [f"years of relevant experience {index}" for index in range(4)]
SETTINGS_BY_KIND = {
    "selection": {"protected": ["ethnic origin", "sex"]},
    "repair": {"protected": "ethnic origin", "features": FEATURES, "level": 1},
}


def make_applicants(row_count=600):
    generator = np.random.default_rng(0)
    origins = ["Native Hawaiian or Other Pacific Islander", "Black or African American", "White"]
    codes = generator.integers(0, 3, row_count)
    features = generator.normal(0.5 * codes[:, None], 1, (row_count, len(FEATURES))).round()
    frame = pd.DataFrame(features, columns=FEATURES)
    frame["ethnic origin"] = np.where(np.arange(row_count) % 8, np.take(origins, codes), "Unknown")
    frame["sex"] = generator.choice(["Female", "Male"], row_count)
    frame["job family"] = generator.choice(["Customer operations", "Engineering"], row_count)
    frame["hired"] = (features.sum(axis=1) + generator.normal(0, 2, row_count) > 2).astype(int)
    return frame


@pytest.mark.parametrize("kind", SETTINGS_BY_KIND)
def test_first_page_fits_one_sheet_and_a_phone(tmp_path, browser, kind):
    outcome = {"column": "hired", "favourable": 1}
    settings = SETTINGS_BY_KIND[kind] | {"within": "job family", "outcome": outcome}
    run = publish_impact_audit(tmp_path, make_applicants(), kind=kind, **settings)
    with browser.new_page(viewport={"width": 360, "height": 800}) as page:
        page.goto((run.path / "report.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.emulate_media(media="print")
        page.set_viewport_size({"width": PRINTABLE_WIDTH, "height": PRINTABLE_HEIGHT})
        box = page.locator("#findings").bounding_box()
        assert page.locator("#next-steps li").count() >= 2
    assert box["y"] + box["height"] <= PRINTABLE_HEIGHT
