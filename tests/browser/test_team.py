"""A team's server: signing in and out, two people in one session, and a proxy with TLS."""

import io
import re
import shutil
import subprocess
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from curator_app.workflows.admin import accounts
from curator_app.workflows.admin.upkeep import move_database
from curator_app.workflows.labels import reviewing
from db.queues import HOLD_SECONDS
from db.workspace import Workspace
from tests.browser.actions import Editor, press
from tests.browser.reviewing import scored_copy, serving
from tests.browser.runs import watch
from tests.helpers import ROOT, free_port, in_process, until

PASSWORD = "a long password"
NAME = "labels.localhost"  # browsers take any such name for loopback


def team(workspace):
    for name, role in (("alex", "administrator"), ("sam", None), ("kim", None)):
        accounts.set_account(workspace, name, PASSWORD, role)
    return workspace


@pytest.fixture(scope="module")
def served(template, tmp_path_factory):
    with serving(team(scored_copy(template, tmp_path_factory.mktemp("team"))), "--public-name", NAME) as running:
        yield running


def sign_in(page, name, address=None, password=PASSWORD):
    if address:
        page.goto(address)
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(password)
    with page.expect_event("load"):
        page.get_by_role("button", name="Sign in").click()
    return page


def unwatched(page):
    """Keeps a tab from noticing by itself that its sign-in has ended, as when it is asleep."""
    page.route("**/api/who", lambda route: route.abort())
    return page


def test_nothing_is_served_before_signing_in_and_a_reviewer_is_only_that(served, page, monkeypatch):
    url = served.url
    for path in ("", "review", "api/thumbnail/1", "api/picture/1", "download/a", "ui/editor.js", "_stcore/health"):
        assert page.request.get(f"{url}/{path}").status == 401
    page.goto(f"{url}/login?next=//other.localhost/")
    opens = (
        "new Promise((say) => Object.assign(new WebSocket(`ws://${location.host}/_stcore/stream`), {onopen: "
        "() => say(true), onerror: () => say(false)}))"
    )
    assert not page.evaluate(opens)
    sign_in(page, "kim", password="a wrong guess")
    expect(page.get_by_role("alert")).to_contain_text("wrong")

    sign_in(page, "sam")
    expect(page.get_by_test_id("stSidebarNav").get_by_role("link")).to_have_count(2)
    assert page.url.startswith(url)
    page.goto(f"{url}/review?step=test-set")
    expect(page.get_by_text("Only an administrator can build a test set")).to_be_visible()
    (face,) = served.session("not his", 1, author="kim")
    Editor(page, f"{url}/review?session=not his")
    expect(page.get_by_role("button", name="End the session")).to_have_count(0)
    action = page.request.post(f"{url}/api/who").json() | {"type": "skip", "token": "t", "face": face}
    for other in ({"reviewer": "alex"}, {"workspace": "another"}):
        assert page.request.post(f"{url}/api/act", data=action | other).status == 403

    monkeypatch.setattr("sys.stdin", io.StringIO(PASSWORD))
    assert in_process(served.workspace.root, "user", "add", "alex")["role"] == "administrator"
    accounts.set_account(served.workspace, "sam", PASSWORD)
    assert page.request.get(f"{url}/api/thumbnail/1").status == 401


def test_signing_out_ends_the_sign_in_in_every_tab(served, page):
    (face,) = served.session("doomed", 1)
    sign_in(page, "alex", f"{served.url}/review?step=sessions")
    cookie = {"Cookie": "; ".join(f"{one['name']}={one['value']}" for one in page.context.cookies())}
    unwatched(page)
    page.locator(f".st-key-remove-{reviewing.find_session(served.workspace, 'doomed').id} button").click()
    remove = page.get_by_role("button", name="Remove it")
    expect(remove).to_be_visible()

    editing = unwatched(page.context.new_page())
    Editor(editing, f"{served.url}/review?faces={face}")
    leaving = page.context.new_page()
    leaving.goto(f"{served.url}/review?step=sessions")
    leaving.get_by_role("link", name="Sign out").click()
    expect(leaving.get_by_label("Password")).to_be_visible()
    assert leaving.request.get(f"{served.url}/api/thumbnail/{face}", headers=cookie).status == 401

    with page.expect_response(lambda response: response.status == 401):  # its socket is closed, and it asks for another
        remove.click()
    assert reviewing.find_session(served.workspace, "doomed")
    page.close()

    editing.keyboard.press("r")
    expect(editing.locator("#saved")).to_contain_text("you are signed out")
    Editor(sign_in(leaving, "sam"), f"{served.url}/review?faces={face}")
    expect(editing.locator("#saved")).to_contain_text("alex is no longer signed in")
    editing.unroute("**/api/who")
    expect(editing.locator("#account")).to_have_text("sam")
    leaving.close()
    Editor(editing)
    assert served.events([face]) == []
    editing.get_by_role("link", name="Sign out").click()
    Editor(sign_in(editing, "alex", f"{served.url}/review?faces={face}"))
    assert served.events([face]) == [(face, "rejected", "alex", "")]


