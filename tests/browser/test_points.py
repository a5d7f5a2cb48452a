"""From a click on the Points page to a teacher that has learnt the new points from drags in the editor."""

import numpy as np
from playwright.sync_api import expect

from curator_app import jobs
from curator_app.workflows.datasets.schemes import working_scheme
from curator_app.workflows.labels.reviewing import Reviewer
from landmarks.label import mask_of
from tests.browser.actions import Editor, alert, field, press
from tests.helpers import rows_of, until
from tests.schemes import gazing
from tests.schemes.gazing import PUPILS

LEFT_EYE = [37, 38, 40, 41]


def test_two_pupils_are_added_and_learnt(photos, visit, page):
    earlier = rows_of(photos, splits=["train"])[0]
    Reviewer(photos, "ann").edit(earlier.id, None, earlier.points + mask_of([8], 68)[:, None], earlier.box)
    visit(photos, "points")
    lids = [page.locator(f'circle[data-index="{index}"]').bounding_box() for index in LEFT_EYE]
    page.mouse.click(*np.mean([[lid["x"] + lid["width"] / 2, lid["y"] + lid["height"] / 2] for lid in lids], 0))
    field(page, "Name of the new point").fill("Right pupil")
    press(page, "Add the point")
    expect(alert(page, "Error")).to_contain_text("left_pupil")
    field(page, "Name of the new point").fill("Left pupil")
    press(page, "Add the point")
    expect(page.locator("circle[data-index]")).to_have_count(70)
    field(page, "Name of the scheme").fill("gaze")  # with no Enter
    page.locator('circle[data-index="69"]').click()
    expect(field(page, "Its name")).to_have_value("right_pupil")
    press(page, "Save and work in it")
    expect(page.get_by_role("link", name="Next: correct a few faces")).to_be_visible()
    assert (working_scheme(photos).name, working_scheme(photos).points) == ("gaze", gazing.SCHEME.points)

    to_correct = rows_of(photos, splits=["train"])[:10]
    before = [row for row in rows_of(photos) if row.id not in {own.id for own in to_correct}]
    visit(photos, f"review?faces={','.join(str(row.id) for row in to_correct)}")
    editor = Editor(page)
    editor.keys("o")  # the first face was corrected in the old scheme
    expect(page.locator("#convert")).to_be_hidden()
    for _ in to_correct:
        (row,) = rows_of(photos, ids=[editor.ask("editor.face.id")])
        for index, home in zip((68, 69), gazing.truth_of(row)[PUPILS], strict=True):
            editor.drag(editor.ask(f"editor.face.points[{index}] ?? editor.face.ghosts[{index}]"), home)
        editor.keys("a")
    assert gazing.pupil_error(rows_of(photos, sources=["edited"])) < 0.5

    def improved():
        after = rows_of(photos, ids=[row.id for row in before])
        return gazing.pupil_error(after) < 0.7 * gazing.pupil_error(before) and not jobs.active(photos)

    until(improved, 300)
