import codecs
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import ASR, CLIP, EXAMPLES, RATE, SAID, WRITTEN, silence, word_errors, write_media

import asr
from asr import audio, paths

SCRIPTS = Path(__file__).parents[1] / "scripts"


def test_the_script_prints_the_words_and_nothing_else(tmp_path):
    done = subprocess.run(
        [sys.executable, SCRIPTS / "transcribe.py", CLIP],
        capture_output=True,
        text=True,
        cwd=tmp_path,
    )
    assert (done.returncode, done.stdout) == (0, WRITTEN + "\n")
    assert "bundled" in done.stderr


def test_transcribing_loads_no_heavy_library():
    program = (
        f"import sys; from asr.cli.main import main;"
        f"assert main(['transcribe', {str(CLIP)!r}]) == 0;"
        "print({'torch', 'pytorch_lightning'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).endswith("set()\n")


@pytest.mark.parametrize("decoder", ["beam", "greedy"])
def test_json_has_words_with_times_and_confidences(decoder, cli, tmp_path):
    path = write_media(
        tmp_path / "a.wav", np.concatenate([silence(2), audio.read(CLIP), silence(1)])
    )
    result = json.loads(cli("transcribe", "a.wav", "--format", "json", "--decoder", decoder).out)
    assert (result["path"], result["duration"]) == ("a.wav", round(audio.measure(path), 3))
    words = result["words"]
    assert result["text"] == " ".join(word["word"] for word in words)
    times = [word[edge] for word in words for edge in ("start", "end")]
    assert times == sorted(times)
    loud = np.flatnonzero(np.abs(audio.read(path)) > 0.02) / RATE
    assert times[0] == pytest.approx(loud[0], abs=0.15)
    assert times[-1] == pytest.approx(loud[-1], abs=0.3)
    assert all(0 < word["confidence"] <= 1 for word in words)


@pytest.mark.parametrize("options", [[], ["--decoder", "greedy"], ["--engine", "torch"]])
def test_no_speech_gives_no_words(options, cli, tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.1, 60 * RATE)
    waves = [noise[:0], noise[:1], noise[:160], silence(2), noise]
    files = [write_media(tmp_path / f"{n}.wav", wave) for n, wave in enumerate(waves)]
    result = cli("transcribe", *files, "--format", "json", *options)
    assert result.status == 0
    assert [json.loads(line)["text"] for line in result.out.splitlines()] == [""] * 5


def test_the_engines_agree():
    onnx, torch = asr.Recognizer(engine="onnx"), asr.Recognizer(engine="torch")
    assert (
        sum(
            word_errors(torch.transcribe(c.path).text, onnx.transcribe(c.path).text)
            for c in EXAMPLES
        )
        <= 2
    )


@pytest.mark.parametrize("size", [b"\xff\xff\xff\xff", b"\0\0\0\0"])
def test_a_wav_from_a_pipe_is_read_to_its_end(size, cli, tmp_path):
    data = bytearray(CLIP.read_bytes())
    at = data.index(b"data") + 4
    data[4:8] = data[at : at + 4] = size
    (tmp_path / "piped.wav").write_bytes(data)
    from_file = cli("transcribe", "piped.wav", "--format", "json").out
    from_pipe = subprocess.check_output([*ASR, "transcribe", "-", "--format", "json"], input=data)
    for result in map(json.loads, (from_file, from_pipe)):
        assert (result["text"], result["words"][-1]["end"] > 2) == (WRITTEN, True)
    assert json.loads(from_file)["duration"] == round(audio.measure(CLIP), 3)
    assert audio.measure(tmp_path / "piped.wav") == audio.measure(CLIP)


def test_bad_files_get_a_line_each_and_good_ones_their_text(cli, tmp_path):
    (tmp_path / "text.wav").write_text("Dear reader,\n" * 50)
    (tmp_path / "empty.wav").touch()
    (tmp_path / "nothing").mkdir()
    write_media(tmp_path / "mute.mp4", None, video=True)
    bad = ["nothing", "text.wav", "empty.wav", "mute.mp4", "missing.wav"]
    result = cli("transcribe", CLIP, *bad, CLIP)
    assert (result.status, result.out) == (1, f"{CLIP}\t{WRITTEN}\n" * 2)
    assert [line.split(": ")[1] for line in result.errors] == bad
    assert "no sound track" in result.errors[3]


def test_a_folder_is_searched_in_sorted_order(cli, tmp_path):
    for name in ("in/b/1.WAV", "in/a.wav", "in/c\td.wav", "in/._a.wav", "in/notes.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CLIP, tmp_path / name)
    rows = [line.split("\t") for line in cli("transcribe", "in").out.splitlines()]
    assert rows == [["in/a.wav", WRITTEN], ["in/b/1.WAV", WRITTEN], ["in/c\\td.wav", WRITTEN]]


def test_threads_change_neither_results_nor_order(cli):
    one, four = (
        cli("transcribe", paths.EXAMPLES, "--format", "json", "--threads", n).out for n in (1, 4)
    )
    assert one == four
    assert len(one.splitlines()) == len(EXAMPLES)


def test_outputs_overwrite_nothing(cli, tmp_path, writing):
    sources = dict(zip(("a/x.wav", "b/x.wav", "b/x.flac", "a/y.wav"), EXAMPLES, strict=False))
    for name, clip in sources.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(clip.path, tmp_path / name)
    out = tmp_path / "out"
    out.mkdir()
    for name in ("x.txt", "y.txt"):
        (out / name).write_text("mine")

    def written():
        return {str(path.relative_to(out)): path.read_text().strip() for path in out.rglob("*.txt")}

    texts = [writing.transcribe(clip.path).text for clip in sources.values()]
    expected = dict(zip(("a/x.txt", "b/x.wav.txt", "b/x.flac.txt", "y.txt"), texts, strict=True))
    cli("transcribe", *sources, "--output-dir", out).refused(1, "y.txt", "--overwrite")
    assert written() == expected | {"x.txt": "mine", "y.txt": "mine"}
    assert cli("transcribe", *sources, "--output-dir", out, "--overwrite").status == 0
    assert written() == expected | {"x.txt": "mine"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--decoder", "greedy", "--hotword", "garden"], "need the beam decoder"),
        (["--decoder", "greedy", "--lm", "words.arpa"], "--lm"),
        (["--hotword", "Москва"], "москва"),
        (["--hotword", "?!"], "no letters"),
        (["--decoder", "beam", "--decoder=greedy"], "--decoder is given 2 times"),
        (["--format", "txt", "--format", "srt"], "--output-dir"),
        (["--threads", "0"], "threads"),
        (["--format", "doc"], "--format"),
        ([CLIP, "--format", "srt"], "--output-dir"),
    ],
)
def test_wrong_calls(options, cause, cli):
    cli("transcribe", CLIP, *options).refused(2, cause)


def test_beam_search_needs_a_language_model(cli, tiny_run):
    for options in (["--decoder", "beam"], ["--hotword", "garden"]):
        cli("transcribe", CLIP, "--model", tiny_run, *options).refused(2, "no language model")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("config.json", []),
        ("model.onnx", []),
        ("lm.safetensors", []),
        ("weights.safetensors", ["--engine", "torch"]),
    ],
)
def test_a_damaged_model_file_is_named(name, options, cli, tmp_path):
    model = shutil.copytree(paths.BUNDLED_MODEL, tmp_path / "model")
    (model / name).write_bytes((model / name).read_bytes()[:-100])
    cli("transcribe", CLIP, "--model", model, *options).refused(1, name)


