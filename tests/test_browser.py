"""The microphone page and the evaluation report, in headless Chromium."""

import shutil

import numpy as np
import pytest
from helpers import CLIP, SAID, silence, word_errors, write_manifest, write_media
from playwright.sync_api import expect, sync_playwright
from servers import serving

from asr import audio

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)>"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    chromium = shutil.which("chromium") or pytest.skip("chromium is not on the PATH")
    wave = np.concatenate([silence(1), audio.read(CLIP), silence(30)])
    microphone = write_media(tmp_path_factory.mktemp("microphone") / "speech.wav", wave)
    flags = [
        *("--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"),
        f"--use-file-for-fake-audio-capture={microphone}",
        *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def page(browser):
    """At a phone's width. Whatever the test does, nothing overflows and no script fails."""
    page, errors = browser.new_page(viewport={"width": 360, "height": 700}), []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert not errors
    page.close()


@pytest.fixture(scope="module")
def url():
    with serving() as address:
        yield address


def test_from_the_record_button_to_the_words_by_keyboard(page, url):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(url)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#record")).to_have_text("Stop")
    page.wait_for_timeout(6000)
    page.keyboard.press("Enter")
    words = page.locator("#words button")
    expect(words.first).to_be_visible()
    assert word_errors(SAID, " ".join(words.all_inner_texts())) <= 3

    for key in [*["Tab"] * 5, "ArrowRight"]:
        page.keyboard.press(key)
    expect(words.nth(1)).to_be_focused()
    page.evaluate(
        "() => { AudioBufferSourceNode.prototype.start = (...a) => document.title = a.join(' ') }"
    )
    page.keyboard.press("Enter")
    expect(page.locator("#words .playing")).to_have_count(1)
    start = float(words.nth(1).get_attribute("title").split()[0])
    _, played_from, played_for = map(float, page.title().split())
    assert played_from < start < played_from + played_for < start + 1.5
    assert all(address.startswith(url) for address in requested)


def test_a_dropped_files_name_stays_text_and_its_subtitles_download(page, url, cli):
    page.goto(url)
    page.evaluate(
        """([bytes, name]) => {
          const dataTransfer = new DataTransfer();
          dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
          document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
        }""",
        [list(CLIP.read_bytes()), f"{MARKUP}{'x' * 80}.wav"],
    )
    expect(page.locator("#name")).to_contain_text(MARKUP)
    with page.expect_download() as download:
        page.get_by_text("Download SRT").click()
    assert download.value.path().read_text() == cli("transcribe", CLIP, "--format", "srt").out

    page.set_input_files("#file", {"name": MARKUP, "mimeType": "audio/wav", "buffer": b"junk"})
    expect(page.locator("#status")).to_contain_text(f"{MARKUP}: the upload: not audio")
    assert page.locator("img").count() == 0


def test_the_page_asks_for_the_key_and_keeps_the_file(page):
    with serving(api_key="sesame") as url:
        page.goto(url)
        page.set_input_files("#file", CLIP)
        expect(page.locator("#key")).to_be_focused()
        page.keyboard.type("sesame\n")
        expect(page.locator("#words")).to_contain_text("letter")


def test_the_report_stands_alone_and_keeps_text_as_text(page, cli, tmp_path):
    clip = shutil.copy(CLIP, tmp_path / f"{MARKUP}.wav")
    row = {"audio_filepath": str(clip), "text": f"{MARKUP} the kittens", "speaker": MARKUP}
    corpus = write_manifest(tmp_path / "clips.jsonl", [row])
    assert cli("evaluate", corpus, "--report", "report.html").status == 0
    clip.unlink()
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("body")).to_contain_text(MARKUP)
    expect(page.locator("body")).to_contain_text("kittens")
    assert page.locator("img").count() == 0
    seconds = page.locator("audio").evaluate(
        "(a) => new Promise((done) => { a.onloadedmetadata = () => done(a.duration); a.load() })"
    )
    assert seconds == pytest.approx(len(audio.read(CLIP)) / 16_000, abs=0.2)
