"""Tells from what a Python trainer printed that its training ended in NaN, whatever its exit status."""

import re

from kaldicheck import codes
from kaldicheck.logs.messages.python import NAN_IN_TRAINING
from kaldicheck.printed import Message

_MAY_TELL = re.compile(r"(?i)loss|grad|finite|diverge")
_LOSS = re.compile(r"(?i)(?<![a-z])loss['\"]?(?:\[loss)?(?: is|\s*[=:])?\s*(?:tensor\()?(?:(?P<nan>-?nan\b)|-?\d+\.\d)")
_STOPS = r"(?:stop(?:s|ped|ping)?|abort(?:s|ed|ing)?|terminat(?:es?|ed|ing)|exit(?:s|ed|ing)|g[ai]v(?:es?|ing) up)"
# ESPnet's, Lightning's (NeMo trains with it) and Keras's words all have these three parts.
_GIVES_UP = re.compile(
    r"(?i)(?=.*\b(?:nan|non-?finite|not finite|steps are invalid|invalid loss|diverged)\b)"
    r"(?=.*(?:(?<![a-z])(?:loss|grad(?:ient)?)(?:e?s)?\b|Monitored metric|training diverged))"
    rf"(?=.*(?<![\w-]){_STOPS}\b(?![=_-]))"
    r"(?!.*(?:\b(?:if|when|unless|will|would|no|never|without)\b|\bnot (?!finite)))"
)
# A summary may have the same three parts: it counts NaN batches, or a metric is NaN beside a finite loss.
_SUMS_UP = re.compile(r"(?i)\b(?:finished|completed?|done|early[ _-]?stop\w*)\b")
_COUNTS = re.compile(r"(?i)\bskipped\b|\b0 (?:\w+ ){0,2}nan\b|\bnan \w+ ?[=:] ?\d")
_LOSS_OR_GRADIENT_IS_NAN = re.compile(
    r"(?i)\b(?:nan|non-?finite|invalid) (?:\w+ ){0,2}(?:loss|grad)"
    r"|(?:loss|grad)[a-z_]*(?: [a-z]+){0,3}[ =:]+-?(?:nan|non-?finite|not finite|diverged)\b|training diverged"
)
# A decoder prints what was said, after a label or as running text, and that may be "weight loss nan bread".
_LABELLED_TEXT = re.compile(
    r"(?i)(?<![a-z])(?:refs?|reference|hyps?|hypo|hypothesis|text|transcript(?:ion)?|pred(?:icted|iction)?|sentence)"
    r"['\"]? *[:=].*"
)
_RUNNING_TEXT = re.compile(r"(?i)(?<!\S)(?:[a-z']+ ){0,8}loss nan(?: [a-z']+){0,8}(?!\w)")
_TRAINERS_WORD = re.compile(
    r"(?i)loss|nan|info|warning|(?:train|val|test|eval|grad|iter|step|batch|epoch|acc|learn|rate|norm)\w*"
    r"|dev|cv|lr|avg|average|mean|total|running|current|ctc|att|at|in|of|and|with|is|the"
)
_SKIPS = re.compile(r"(?i)\bskip")
_OF_AN_EPOCH = re.compile(r"(?i)(?=.*epoch)(?!.*(?:step|batch|iter|it/s|s/it))")
_NAN_REPORTS, _NAN_EPOCHS = 4, 2  # in a row, at the end. Mixed precision has a few now and then


class TrainingReader:
    def __init__(self) -> None:
        self._gave_up: Message | None = None
        self._first_nan: Message | None = None
        self._nan_reports = self._nan_epochs = 0

    def take(self, text: str, place: str | None = None) -> None:
        if not _MAY_TELL.search(text):
            return
        line, text = text, _without_transcripts(text)
        losses = list(_LOSS.finditer(text))
        # Of several, the total counts: a part that has no weight may well be NaN.
        loss = min(losses, key=lambda found: text[: found.start()].endswith("_"), default=None)
        if _GIVES_UP.match(text) and not _is_summary(text, has_finite_loss=any(not one["nan"] for one in losses)):
            self._gave_up = self._gave_up or Message(line, place=place)
        elif loss and not loss["nan"]:
            self._gave_up, self._first_nan, self._nan_reports, self._nan_epochs = None, None, 0, 0
        elif loss and not _SKIPS.search(text):
            self._first_nan = self._first_nan or Message(line, place=place)
            self._nan_reports += 1
            self._nan_epochs += bool(_OF_AN_EPOCH.match(text))

    def divergence(self) -> Message | None:
        if message := self._gave_up:
            message.kind, message.role = "training-given-up", "quit"
            message.meaning = "gave up its training, because the loss or the gradients were NaN or Inf"
        elif (message := self._first_nan) and (self._nan_reports >= _NAN_REPORTS or self._nan_epochs >= _NAN_EPOCHS):
            message.kind, message.role = "loss-stays-nan", "warn"
            message.meaning = f"ended with a loss of NaN, in each of its last {self._nan_reports:,} reports"
        else:
            return None
        message.code, message.advice = codes.DIVERGED, NAN_IN_TRAINING
        return message


def _without_transcripts(text: str) -> str:
    def unless_spoken(run: re.Match[str]) -> str:
        return "" if sum(not _TRAINERS_WORD.fullmatch(word) for word in run[0].split()) > 1 else run[0]

    return _RUNNING_TEXT.sub(unless_spoken, _LABELLED_TEXT.sub("", text))


def _is_summary(text: str, has_finite_loss: bool) -> bool:
    if _SUMS_UP.search(text) and _COUNTS.search(text):
        return True
    return has_finite_loss and not _LOSS_OR_GRADIENT_IS_NAN.search(text)
