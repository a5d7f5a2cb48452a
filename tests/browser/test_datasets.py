"""What only a browser shows of the Datasets pages: text typed without Enter, a double click, and a drag."""

from playwright.sync_api import expect

from tests import made_up
from tests.browser.actions import field, sees, view
from tests.datasets.people import bring, by_name


def test_a_photo_is_deleted_at_the_first_click_and_poses_lead_to_their_faces(empty, visit, page, tmp_path):
    bring(empty, made_up.write_folder(tmp_path / "in", range(3)), "night")
    visit(empty, "datasets?dataset=night&view=Delete")
    field(page, "Only this photo, by its imported name").fill("p2.jpg")
    field(page, "Type the dataset's name to confirm").fill("night")
    page.get_by_role("button", name="Delete for good").dblclick()
    sees(page, "2 faces in 2 photos")
    assert list(by_name(empty)) == ["p0.jpg", "p1.jpg"]

    view(page, "Poses")
    chart = page.get_by_test_id("stVegaLiteChart").locator("canvas, svg").first
    expect(chart).to_be_visible()
    chart.scroll_into_view_if_needed()
    place = chart.bounding_box()
    page.mouse.move(place["x"] + 0.3 * place["width"], place["y"] + 0.2 * place["height"])
    page.mouse.down()
    page.mouse.move(place["x"] + 0.7 * place["width"], place["y"] + 0.6 * place["height"], steps=4)
    page.mouse.up()
    page.get_by_role("link", name="Open these").click()
    page.wait_for_url("**/review?*yaw=*")
