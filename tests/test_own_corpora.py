import json
import shutil

import pytest
from helpers import CLIP, EXAMPLES, MICRO, SAID, joined_examples, write_manifest, write_media

from asr.corpora.load import load_corpus

TEXT = "Well, hello; you."
TABLES = {
    "plain.csv": f'path,text\na.wav,"{TEXT}"\nb.wav,two\n',
    "deepspeech.csv": f'wav_filename,wav_filesize,transcript\na.wav,1,"{TEXT}"\nb.wav,2,two',
    "excel.CSV": f"\ufeffsep=;\r\nMy recordings;;\r\n;;\r\n"
    f'File Name;Transcript;\r\na.wav;"{TEXT}";\r\n;;\r\nb.wav;two;\r\n',
    "typed.txt": f'Audio , Text\n\na.wav , "{TEXT}"\n b.wav, two\n\n',
    "quoted.tsv": f'"text"\t"path"\n"{TEXT}"\t"a.wav"\n"two"\t"b.wav"\n',
    "bars.csv": f"file|sentence\na.wav|{TEXT}\nb.wav|two\n",
    "metadata.csv": f"a|{TEXT}|{TEXT}\n\nb|2|two\n",
}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode())


def listed(corpus):
    return [(clip.path, clip.text) for clip in load_corpus(str(corpus))]


@pytest.mark.parametrize("audio_folder", ["", "wavs"])
@pytest.mark.parametrize("name", TABLES)
def test_tables_as_people_have_them(name, audio_folder, tmp_path):
    write(tmp_path, {name: TABLES[name]})
    write(tmp_path / audio_folder, {"a.wav": "", "b.wav": ""})
    clips = tmp_path / audio_folder
    assert listed(tmp_path / name) == [(str(clips / "a.wav"), TEXT), (str(clips / "b.wav"), "two")]


def test_windows_paths_in_a_table(tmp_path):
    write(tmp_path, {"t.csv": "path,text\nday 1\\a.wav,one"})
    assert listed(tmp_path / "t.csv") == [(str(tmp_path / "day 1/a.wav"), "one")]


def test_common_voice(cli, tmp_path):
    table = "client_id\tpath\tsentence_id\tsentence\tage\n"
    table += 'x\ta.mp3\t1\t"Open quote\t\ny\tb.mp3\t2\ttwo\n'
    write(tmp_path, {"train.tsv": table, "clips/a.mp3": ""})
    clips = load_corpus(str(tmp_path))
    assert [(c.text, c.speaker) for c in clips] == [('"Open quote', "x"), ("two", "y")]
    assert clips[1].path == str(tmp_path / "clips/b.mp3")
    write(tmp_path, {"dev.tsv": table})
    cli("evaluate", ".").refused(1, "dev.tsv, train.tsv")


