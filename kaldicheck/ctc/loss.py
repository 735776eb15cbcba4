"""What a CTC loss can take, by backend."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from kaldicheck import codes
from kaldicheck.codes import Code
from kaldicheck.ctc.subsampling import Subsampler
from kaldicheck.datadir.faults import Fault, FileFaults
from kaldicheck.findings import Severity
from kaldicheck.units import counted


@dataclass(frozen=True)
class Backend:
    if_empty: str
    if_too_short: str
    refuses_empty: bool = False
    blank_is_last: bool = False
    most_labels: int | None = None


_TENSORFLOW = Backend(
    'TensorFlow stops with "Labels length is zero"',
    'TensorFlow stops with "Not enough time for target transition sequence", or gives an infinite loss',
    refuses_empty=True,
    blank_is_last=True,
)
BACKENDS = {
    "pytorch": Backend(
        "PyTorch accepts that, and learns that the audio is all blank",
        "PyTorch gives an infinite loss, or with zero_infinity silently none",
    ),
    "tensorflow": _TENSORFLOW,
    "keras": _TENSORFLOW,
    # Its largest GPU kernel holds 1,280 states, and L labels need 2L + 1.
    "warp-ctc": Backend("warp-ctc has no check for that", "warp-ctc silently skips it", most_labels=639),
}


def utterance_fault(code: Code, what: str, advice: str | None = None, severity: Severity = "error") -> Fault:
    return Fault(code, what, advice, severity, "utterance")


_BLANK_IN_TARGET = utterance_fault(codes.UNKNOWN_TOKEN, "the blank is among the labels", "remove it from the text")
_OUT_OF_RANGE = utterance_fault(
    codes.UNKNOWN_TOKEN,
    "a label that is not one of the model's classes",
    "check that model and labels share a token list",
)


def adjacent_repeats(labels: Sequence[int]) -> int:
    """Each needs a blank between its two labels, and so one more step."""
    return sum(map(operator.eq, labels, islice(labels, 1, None)))


@dataclass(frozen=True)
class CtcLoss:
    backend_name: str
    subsampler: Subsampler
    blank: int | None
    classes: int | None
    max_labels: int | None
    fixed_length: int | None
    counts_repeats: bool = True  # False where the labels are an estimate, whose repeats prove nothing

    def check(
        self,
        key: bytes,
        labels: Sequence[int],
        frames: int | None,
        faults: FileFaults,
        path: str | None = None,
        line: int | None = None,
        context: str = "",
    ) -> None:
        """`context` follows the numbers in each piece of evidence."""
        for fault, detail in self._label_faults(labels) + self._length_faults(labels, frames):
            faults.add(fault, path, key, line, detail + context)

    def needs_exact_length(self, labels: Sequence[int], least_frames: int) -> bool:
        return self.fixed_length is not None or self._shortage(labels, least_frames) is not None

    @cached_property
    def _backend(self) -> Backend:
        return BACKENDS[self.backend_name]

    def _label_faults(self, labels: Sequence[int]) -> list[tuple[Fault, str]]:
        if not labels:
            severity: Severity = "error" if self._backend.refuses_empty else "warning"
            what = f"no labels; {self._backend.if_empty}"
            return [(utterance_fault(codes.LABELS_EMPTY, what, "transcribe it, or drop it", severity), "0 labels")]
        found = []
        if self.blank is not None and self.blank in labels:
            found.append(
                (_BLANK_IN_TARGET, f"label {labels.index(self.blank) + 1} of {len(labels)} is id {self.blank}")
            )
        if min(labels) < 0:
            found.append((_OUT_OF_RANGE, f"id {min(labels)}"))
        elif self.classes is not None and max(labels) >= self.classes:
            found.append((_OUT_OF_RANGE, f"id {max(labels)}, with {counted(self.classes, 'class', 'classes')}"))
        if self.max_labels is not None and len(labels) > self.max_labels:
            what = f"more labels than the {self.max_labels} that the model is declared with"
            found.append(
                (utterance_fault(codes.LABELS_TOO_LONG, what, "split it, or drop it"), f"{len(labels)} labels")
            )
        return found

    def _length_faults(self, labels: Sequence[int], frames: int | None) -> list[tuple[Fault, str]]:
        found = []
        if frames is not None and self.fixed_length not in (None, frames):
            found.append((self._unequal_length(frames), f"{frames} frames"))
            frames = min(frames, self.fixed_length or frames)
        most_labels = self._backend.most_labels
        if frames is not None and (shortage := self._shortage(labels, frames)):
            found.append((self._too_few_frames, shortage))
        elif most_labels and len(labels) > most_labels:  # a row that is skipped as too short cannot hit this limit
            what = f'more than {most_labels} labels, for which {self.backend_name} on a GPU gives "unknown error"'
            fault = utterance_fault(codes.LABELS_TOO_LONG, what, "split it, drop it, or use longer units")
            found.append((fault, f"{len(labels)} labels"))
        return found

    def _unequal_length(self, frames: int) -> Fault:
        fixed = f"than the fixed length of {self.fixed_length}"
        if frames > (self.fixed_length or 0):
            return utterance_fault(codes.LENGTH_MISMATCH, f"more frames {fixed}: it is truncated, or a reshape fails")
        advice = f"pad every batch to exactly {self.fixed_length}, not to its longest item, or a reshape fails"
        return utterance_fault(codes.LENGTH_MISMATCH, f"fewer frames {fixed}", advice, "warning")

    @cached_property
    def _too_few_frames(self) -> Fault:
        what = f"too few frames for its labels; {self._backend.if_too_short}"
        advice = "check that the text belongs to the audio. Drop only a few such utterances; "
        advice += "many need less subsampling, or longer units"
        return utterance_fault(codes.TOO_FEW_FRAMES, what, advice)

    def _shortage(self, labels: Sequence[int], frames: int) -> str | None:
        steps = self.subsampler.steps(frames)
        if steps and steps >= 2 * len(labels):
            return None
        repeats = adjacent_repeats(labels) if self.counts_repeats else 0
        needed = max(len(labels) + repeats, 1)
        if steps >= needed:
            return None
        demand = f"at least {counted(len(labels), 'label')}"
        if self.counts_repeats:
            demand = f"{counted(len(labels), 'label')} + {counted(repeats, 'repeat')}"
        supply = counted(frames, "sample" if self.subsampler.sample_rate else "frame")
        luck = self.subsampler.steps_when_padded(frames) >= needed
        return f"{demand} need {counted(needed, 'step')}, {supply} give {steps}" + (
            " (depends on the batch: in ESPnet, padding may add enough)" if luck else ""
        )


def check_batches(backend_name: str, count: int, batch_size: int, devices: int, faults: FileFaults) -> None:
    """Keras up to 2.1.5 squeezes the batch axis away when it is 1, on any device."""
    if backend_name != "keras":
        faults.add(
            Fault(codes.BATCH_OF_ONE, f"--batch-size matters only to keras, not to {backend_name}", None, "note"), None
        )
        return
    crash = 'ctc_batch_cost in Keras up to 2.1.5 stops with "slice index 0 of dimension 0 out of bounds"'
    full_batches, leftover = divmod(count, batch_size)
    if full_batches and (lone := _batch_of_one(batch_size, devices)):
        advice = f"use a batch size of at least {2 * devices}, or Keras 2.1.6 or later"
        faults.add(Fault(codes.BATCH_OF_ONE, f"every batch {lone}; {crash}", advice), None)
    elif leftover and (lone := _batch_of_one(leftover, devices)):
        what = f"with {counted(count, 'utterance')} in batches of {batch_size}, the last batch {lone}; {crash}"
        fault = Fault(codes.BATCH_OF_ONE, what, "drop or fill the last batch, or use Keras 2.1.6 or later")
        # Some loaders fill or drop a short last batch, which cannot be seen from here.
        faults.add(replace(fault, severity="warning") if full_batches else fault, None)


def _batch_of_one(size: int, devices: int) -> str | None:
    """Keras gives each device size // devices rows, and the last one the remainder as well."""
    if size == 1:
        return "holds one utterance"
    return f"of {size} leaves one utterance to one of the {devices} devices" if size // devices == 1 else None
