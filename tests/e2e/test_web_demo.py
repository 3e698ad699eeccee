"""The web demo in Chromium, served by the daemon. tests/js/demo.test.mjs has its work in Node."""

import contextlib
import io
import re
import shutil

import pytest
from PIL import Image, ImageOps

from harness import ROOT, Daemon
from test_pipeline import ORIENTATION_TAG, PHOTOS, assert_matches, pixels_of
from toolbox import Toolbox

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=60_000)
CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium")

MARKUP = "<img src=x onerror=alert(1)>&amp;"
MODES = ("sync", "async", "replay")
CAT = Image.open(PHOTOS / "chelsea.png").crop((130, 80, 201, 125))


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def settings(tmp_path, devices, cache_dir):
    files = {"web_root": ROOT / "demos/web", "admin_token_file": tmp_path / "admin"}
    return {"listen": "127.0.0.1:0", "devices": devices, "cache_dir": cache_dir, **files}


@pytest.fixture
def site(settings):
    with Daemon(**settings) as daemon:
        daemon.find_tcp()
        daemon.admin_token = settings["admin_token_file"].read_text().strip()
        yield daemon


@pytest.fixture
def visit(browser):
    """Opens pages, and fails the test for anything that one of them logs or throws."""
    complaints = []
    with contextlib.ExitStack() as stack:

        def visit(daemon, path="", token=None, may_lose_daemon=False):
            def on_console(message):
                # The browser itself logs each attempt to reach an absent daemon.
                if not (may_lose_daemon and message.text.startswith("WebSocket connection")):
                    complaints.append(message.text)

            page = stack.enter_context(browser.new_page(reduced_motion="reduce"))
            page.on("console", on_console)
            page.on("pageerror", lambda error: complaints.append(error))
            token = daemon.token if token is None else token
            page.goto(f"http://127.0.0.1:{daemon.port}/{path}{token and '#token='}{token}")
            return page

        yield visit
    assert not complaints


def file_of(image, name, kind="PNG", **options):
    content = io.BytesIO()
    image.save(content, kind, icc_profile=None, **options)
    return {"name": name, "mimeType": f"image/{kind.lower()}", "buffer": content.getvalue()}


def replace_samples(page, *files):
    """The samples would take a CPU device long."""
    expect(page.locator(".shelf .thumbnail")).to_have_count(4)
    for _ in range(4):
        page.locator(".shelf .remove").first.press("Enter")
    page.set_input_files("#chooser", files)