@pytest.mark.parametrize(
    ("table", "where", "cause"),
    [
        ("path,text,sentence\na.wav,x,y", 1, "text and sentence could each be"),
        ("Title\npath,text\n\na.wav,well, hello", 4, "put quotes around"),
        ('path,text\na.wav,"open\nb.wav,two\n', 2, "quote is not closed"),
        ("path,text\na.wav,one\nb.wav", 3, "lacks"),
        ("path,text,duration\na.wav,one,0:03", 2, "duration"),
        ("a.wav,one\nb.wav,two", 1, "header"),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_line(table, where, cause, cli, tmp_path):
    write(tmp_path, {"t.csv": table})
    cli("evaluate", "t.csv").refused(1, f"t.csv:{where}:", cause)


def test_clips_with_a_text_file_beside_each(cli, tmp_path, tiny_run):
    write(
        tmp_path / "mine",
        {"a.txt": f"\ufeff{SAID}\r\n", "day 2/B.TXT": SAID.replace(" in", "\nin")},
    )
    for name in ("a.wav", "day 2/b.WAV", "forgotten.wav"):
        shutil.copy(CLIP, tmp_path / "mine" / name)
    result = cli("evaluate", "mine", "--model", tiny_run)
    assert "WER 0.00%" in result.out
    assert "of 2 utterances" in result.out
    assert "forgotten.txt" in result.err


def test_parts_of_a_long_file_in_kaldi_manifest_and_table_form(cli, tmp_path, tiny_run):
    wave, starts = joined_examples(pause=0)
    write_media(tmp_path / "kaldi" / "long.flac", wave, "flac")
    parts = list(zip(EXAMPLES, starts, [*starts[1:], len(wave) / 16_000], strict=True))
    table = "".join(
        f'long.flac;{a};{b - a};"{c.text}"\n'.replace(".", ",").replace(",flac", ".flac")
        for c, a, b in parts
    )
    files = {
        "wav.scp": "talk long.flac\n",
        "segments": "".join(f"u{a} talk {a} {b}\n" for _, a, b in parts),
        "text": "".join(f"u{a}\t{clip.text}\r\n" for clip, a, _ in parts),
        "utt2spk": "".join(f"u{a} me\n" for _, a, _ in parts),
        "table.csv": f"path;offset;duration;text\n{table}",
    }
    write(tmp_path / "kaldi", files)
    entries = [
        {"audio_filepath": "kaldi/long.flac", "offset": a, "duration": b - a, "text": c.text}
        for c, a, b in parts
    ]
    for corpus in ("kaldi", "kaldi/table.csv", write_manifest(tmp_path / "m.jsonl", entries)):
        result = json.loads(cli("evaluate", corpus, "--model", tiny_run, "--json").out)
        assert (result["wer"], result["utterances"]) == (0, len(EXAMPLES))
    report = cli("train", *MICRO, "--train", "kaldi", "--val", "m.jsonl", "--max-steps", 1).err
    assert "8 clips of 2.5 to 3.5 s, 0.01 hours, 1 speaker" in report
    assert "8 validation clips are also trained on" in report


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"wav.scp": "a touch ran |"}, "wav.scp:1: commands are never run"),
        ({"wav.scp": "b b.wav"}, "text:1: a is not in wav.scp"),
        ({"wav.scp": "a a.wav\na b.wav"}, "wav.scp:2: a is listed twice"),
        ({"wav.scp": "r r.wav", "segments": "a r 3 2"}, "segments:1"),
    ],
)
def test_a_bad_kaldi_folder(files, cause, cli, tmp_path):
    write(tmp_path, {"text": "a hello"} | files)
    cli("evaluate", ".").refused(1, cause)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "table",
    [
        "path,offset,duration,text\na.wav,,2,x\na.wav,2,3,y",
        'path,start,"end",text\na.wav,0,2,x\na.wav,2,5,y',
    ],
)
def test_the_first_part_of_a_file_is_not_the_whole(table, tmp_path):
    write(tmp_path, {"t.csv": table})
    assert [(c.offset, c.duration) for c in load_corpus(str(tmp_path / "t.csv"))] == [
        (0, 2),
        (2, 3),
    ]


@pytest.mark.parametrize(
    "files",
    [
        {"wav.scp": "a audio/a.wav\nb audio/b.wav", "text": "a one\nb two"},
        {"t.csv": "path,text\naudio/a.wav,one\naudio/b.wav,two"},
        {
            "train.json": '{"audio_filepath": "audio/a.wav", "text": "one"}\n'
            '{"audio_filepath": "audio/b.wav", "text": "two"}',
            "settings.json": "{}",
        },
    ],
)
def test_paths_may_start_in_the_working_directory(files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, {"audio/a.wav": "", "audio/b.wav": ""})
    write(tmp_path / "data/train", files)
    assert listed("data/train") == [
        (f"{tmp_path}/audio/a.wav", "one"),
        (f"{tmp_path}/audio/b.wav", "two"),
    ]
    write(tmp_path / "data/train", {"audio/a.wav": "", "audio/b.wav": ""})
    assert listed("data/train")[0][0] == "data/train/audio/a.wav"