def test_a_sign_in_expires_and_the_next_one_opens_the_same_session(served, page):
    ids = served.session("shared link", 3)
    editor = Editor(sign_in(page, "kim", f"{served.url}/review?session=shared link"))
    served.wait(accounts.SIGNED_IN_SECONDS - 600)
    editor.keys("a")
    served.wait(601)
    assert page.request.get(f"{served.url}/api/picture/1").status == 401
    expect(page.get_by_label("Password")).to_be_visible()
    assert Editor(sign_in(page, "kim")).ask("editor.face.id") == ids[1]


def test_two_people_share_a_session_on_postgresql_past_an_expired_hold(template, postgres, tmp_path, new_page):
    workspace = team(scored_copy(template, tmp_path))
    move_database(workspace, postgres())
    workspace.engine.dispose()
    with serving(Workspace(workspace.root)) as served:
        ids = served.session("ours", 16)
        sam, kim = (Editor(sign_in(new_page(), name, f"{served.url}/review?session=ours")) for name in ("sam", "kim"))
        assert [editor.ask("editor.face.id") for editor in (sam, kim)] == [ids[0], ids[12]]
        kim.keys(*"aaaa")
        expect(kim.page.locator("#end")).to_contain_text("Other reviewers hold the faces that are left")
        served.wait(HOLD_SECONDS + 1)
        until(lambda: kim.ask("editor.ready && editor.face.id") == ids[0])
        kim.keys(*"rrrr")

        sam.page.keyboard.press("a")
        expect(sam.page.locator("#refused")).to_contain_text("kim rejected it")
        expect(sam.page.locator("#verdict")).to_have_text("Rejected by kim")
        sam.page.keyboard.type("aaa")
        sam.page.keyboard.press("s")
        expect(sam.page.locator("#end")).to_contain_text("Other reviewers hold the faces that are left")
        kim.keys(*"aaaaaaaa")
        expect(sam.page.locator("#end")).to_contain_text("The session has ended: 12 accepted, 0 corrected, 4 rejected")
        assert served.verdicts(ids[:4]) == ["rejected"] * 4 and {event[2] for event in served.events(ids)} == {"kim"}


@contextmanager
def nginx(folder, app_port):
    """With the server block of docs/teams.md, in which only the names, the paths and the ports are changed."""
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    if not program or not shutil.which("openssl"):
        pytest.skip("nginx and openssl are not both installed")
    certificate = f"req -x509 -newkey rsa:2048 -nodes -keyout labels.key -out labels.pem -subj /CN={NAME}"
    subprocess.run(["openssl", *certificate.split()], cwd=folder, check=True, capture_output=True)
    port = free_port()
    (server,) = re.findall(r"```nginx\n(.*?)```", (ROOT / "docs/teams.md").read_text("utf-8"), re.DOTALL)
    ours = {"listen 443": f"listen 127.0.0.1:{port}", "labels.example.org": NAME, "/etc/ssl": folder, "8501": app_port}
    for theirs, own in ours.items():
        assert theirs in server
        server = server.replace(theirs, str(own))
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    folders = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    main = f"daemon off; master_process off; pid {folder}/pid; events {{}}"
    (folder / "nginx.conf").write_text(f"{main} http {{ access_log off; {folders} {server} }}")
    process = subprocess.Popen([program, "-e", "stderr", "-p", folder, "-c", folder / "nginx.conf"])
    try:
        until(lambda: (folder / "pid").exists() or process.poll() is not None)
        assert process.poll() is None
        yield f"https://{NAME}:{port}"
    finally:
        process.kill()
        process.wait()


def test_reviewing_through_nginx_with_tls(served, browser, tmp_path):
    ids = served.session("proxied", 2)
    with nginx(tmp_path, urlsplit(served.url).port) as url, browser.new_context(ignore_https_errors=True) as context:
        context.on("page", watch)
        page = sign_in(context.new_page(), "kim", f"{url}/review?session=proxied")
        editor = Editor(page)
        assert editor.ask("editor.face.image.width") > 0
        editor.keys("a", "r")
        assert served.events(ids) == [(ids[0], "accepted", "kim", ""), (ids[1], "rejected", "kim", "")]
        (cookie,) = (one for one in context.cookies() if one["name"] == "curator")
        assert cookie["secure"] and cookie["httpOnly"]
        press(page, "Gallery")
        expect(page.locator(".tile")).to_have_count(42)
        page.get_by_role("link", name="Sign out").click()
        expect(page).to_have_url(f"{url}/login")