def download_result(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    return Image.open(download.value.path())


def test_a_race_gives_the_reference_pixels_and_shows_its_tasks(site, visit):
    page = visit(site)
    device = site.connect().hello["devices"][0]
    expect(page.locator("#device")).to_contain_text(device["name"])
    assert ("no GPU" in page.inner_text("#device")) == (device["kind"] == "cpu")
    assert site.token not in page.url

    replace_samples(page, file_of(CAT, f"{MARKUP}.png"))
    page.select_option("#heat-count", "12")
    page.get_by_role("button", name="Race all three").click()
    expect(page.locator("#verdict")).to_contain_text("12 photos each, taking turns, with identical")
    expect(page.locator(".speed-up")).to_have_text(["", *[re.compile(r"^[\d.]+\u00d7$")] * 2])
    for mode, task_count in zip(MODES, (42, 42, 1), strict=True):
        expect(page.locator(f".lane.{mode} .thumbnail")).to_have_count(12)
        expect(page.locator(f".lane.{mode} .time")).to_have_text(re.compile(r"\d\s.?s$"))
        expect(page.locator(f".trace.{mode} .stream [data-state=done]")).to_have_count(task_count)
        expect(page.locator(f".trace.{mode} .graph [data-state=done]")).to_have_count(task_count)
    expect(page.locator(".trace.sync .caption")).to_contain_text(f"1 at once · {MARKUP}.png")

    page.locator(".trace.async .graph .task").first.hover()
    expect(page.locator(".trace.async .tooltip")).to_have_text(re.compile("blur7, red.*wait.*ran"))
    page.locator(".trace.sync").press("ArrowLeft")
    expect(page.locator(".trace.sync .tooltip")).to_contain_text("tone, blue")
    page.locator("#cursor").press("Home")
    expect(page.locator(".graph [data-state=done]")).to_have_count(0)

    page.locator(".lane.replay .thumbnail").first.press("Enter")
    expect(page.locator("#viewer-title")).to_have_text(f"{MARKUP}.png")
    assert_matches(pixels_of(download_result(page))[..., :3], pixels_of(CAT))
    expect(page.locator("#viewer-message")).to_contain_text("from the race")

    for sharpening in (60, 50, 40, 7):
        page.fill("#sharpening", str(sharpening))
    page.fill("#blur", "2.5")
    assert_matches(pixels_of(download_result(page))[..., :3], pixels_of(CAT), 7, sigma=2.5)


def test_uploads_of_every_kind(site, visit):
    turned = Image.Exif()
    turned[ORIENTATION_TAG] = 6
    # A canvas keeps no colour for what is transparent, and that is what a black border has.
    framed = ImageOps.expand(CAT.convert("RGBA"), 3, (0, 0, 0, 0))
    files = [
        file_of(CAT.convert("L"), "turned.jpg", "JPEG", exif=turned),
        file_of(framed, "framed.webp", "WEBP", lossless=True, exact=True),
        # It is longer than a preview.
        file_of(CAT.resize((1, 700)), "thin.png"),
    ]
    page = visit(site)
    replace_samples(page, *files, {"name": MARKUP, "mimeType": "image/png", "buffer": b"text"})
    expect(page.locator("#shelf-message")).to_contain_text(f"“{MARKUP}”: it is no PNG")
    expect(page.locator(".shelf .thumbnail")).to_have_count(len(files))
    for file in files:
        original = ImageOps.exif_transpose(Image.open(io.BytesIO(file["buffer"])))
        page.get_by_role("button", name=f"Open {file['name']}").click()
        result = download_result(page)
        assert_matches(pixels_of(result.convert(original.mode)), pixels_of(original))
        page.keyboard.press("Escape")


def test_a_webp_file_is_turned_upright(site, visit):
    page = visit(site)
    read_red = """async (bytes) => {
        const { Photo } = await import("./race/photo.js");
        const { preview } = await Photo.open("", new Blob([new Uint8Array(bytes)]));
        return [preview.width, [...preview.channels[0]]];
    }"""

    def check(exif, turn=ImageOps.exif_transpose):
        content = file_of(CAT, "", "WEBP", lossless=True, exif=exif)["buffer"]
        red = turn(Image.open(io.BytesIO(content))).getchannel("R")
        assert page.evaluate(read_red, list(content)) == [red.width, list(red.tobytes())]

    for orientation in range(10):
        exif = Image.Exif()
        exif.endian = "<>"[orientation % 2]
        exif.update({ORIENTATION_TAG - 1: 7, ORIENTATION_TAG: orientation})
        check(exif.tobytes())
    check(b"II*\0\xff\xff\0\0", turn=lambda image: image)


def test_a_race_goes_on_through_a_crash(site, visit):
    page = visit(site)
    replace_samples(page, file_of(CAT, "cat.png"))
    page.select_option("#heat-count", "480")
    page.get_by_role("button", name="Race all three").click()
    page.get_by_role("button", name="Crash a kernel").click()
    report = re.compile(r"Recovered in [\d.]+\s.?s.*array intact.*illegal", re.S)
    expect(page.locator("#crash-report")).to_have_text(report)
    # Two more turns of one lane have a whole heat between them.
    progress = page.locator(".lane.sync progress")
    for _ in range(2):
        expect(progress).not_to_have_attribute("value", progress.get_attribute("value"))
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#verdict")).to_contain_text("with identical pixels")
    assert len({bar.get_attribute("value") for bar in page.locator("progress").all()}) == 1
    expect(page.locator(".caption")).to_have_text([re.compile("task.* · cat.png")] * 3)
    assert site.connect().call("status")["restarts"] > 0


def test_the_dashboards_link_leads_back_to_the_page_as_it_was(site, visit):
    page = visit(site)
    replace_samples(page, file_of(CAT, "cat.png"))
    with page.expect_popup() as dashboard:
        page.get_by_role("link", name="Dashboard").click()
    link = dashboard.value.get_by_role("link", name="Race")
    expect(link).to_have_attribute("href", re.compile("#token="))
    with page.expect_event("framenavigated", lambda frame: "#" not in frame.url):
        link.click()
    page.get_by_role("button", name="Open cat.png").click()
    expect(page.locator("#viewer-message")).to_contain_text("with the socket")


def test_the_focus_stays_in_a_gallery_that_drops_its_oldest(site, visit):
    focused = visit(site).evaluate("""async () => {
        const { Gallery } = await import("./race/gallery.js");
        const element = document.body.appendChild(document.createElement("div"));
        const gallery = new Gallery(element);
        const picture = { width: 1, height: 1, channels: [new Uint8Array(1)] };
        gallery.reset(2);
        gallery.add(picture, "first", () => {});
        element.firstChild.focus();
        ["second", "third"].forEach((label) => gallery.add(picture, label, () => {}));
        return document.activeElement.title;
    }""")
    assert focused == "second"


def test_the_dashboard_follows_its_tokens_rights(site, visit):
    local = site.connect(name=MARKUP, resumes=True)
    tools = Toolbox(local)
    local.call("fill", array=local.zeros(1 << 20, "uint8"), value=1)
    admin, guest = (visit(site, "dashboard.html", key) for key in (site.admin_token, site.token))
    assert tools.crash()

    expect(admin.locator("#clients tr", has_text=MARKUP)).to_contain_text("MiB")
    expect(admin.locator("#faults")).to_contain_text(MARKUP)
    expect(admin.locator("#devices")).to_contain_text(local.hello["devices"][0]["name"])
    expect(guest.locator("#faults")).to_contain_text("another user's")
    expect(guest.locator("#clients tbody tr")).to_have_text([re.compile("demo: dashboard")])
    assert MARKUP not in guest.inner_text("body")

    admin.select_option("[name=fairness]", "fifo")
    expect(admin.locator("#policy-message")).to_have_text("fairness is now fifo.")
    assert local.call("get", key="fairness")["value"] == "fifo"
    expect(guest.locator("[name=fairness]")).to_have_value("fifo")
    expect(guest.locator("[name=fairness]")).to_be_disabled()


def test_a_missing_token_a_wrong_one_and_a_lost_daemon(settings, visit, tmp_path):
    settings["token_file"] = tmp_path / "token"
    with Daemon(**settings) as first:
        page = visit(first.find_tcp(), token="", may_lose_daemon=True)
        notice, start = page.locator("#notice"), page.locator("#start")
        pasted = f" {page.url}#token={first.token} "
        for complaint, token in (("needs a token", "wrong"), ("refused this token", pasted)):
            expect(notice).to_contain_text(complaint)
            expect(start).to_be_disabled()
            page.get_by_label("Token or address").fill(token)
            page.keyboard.press("Enter")
        page.select_option("#heat-count", "480")
        start.click()
        expect(page.locator("#verdict")).to_contain_text("Racing")
    expect(notice).to_contain_text(re.compile("The connection to grd was lost.*a new address"))
    expect(page.locator("#verdict")).to_contain_text("The race ended early")
    expect(start).to_be_disabled()
    page.locator(".shelf .thumbnail").first.click()
    expect(page.locator("#viewer-message")).to_contain_text("waiting for grd")
    expect(page.locator("#after")).not_to_have_css("background-color", "rgba(0, 0, 0, 0)")
    page.keyboard.press("Escape")
    with Daemon(**{**settings, "listen": f"127.0.0.1:{first.port}"}):
        expect(start).to_be_enabled()
        expect(notice).to_be_hidden()
