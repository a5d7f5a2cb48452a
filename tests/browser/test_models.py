"""Every control of the Models page, but for shipping and trying a model, which `test_shipping.py` has."""

from playwright.sync_api import expect

from curator_app import jobs
from curator_app.workflows.labels.reviewing import Reviewer
from curator_app.workflows.models import registry
from curator_app.workflows.training import rules
from tests.browser.actions import field, fill, pick, press, sees, table, view
from tests.helpers import TINY, rows_of
from tests.models.helpers import train
from training.cascade.settings import PRESETS


def test_models_are_promoted_renamed_and_deleted_and_show_their_cards(tested, visit, page):
    train(tested, "other", changes={"seed": 1, "target": "opencv"})
    visit(tested, "models?model=gone")
    sees(page, "There is no model 'gone'")
    sees(page, "mine is the champion")
    expect(table(page)).to_contain_text("OpenCV")
    pick(page, "Model", "other (ERT student)")
    press(page, "Make it the champion")
    sees(page, "other is the champion")
    page.get_by_role("button", name="Rename").click()
    fill(page, "New name", "mine")
    sees(page, "already a model 'mine'")
    expect(table(page)).to_contain_text("OpenCV")  # the rest of the page stays
    field(page, "New name").fill("*new*")
    press(page, "Save the name")
    sees(page, "*new* is the champion")
    page.get_by_role("button", name="Delete").click()
    sees(page, "mine becomes the champion again")
    page.get_by_role("button", name="Delete for good").dblclick()
    sees(page, "mine is the champion")
    assert [model.name for model in registry.list_models(tested)] == ["mine"]

    view(page, "Card")
    expect(page.get_by_role("heading", name="mine", exact=True)).to_be_visible()
    expect(page.get_by_role("row", name="test: held 6 error")).to_be_attached()
    pick(page, "Model", "detector (comes with the package)")
    expect(page.get_by_role("heading", name="detector", exact=True)).to_be_visible()


def test_a_rule_retrains_and_promotes_with_no_further_click(workspace, visit, page, monkeypatch):
    monkeypatch.setitem(PRESETS, "fast", PRESETS["fast"] | TINY)
    train(workspace, "weak")
    registry.promote(workspace, "weak", "by request")
    visit(workspace, "models")
    fill(page, "N", 3)
    pick(page, "Method", "LBF")
    pick(page, "Preset", "fast")
    pick(page, "Datasets", "dark")
    press(page, "Add the rule")
    sees(page, "Train LBF (fast) on dark, after 3 new verdicts or edits")
    sees(page, "0 of 3 verdicts or edits")
    faces = rows_of(workspace, "dark", splits=["train"])[:3]
    Reviewer(workspace, "tester").judge({face.id: None for face in faces}, "accepted")
    expect(page.get_by_text("Last run: auto-lbf-1")).to_contain_text("better on", timeout=300_000)
    assert (registry.champion(workspace).name, len(jobs.recent(workspace, "retrain"))) == ("auto-lbf-1", 1)

    pick(page, "When", "when a review session ends")
    press(page, "Add the rule")
    expect(page.get_by_role("button", name="Remove", exact=True)).to_have_count(2)
    page.get_by_role("button", name="Remove", exact=True).first.click()
    expect(page.get_by_role("button", name="Remove", exact=True)).to_have_count(1)
    assert [rule["when"] for rule in rules.list_rules(workspace)] == ["when a review session ends"]
