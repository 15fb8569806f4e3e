import hashlib
import io
import json
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from helpers import CLIP, EXAMPLES, said, write_media

from asr import InputError, paths
from asr.corpora import librispeech
from asr.corpora.load import load_corpus


def visible(folder):
    return [path.name for path in folder.iterdir() if path.name != ".lock"]


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.ranges.append(self.headers["Range"])
        if (data := self.server.files.get(self.path)) is None:
            return self.send_error(404)
        resumes = self.headers["Range"] and self.server.can_resume
        data = data[int(self.headers["Range"][6:-1]) :] if resumes else data
        if not data:
            return self.send_error(416)
        self.send_response(206 if resumes else 200)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data[: self.server.break_after])

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(monkeypatch, tmp_path):
    """OpenSLR on the loopback address, with the example clips as both Mini LibriSpeech subsets."""
    server = HTTPServer(("127.0.0.1", 0), Mirror)
    server.files, server.ranges, server.break_after, server.can_resume = {}, [], None, True

    def publish(name, extra=()):
        chapter = f"LibriSpeech/{name}/1/2/1-2"
        members = {
            f"{chapter}.trans.txt": "".join(
                f"1-2-{n} {said(c).upper()}\n" for n, c in enumerate(EXAMPLES)
            ).encode()
        }
        for n, clip in enumerate(EXAMPLES):
            members[f"{chapter}-{n}.flac"] = write_media(
                tmp_path / "a.flac", clip.read(), "flac"
            ).read_bytes()
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
            for path, data in (members | dict(extra)).items():
                info = tarfile.TarInfo(path)
                info.size = len(data)
                tar.addfile(info, io.BytesIO(data))
        data = server.files[f"/31/{name}.tar.gz"] = buffer.getvalue()
        subset = librispeech.Subset(31, "md5", hashlib.md5(data).hexdigest())
        monkeypatch.setitem(librispeech.SUBSETS, name, subset)
        return data

    server.publish = publish
    publish("train-clean-5")
    server.archive = publish("dev-clean-2")
    monkeypatch.setenv("ASR_OPENSLR_URL", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_bare_train_downloads_mini_librispeech_and_ends_with_a_tuned_model(
    mirror, cli, tmp_path, monkeypatch
):
    configs = tmp_path / "configs"
    configs.mkdir()
    laptop = (paths.CONFIGS / "laptop.yaml").read_text()
    (configs / "laptop.yaml").write_text(laptop.replace("max_minutes: 30", "max_minutes: 0.05"))
    monkeypatch.setattr(paths, "CONFIGS", configs)
    monkeypatch.setattr(paths, "DATA", tmp_path / "data")
    result = cli("train")
    assert result.status == 0, result.err
    assert "train-clean-5.tar.gz (0 MB)" in result.err
    assert "greedy: WER" in result.out
    assert "beam search: WER" in result.out
    assert sorted(path.name for path in (tmp_path / "data").rglob("*-clean-*")) == [
        "dev-clean-2",
        "train-clean-5",
    ]
    for command in result.out.splitlines()[-2:]:
        followed = cli(*command.split()[1:])
        assert followed.status == 0
        assert "beam search" in followed.err
    assert len(mirror.ranges) == 2


@pytest.mark.parametrize("can_resume", [True, False])
def test_a_broken_download_goes_on(can_resume, mirror, tmp_path):
    data = tmp_path / "data"
    mirror.break_after, mirror.can_resume = 100_000, can_resume
    with pytest.raises(InputError, match="again to resume"):
        load_corpus("dev-clean-2", data)
    assert visible(data) == ["dev-clean-2.tar.gz.part"]
    mirror.break_after = None
    assert [c.text for c in load_corpus("dev-clean-2", data)] == [said(c).upper() for c in EXAMPLES]
    assert mirror.ranges == [None, "bytes=100000-"]


def test_a_download_that_had_just_finished_is_used(mirror, tmp_path):
    (tmp_path / "dev-clean-2.tar.gz.part").write_bytes(mirror.archive)
    assert len(load_corpus("dev-clean-2", tmp_path)) == len(EXAMPLES)


def test_a_wrong_checksum_leaves_nothing(mirror, tmp_path):
    mirror.files["/31/dev-clean-2.tar.gz"] = mirror.archive[::-1]
    with pytest.raises(InputError, match="checksum"):
        load_corpus("dev-clean-2", tmp_path / "data")
    assert not visible(tmp_path / "data")


def test_an_archive_cannot_write_outside_its_folder(mirror, tmp_path):
    mirror.publish("dev-clean-2", {"LibriSpeech/dev-clean-2/../../../../escaped": b"x"})
    with pytest.raises(InputError, match="cannot be unpacked"):
        load_corpus("dev-clean-2", tmp_path / "data")
    assert not list(tmp_path.rglob("escaped"))
    assert not visible(tmp_path / "data")


def test_an_offline_user_is_told_where_to_put_the_archive(mirror, cli, tmp_path):
    mirror.shutdown()
    mirror.server_close()
    archive = Path("data/dev-clean-2.tar.gz")
    cli("evaluate", "dev-clean-2", "--data-dir", "data").refused(1, archive, "--config tiny")
    archive.write_bytes(mirror.archive[:-9])
    cli("evaluate", "dev-clean-2", "--data-dir", "data").refused(1, "checksum")
    assert archive.exists()
    archive.write_bytes(mirror.archive)
    assert cli("evaluate", "dev-clean-2", "--data-dir", "data").status == 0
    assert archive.exists()


def test_a_manifest_as_people_save_it(tmp_path):
    entry = {"audio_filepath": "clips/a.wav", "duration": 1.5, "text": "Grüße"}
    (tmp_path / "clean.jsonl").write_text(json.dumps(entry), encoding="utf-8")
    typed = {"Audio_Filepath": "clips/a.wav", "DURATION": "1.5", "Text": "Grüße", "other": 1}
    (tmp_path / "typed.json").write_text(
        f"\r\n{json.dumps(typed, ensure_ascii=False)}\r\n \r\n", encoding="utf-8-sig"
    )
    [clean] = load_corpus(str(tmp_path / "clean.jsonl"))
    assert load_corpus(str(tmp_path / "typed.json")) == [clean]
    assert Path(clean.path) == tmp_path / "clips/a.wav"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a.wav,hello", "not one JSON object"),
        ("[1]", "not one JSON object"),
        ('{"audio_filepath": "a.wav"}', '"text" is missing'),
        ('{"audio_filepath": "a.wav", "text": "", "duration": "1,5"}', '"duration" must be'),
        ('{"audio_filepath": "a.wav", "text": "", "offset": -1}', '"offset" must be'),
    ],
)
def test_a_bad_line_is_named(line, cause, cli, tmp_path):
    good = json.dumps({"audio_filepath": str(CLIP), "text": ""})
    (tmp_path / "m.jsonl").write_text(f"{good}\n\n{line}\n")
    cli("evaluate", "m.jsonl").refused(1, "m.jsonl:3", cause)


def test_what_is_no_corpus_is_refused(cli, tmp_path):
    (tmp_path / "wide.jsonl").write_text("{}", encoding="utf-16")
    cli("evaluate", "test-claen").refused(1, "test-claen", "test-clean")
    (tmp_path / "empty").mkdir()
    cli("evaluate", "empty").refused(1, "no transcripts")
    cli("evaluate", "wide.jsonl").refused(1, "UTF-8")
