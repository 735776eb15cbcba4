"""How many steps reach the loss, for so many frames into an encoder."""

import re
from dataclasses import dataclass

from kaldicheck.errors import CannotCheck


@dataclass(frozen=True)
class Subsampler:
    """Every stack of strided convolutions comes down to (frames - lost) // stride."""

    name: str
    stride: int
    lost: int
    gains_from_padding: bool = False  # ESPnet slices its mask, so an item beside longer ones gets more steps
    sample_rate: int | None = None  # where its input is samples, not frames

    def steps(self, frames: int) -> int:
        return max((frames - self.lost) // self.stride, 0)

    def steps_when_padded(self, frames: int) -> int:
        return -(-frames // self.stride) if self.gains_from_padding else self.steps(frames)


_NAMED = {
    subsampler.name: subsampler
    for subsampler in (
        Subsampler("conv2d1", 1, 4, gains_from_padding=True),
        Subsampler("conv2d2", 2, 5, gains_from_padding=True),
        Subsampler("conv2d", 4, 3, gains_from_padding=True),
        Subsampler("conv2d6", 6, 5, gains_from_padding=True),
        Subsampler("conv2d8", 8, 7, gains_from_padding=True),
        Subsampler("wenet-conv2d2", 2, 1, gains_from_padding=True),
        Subsampler("zipformer", 4, 5),
        Subsampler("kur", 2, 9),
        Subsampler("wav2vec2", 320, 80, sample_rate=16000),
    )
}
# These round up, as a bare factor does.
_USUAL_FACTORS = {"dw_striding": 4, "nnet3": 3, "lfr": 6, "subsample-feats": 1}
_WITH_FACTOR = re.compile(r"(?:([a-z][\w-]*):)?([1-9]\d{0,5})(?::(\d{1,6}))?", re.ASCII)


def parse_subsampling(subsampling: int | str) -> Subsampler:
    name = str(subsampling).strip().lower()
    if name in _NAMED:
        return _NAMED[name]
    if name in _USUAL_FACTORS:
        name = f"{name}:{_USUAL_FACTORS[name]}"
    match = _WITH_FACTOR.fullmatch(name)
    if not match or match[1] not in (None, *_USUAL_FACTORS) or (match[3] and match[1] != "subsample-feats"):
        raise CannotCheck(
            f"unknown subsampling {subsampling!r}: give a whole factor, or one of {', '.join(_NAMED)}, "
            "dw_striding:FACTOR, nnet3:FACTOR, lfr:FACTOR, subsample-feats:N[:OFFSET]"
        )
    factor, offset = int(match[2]), int(match[3] or 0)
    return Subsampler(name, factor, offset - factor + 1)