def test_alternatives_differ_from_the_text_and_each_other(recognizer):
    [segment] = recognizer.transcribe(CLIP, alternatives=3).segments
    assert segment.text == SAID
    assert 1 <= len(segment.alternatives) <= 3
    assert len({SAID, *segment.alternatives}) == 1 + len(segment.alternatives)


def test_several_formats_go_into_the_output_folder(cli, tmp_path):
    cli("transcribe", CLIP, "--format", "txt", "--format", "srt", "--output-dir", "out")
    assert (tmp_path / "out/letter.txt").read_text() == WRITTEN + "\n"
    assert (tmp_path / "out/letter.srt").read_text() == cli(
        "transcribe", CLIP, "--format", "srt"
    ).out


@pytest.mark.parametrize(
    "call",
    [
        "train --train a --train b",
        "train --max-steps 1 --max_steps=2",
        "lm build a --out b --out c",
        "evaluate a --report b --report c",
    ],
)
def test_no_command_drops_a_repeated_flag(call, cli):
    cli(*call.split()).refused(2, "given 2 times")


def test_a_slur_is_written_only_as_a_hotword(librispeech, recognizer):
    slur = codecs.decode("avttre", "rot13")
    [clip] = librispeech.rglob("777-126732-0037.flac")
    assert slur not in recognizer.transcribe(clip).text
    assert slur in asr.Recognizer(hotwords=[slur]).transcribe(clip).text
