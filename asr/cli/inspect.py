"""Draw what the network does with a clip: spectrogram, CNN, LSTM gates, posteriors and words."""

import logging

from asr import audio
from asr.cli.options import Parser, add_model, add_overwrite, add_track, picture_file, require_free
from asr.config import SAMPLE_RATE
from asr.errors import InputError, UsageError
from asr.folder import ModelFolder

SHORTEST, LONGEST = 0.1, 30  # seconds

log = logging.getLogger(__name__)


def run(arguments: list[str]) -> int:
    parser = Parser("asr inspect", __doc__)
    parser.add_argument("audio", metavar="AUDIO", help=f"a clip of at most {LONGEST} s")
    parser.add_argument("--out", type=picture_file, required=True, metavar="FILE.png")
    parser.add_argument("--layer", type=int, default=1, metavar="N", help="the LSTM layer to show")
    parser.add_argument(
        "--word", help="draw CTC's forward lattice for this word of the clip instead"
    )
    add_overwrite(parser, "the picture")
    add_track(parser)
    add_model(parser)
    args = parser.parse_args(arguments)
    require_free(args.out, args.overwrite)

    folder = ModelFolder.open(args.model)
    if not 1 <= args.layer <= folder.network.layers:
        raise UsageError(f"--layer must be from 1 to {folder.network.layers}, not {args.layer}")
    wave = audio.boost_quiet(
        audio.read(args.audio, 0.0, LONGEST + 1, args.track or folder.language)
    )
    if not SHORTEST <= len(wave) / SAMPLE_RATE <= LONGEST:
        raise InputError(f"{args.audio}: a picture holds a clip of {SHORTEST} to {LONGEST} s")
    log.info("Model: %s", folder.name)

    from asr.figures import save_figure
    from asr.inspection.clip import draw_clip  # torch is slow to load, so mistakes come first
    from asr.inspection.lattice import draw_lattice

    picture = (
        draw_lattice(folder, wave, args.word) if args.word else draw_clip(folder, wave, args.layer)
    )
    save_figure(picture, args.out)
    print(args.out)
    return 0
