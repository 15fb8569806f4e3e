import os
import signal
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

import asr
from asr import figures as plotting
from asr.cli.main import main
from asr.corpora.load import load_corpus

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would pass on "ignore"
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def errors(self):
        return [line for line in self.err.splitlines() if line.startswith("error: ")]

    def refused(self, status, *causes):
        """One line of error, which names each cause."""
        assert self.status == status, self.err
        assert len(self.errors) == 1, self.err
        assert self.err.splitlines()[-1] == self.errors[0]
        for cause in causes:
            assert str(cause) in self.errors[0]


@pytest.fixture(scope="session", autouse=True)
def cache_of_their_own(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ASR_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests marked slow")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow") and "slow" not in config.getoption("-m"):
        for item in items:
            if item.get_closest_marker("slow"):
                item.add_marker(pytest.mark.skip(reason="slow: run with --slow"))


@pytest.fixture
def exporting():
    """Runs that `cli` starts export their ONNX graph only for tests that ask for this."""


@pytest.fixture
def figures(monkeypatch):
    """Each matplotlib figure that is saved, by the name of its file."""
    saved, original = {}, plotting.save_figure

    def save(figure, path):
        saved[path.name] = figure
        original(figure, path)

    monkeypatch.setattr(plotting, "save_figure", save)
    return saved


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch, request):
    """Runs `asr ...` in this process, in an empty working directory. Runs draw no curves."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("asr.training.callbacks.draw_curves", lambda *_: None)
    if "exporting" not in request.fixturenames:
        monkeypatch.setattr("asr.model.store.save_graph", lambda _: None)

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return Result(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def recognizer():
    return asr.Recognizer(plain=True)


@pytest.fixture(scope="session")
def writing():
    return asr.Recognizer()


@pytest.fixture(scope="session")
def librispeech():
    folder = os.environ.get("ASR_TEST_LIBRISPEECH")
    if not folder:
        pytest.skip("set ASR_TEST_LIBRISPEECH to a folder that holds dev-clean and train-clean-5")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def real_clips(librispeech):
    """Clips by readers whom the bundled model has not heard."""
    unheard = {"422", "777", "1673", "1993", "2078", "2086", "3576", "5338"}
    return [c for c in load_corpus(str(librispeech / "dev-clean")) if c.speaker in unheard][:100]


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory):
    """A finished run of the `tiny` config. Tests copy it before they change it."""
    out = tmp_path_factory.mktemp("tiny") / "run"
    assert main(["train", "--config", "tiny", "--out", str(out)]) == 0
    return out
