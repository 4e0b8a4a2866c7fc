import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect, sync_playwright

from cbct import multi_frame, slices
from cuspid_ensemble.report import NOTICE
from station.examples import add_analysed, spool_in, xray
from station.peers import free_port, program

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        # No name resolves, so neither the page nor the browser can reach out.
        closed = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=program("chromium"), args=[closed])


@pytest.fixture
def page(browser, station):
    """Fails if the page throws, or asks for anything but the station."""
    with browser.new_page(viewport={"width": 1366, "height": 768}) as opened:
        errors, asked = [], []
        opened.on("pageerror", lambda error: errors.append(error))
        opened.on("request", lambda request: asked.append(request.url.removeprefix("blob:")))
        yield opened
        assert errors == []
        assert [url for url in asked if not url.startswith(station.url)] == []


def with_known_report(station, **settings):
    with spool_in(station.state) as spool:
        identifier = add_analysed(spool, xray(PatientName="Earlier^Example")).id
    station.start(**settings)
    return identifier


def test_an_exposure_appears_by_itself_and_its_name_stays_text(page, station):
    page.goto(station.start().link)
    expect(page.get_by_text("Waiting for an exposure")).to_be_visible()
    name = "<img src=x onerror=alert(1)>"
    assert station.store(xray(PatientName=name, PatientID="../<b>", PatientBirthDate="19900203"))
    expect(page.locator("h1")).to_have_text(name)
    expect(page.locator("#who")).to_contain_text("../<b>born 1990-02-03")
    expect(page.locator("#picture[data-loaded]")).to_be_visible()
    expect(page.locator("#evidence")).to_contain_text("yolo")
    expect(page.locator("#sides")).to_have_text("R assumedL assumed")
    expect(page.locator(".check")).to_have_count(6)
    expect(page.locator("footer")).to_contain_text(NOTICE)
    expect(page.locator("img")).to_have_count(0)

    station.upload(xray(Modality="IO"))
    expect(page.locator("#verdict h2")).to_have_text("No installed model fits")
    station.upload(xray()[:5000])
    expect(page.locator("#verdict h2")).to_have_text("Could not analyse")
    expect(page.locator("#picture[href]")).to_have_count(0)


def test_a_new_exposure_never_shows_under_an_earlier_result(page, station):
    with_known_report(station, server=f"127.0.0.1:{free_port()}")
    page.goto(station.link)
    expect(page.locator("#verdict")).to_contain_text("Lower the chin.")
    expect(page.locator("#picture[data-loaded]")).to_be_visible()
    page.evaluate("""() => {
        const earlier = picture.getAttribute("href");
        window.mixed = false;
        new MutationObserver(() => {
            const old = [picture.getAttribute("href") === earlier, marks.childElementCount > 0,
                verdict.textContent.includes("chin"), who.textContent.includes("Earlier")];
            mixed ||= new Set(old).size > 1;
        }).observe(document, { subtree: true, childList: true, attributes: true });
    }""")
    station.upload(xray(PatientName="Later^Example"))
    expect(page.locator("h1")).to_have_text("Later, Example")
    expect(page.locator("#picture[data-loaded]")).to_be_visible()
    expect(page.locator("#verdict")).to_have_text("Waiting for analysis")
    expect(page.locator("#alerts")).to_contain_text("server is down")
    expect(page.locator("#alerts")).to_contain_text("1 waiting")
    assert page.evaluate("mixed") is False

    station.kill()
    expect(page.get_by_text("The station is not answering")).to_be_visible()
    expect(page.locator("main")).to_be_hidden()
    station.start()
    expect(page.locator("h1")).to_have_text("Later, Example")


def test_everything_can_be_judged_and_viewed_by_keyboard(page, station):
    identifier = with_known_report(station)
    page.goto(station.link)

    def choose(control):
        page.locator(control).press("Enter")
        expect(page.locator(control)).to_have_attribute("aria-pressed", "true")
        expect(page.locator(control)).to_be_focused()

    choose("#check-chin_position-too_low")
    expect(page.locator("#verdict")).to_contain_text("Raise the chin.")
    page.keyboard.press("n")
    page.keyboard.press("2")
    for control in ("#Confirm-0", "#Reject-1", "#tooth-18", "#no-name"):
        choose(control)
    assert station.detail(identifier)["judgement"] == {
        "grade": "N",
        "checks": {"chin_position": "too_low"},
        "findings": {"0": True, "1": False},
        "missed": {"18": True},
        "nothing_found": None,
        "shows_name": False,
    }

    picture, frame = (page.locator(each) for each in ("#sheet", "#marks .found rect"))
    small, plain = frame.bounding_box()["width"], picture.screenshot()
    page.locator("#level").press("PageUp")
    assert picture.screenshot() != plain
    page.keyboard.press("+")
    assert frame.bounding_box()["width"] == pytest.approx(1.5 * small, rel=0.05)
    page.keyboard.press("0")
    expect(picture).to_have_attribute("viewBox", "0 0 800 400")


def test_a_dentist_keeps_the_chosen_image_and_is_told_of_a_newer_one(page, station):
    with_known_report(station)
    page.goto(f"{station.link}#reading")
    page.locator("#lists button").click()
    station.upload(xray(PatientName="Later^Example"))
    expect(page.locator("#alerts")).to_contain_text("This is an earlier exposure.")
    expect(page.locator("h1")).to_have_text("Earlier, Example")
    expect(page.locator("#findings")).to_contain_text("38 impacted or unerupted, horizontal")
    page.keyboard.press("Home")
    expect(page.locator("h1")).to_have_text("Later, Example")
    page.keyboard.press("j")
    expect(page.locator("h1")).to_have_text("Earlier, Example")


def test_another_site_in_the_same_browser_can_neither_read_nor_post(browser, station, tmp_path):
    identifier = with_known_report(station)
    (site := tmp_path / "site").mkdir()
    (site / "scan").write_bytes(xray())
    handler = partial(SimpleHTTPRequestHandler, directory=site)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as other, browser.new_context() as tabs:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        tabs.new_page().goto(station.link)
        (tab := tabs.new_page()).goto(f"http://127.0.0.1:{other.server_port}/")
        outcomes = tab.evaluate(
            """async ([api, id]) => {
                const [body, image] = [await (await fetch("scan")).blob(), new Image()];
                image.src = `${api}/exposures/${id}/picture`;
                const credentials = "include";
                return (await Promise.allSettled([
                    fetch(`${api}/board`, { credentials }), image.decode(),
                    fetch(`${api}/images`, { method: "POST", mode: "no-cors", body, credentials }),
                ])).map((each) => each.status);
            }""",
            [f"{station.url}/api", identifier],
        )
        other.shutdown()
    assert outcomes == ["rejected"] * 3
    assert len(station.board()["today"]) == 1


def test_a_volume_shows_its_findings_slices_and_no_quality_checks(page, station, all_studies):
    page.goto(station.start(server=all_studies.address).link)
    station.upload(multi_frame(slices()))

    expect(page.locator("#verdict")).to_contain_text("ectopic tooth, left sinus, slices 5 to 11")
    expect(page.locator(".check")).to_have_count(0)
    expect(page.locator("#marks image")).to_be_visible()
    expect(page.locator("#sheet")).to_have_attribute("viewBox", "0 0 1024 512")
