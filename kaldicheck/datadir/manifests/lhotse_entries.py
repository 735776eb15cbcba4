"""The fields of lhotse's manifests, as of its version 1.33. Its classes refuse a field that they do not know."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from kaldicheck.datadir.manifests.lines import Positive, Time

Channels = int | list[int]
Offset = Annotated[float, Meta(ge=-1e12, le=1e12)]  # a supervision may start before its cut
Count = Annotated[int, Meta(gt=0, le=1 << 40)]


class _Entry(Struct, forbid_unknown_fields=True, gc=False):
    pass


class Source(_Entry):
    type: Literal["file", "command", "url", "memory", "shar"]
    channels: Annotated[list[int], Meta(min_length=1)]
    source: str
    video: Any = None


class Transform(Struct, gc=False):
    name: str
    kwargs: dict[str, Any]


class Recording(_Entry):
    id: str
    sources: Annotated[list[Source], Meta(min_length=1)]
    sampling_rate: Positive
    num_samples: Time
    duration: Positive
    channel_ids: Annotated[list[int], Meta(min_length=1)] | None = None
    transforms: list[Transform] | UnsetType = UNSET


class Supervision(_Entry):
    id: str
    recording_id: str
    start: Offset
    duration: Positive
    channel: Channels = 0
    text: str | None = None
    language: Any = None
    speaker: str | int | None = None
    gender: Any = None
    custom: dict[str, Any] | None = None
    alignment: dict[str, list[Any]] | UnsetType = UNSET


class Features(_Entry):
    type: str
    num_frames: Count
    num_features: Count
    sampling_rate: Positive
    start: Time
    duration: Positive
    storage_type: str
    storage_key: str
    storage_path: str | None = None
    frame_shift: Positive | UnsetType = UNSET
    recording_id: str | None = None
    channels: Channels | None = None


class MonoCut(_Entry, tag=True):
    id: str
    start: Time
    duration: Positive
    channel: Channels
    supervisions: list[Supervision] = []
    features: Features | UnsetType = UNSET
    recording: Recording | UnsetType = UNSET
    custom: dict[str, Any] | None = None


class Cut(MonoCut):
    """The name of a MonoCut before version 0.8."""


class MultiCut(MonoCut):
    pass


class PaddingCut(_Entry, tag=True):
    id: str
    duration: Positive
    sampling_rate: Positive
    feat_value: float
    num_frames: int | None = None
    num_features: int | None = None
    frame_shift: float | None = None
    num_samples: float | None = None
    video: Any = None
    custom: dict[str, Any] | None = None


class Track(_Entry):
    cut: dict[str, Any]  # its type stands beside it
    type: str
    offset: Time = 0
    snr: float | None = None
    tag: str | None = None
    is_snr_reference: bool = False
    mute: bool = False


class MixedCut(Struct, tag=True, gc=False):
    id: str
    tracks: Annotated[list[Track], Meta(min_length=1)]


AnyCut = MonoCut | Cut | MultiCut | PaddingCut | MixedCut
