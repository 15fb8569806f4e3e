"""The microphone page and the evaluation report, in headless Chromium."""

import os
import re
import shutil

import numpy as np
import pytest
from helpers import CLIP, SAID, joined_examples, silence, word_errors, write_manifest, write_media
from playwright.sync_api import expect, sync_playwright
from servers import serving

from asr import audio
from asr.serving.limits import Limits
from asr.text.normalise import normalise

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


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    wave = np.tile(joined_examples(pause=1.2)[0], 3)
    return write_media(tmp_path_factory.mktemp("talk") / "talk.flac", wave, "flac")


def transcribed(page, url, path):
    page.goto(url)
    page.set_input_files("#file", path)
    expect(page.locator("#words .word").first).to_be_visible()
    return page.locator("#words .word")


def downloaded(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return download.value.path()


def player(page, fact):
    return page.locator("#player").evaluate(f"(player) => player.{fact}")


def test_words_show_while_recording_and_the_rest_works_by_keyboard(page, url, recognizer):
    requested, dialogs = [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("dialog", lambda dialog: (dialogs.append(dialog.type), dialog.dismiss()))
    page.goto(url)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#live")).to_contain_text("twice")
    page.evaluate("location.reload()")
    expect(page.locator("#record")).to_have_text("Stop")
    assert dialogs == ["beforeunload"]
    page.keyboard.press("Enter")
    words = page.locator("#words .word")
    expect(words.first).to_be_visible()
    assert word_errors(SAID, normalise(page.inner_text("#words"), "en")) <= 3

    for _ in range(20):
        if not page.evaluate("document.activeElement.matches('.word')"):
            page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("F2")
    page.keyboard.type("unsealed\n")
    expect(words.nth(1)).to_be_focused()
    expect(words.nth(1)).to_have_text("unsealed")
    page.keyboard.press("Enter")
    expect(words.last).to_have_class(re.compile("playing"))
    page.click("#record")
    assert dialogs == ["beforeunload", "confirm"]
    assert "letter" in recognizer.transcribe(downloaded(page, "Save recording")).text
    assert all(address.removeprefix("blob:").startswith(url) for address in requested)


@pytest.mark.parametrize(
    ("name", "codec", "late"), [("a.aiff", "pcm_s16be", 0), ("a.mp4", "aac", 3)]
)
def test_a_click_plays_on_from_the_word_in_any_kind_of_file(page, url, tmp_path, name, codec, late):
    wave = joined_examples(pause=0.5)[0]
    words = transcribed(page, url, write_media(tmp_path / name, wave, codec, video=late, late=late))
    words.nth(20).click()
    start = float(words.nth(20).get_attribute("title").split()[0])
    assert start - 0.2 < player(page, "currentTime") < start + 2
    assert player(page, "duration") == pytest.approx(late + len(wave) / 16_000, abs=0.2)
    later = re.compile(r"2[6-9]|3\d")  # any one word can pass between two looks
    expect(page.locator("#words .playing")).to_have_attribute("data-number", later)
    page.keyboard.press("Space")
    assert player(page, "paused")
    start = float(words.nth(26).get_attribute("title").split()[0])
    page.locator("audio, video").evaluate("(player, at) => { player.currentTime = at }", start)
    expect(words.nth(26)).to_have_class(re.compile("playing"))


def test_the_words_are_text_and_every_output_follows_an_edit(page, url, talk, cli, tmp_path):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    words = transcribed(page, url, mine := shutil.copy(talk, tmp_path))
    os.rename(mine, tmp_path / "renamed.flac")
    page.route("**/v1/**", lambda route: route.abort())
    texts = {kind: cli("transcribe", talk, "--format", kind).out for kind in ("txt", "srt", "vtt")}
    buttons = {"txt": "Download text", "srt": "Download SRT", "vtt": "Download VTT"}
    assert {kind: downloaded(page, name).read_text() for kind, name in buttons.items()} == texts
    assert page.locator("#words p").count() == texts["txt"].count("\n\n") + 1 > 1

    words.nth(0).scroll_into_view_if_needed()
    first, third = words.nth(0).bounding_box(), words.nth(2).bounding_box()
    page.mouse.move(first["x"] + 1, first["y"] + 9)
    page.mouse.down()
    page.mouse.move(third["x"] + third["width"] - 1, third["y"] + 9, steps=5)
    page.mouse.up()
    assert page.evaluate("getSelection().toString()").split() == texts["txt"].split()[:3]
    assert player(page, "paused")
    assert page.evaluate("window.find('opened the letter')")

    words.nth(1).dblclick()
    page.keyboard.type("<b>&\n")
    assert page.locator("b").count() == 0
    page.get_by_role("button", name="Copy").click()
    expected = texts["txt"].replace(texts["txt"].split()[1], "<b>&", 1)
    assert page.evaluate("navigator.clipboard.readText()") == expected.strip()
    for kind, shown in (("txt", "<b>&"), ("srt", "<\u2060b>&"), ("vtt", "&lt;b&gt;&amp;")):
        assert shown in downloaded(page, buttons[kind]).read_text(encoding="utf-8")


def test_names_typed_later_transcribe_again_unless_that_would_lose_edits(page, url):
    words = transcribed(page, url, CLIP)
    page.fill("#prompt", "LeTTer")
    page.keyboard.press("Enter")
    expect(page.locator("#words")).to_contain_text("LeTTer")
    words.first.click()
    page.get_by_role("button", name="Edit word").click()
    page.keyboard.type("Ada\n")
    page.once("dialog", lambda dialog: dialog.dismiss())
    page.fill("#prompt", "other")
    page.keyboard.press("Enter")
    expect(words.first).to_have_text("Ada")


def test_an_error_is_true_in_view_and_goes_when_it_is_mended(page, url, talk, tmp_path):
    transcribed(page, url, talk).last.scroll_into_view_if_needed()
    status = page.locator("#status")
    page.set_input_files("#file", {"name": MARKUP, "mimeType": "audio/wav", "buffer": b"junk"})
    expect(status).to_contain_text(f"{MARKUP} cannot be transcribed: not audio")
    expect(status).to_be_in_viewport()
    expect(page.locator("#words")).to_be_hidden()
    assert page.locator("img").count() == 0

    def drop(path):
        session, data = (
            page.context.new_cdp_session(page),
            {"items": [], "files": [str(path)], "dragOperationsMask": 1},
        )
        for kind in ("dragEnter", "dragOver", "drop"):
            session.send("Input.dispatchDragEvent", {"type": kind, "x": 99, "y": 99, "data": data})

    drop(tmp_path)
    expect(status).to_contain_text("is a folder")
    drop(shutil.copy(CLIP, tmp_path / f"{MARKUP}{'x' * 80}.wav"))
    expect(page.locator("#name")).to_contain_text(MARKUP)
    expect(status).not_to_have_class("error")


def test_a_denied_microphone_gets_advice(page, url):
    page.add_init_script(
        "navigator.mediaDevices.getUserMedia = () => "
        "Promise.reject(new DOMException('', 'NotAllowedError'))"
    )
    page.goto(url)
    page.click("#record")
    expect(page.locator("#status")).to_contain_text(re.compile("Allow it.*choose a file"))


def test_the_page_asks_for_the_key_shows_the_limit_and_keeps_the_file(page, talk):
    with serving(Limits(megabytes=0.5), api_key="open-sesame") as url:
        page.goto(url)
        expect(page.locator("#limits")).to_contain_text("0.5 MB")
        page.set_input_files("#file", talk)
        expect(page.locator("#status")).to_contain_text("--max-mb")
        page.set_input_files("#file", CLIP)
        expect(page.locator("#key")).to_be_focused()
        page.keyboard.type("open\u2013sesame\n")
        expect(page.locator("#status")).to_contain_text("not the server's API key")
        page.fill("#key", "open-sesame")
        page.keyboard.press("Enter")
        expect(page.locator("#words")).to_contain_text("letter")
        page.click("#record")
        expect(page.locator("#live")).to_contain_text("letter")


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
    expect(page.locator("article")).to_contain_text(re.compile(r"WER \d+%"))
    assert str(tmp_path) not in page.inner_text("article")
    lines = "(x) => { const r = new Range(); r.selectNodeContents(x); "
    lines += "return r.getClientRects().length }"
    assert {cell.evaluate(lines) for cell in page.locator("td + td:not(.bar)").all()} == {1}
    seconds = page.locator("audio").evaluate(
        "(a) => new Promise((done) => { a.onloadedmetadata = () => done(a.duration); a.load() })"
    )
    assert seconds == pytest.approx(len(audio.read(CLIP)) / 16_000, abs=0.2)
