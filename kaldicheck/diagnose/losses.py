"""Counts the records that a stage left out although it exited 0."""

import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass

from kaldicheck import codes
from kaldicheck.diagnose.causes import find_cause
from kaldicheck.diagnose.dimensions import explain_mismatch
from kaldicheck.diagnose.evidence import Evidence
from kaldicheck.diagnose.from_message import from_message
from kaldicheck.diagnose.graph import Graph
from kaldicheck.diagnose.inputs import UNREADABLE, find_fault, input_files, named_path, table_arguments, table_file
from kaldicheck.diagnose.reads import unopened_file
from kaldicheck.findings import MAX_LISTED_KEYS, Finding
from kaldicheck.kaldi.specifier import parse_rspecifier
from kaldicheck.stages import Message, Stage

_SUBSETTERS = re.compile(r"\b(?:subset[\w-]*|filter_scp\.pl|head|tail|grep|awk|sed)\b|--include|--exclude")
_UNREAD_ENTRIES = ("cannot-open-entry", "entry-unreadable")


@dataclass
class Loss:
    """What one stage left out. Its severity is settled later, over all the jobs of its step."""

    culprit: Stage
    lost: int | None  # None if it stopped early and the rest cannot be counted
    total: int | None
    reason: Finding


def measure_loss(
    stage: Stage, failed_commands: list[tuple[Stage, str]], graph: Graph, evidence: Evidence
) -> Loss | None:
    """`failed_commands` are the culprits among its scp's commands, each with the text of its entry."""
    said = stage.said
    if stops := said.having("stop"):
        return _stopped_early(stage, stops[0], evidence)
    # Under the "p" option an unreadable entry looks absent, so no tally counts it.
    unread = max(sum(said.counts.get(kind, 0) for kind in _UNREAD_ENTRIES), len(failed_commands))
    if unread and not said.failed:
        return _unread_entries(stage, unread, failed_commands, graph, evidence)
    lost = said.failed or (0 if said.done is not None else said.counts.get("no-cmvn", 0))
    if not lost or _asked_for_subset(stage):
        return None
    total = None if said.done is None else said.done + lost
    return Loss(stage, lost, total, _skip_reason(stage, graph, evidence))


def _stopped_early(stage: Stage, stop: Message, evidence: Evidence) -> Loss:
    reason = find_fault([stage], UNREADABLE, evidence, named_path(stage)) or from_message(stage, stop)
    driver = _driving_table(stage)
    total = evidence.count_records(driver, stage.cwd) if driver and driver.startswith("scp") else None
    done = stage.said.done
    if total is None or done is None or done + stage.said.failed > total:
        return Loss(stage, None, None, reason)
    return Loss(stage, total - done, total, reason)


def _unread_entries(
    stage: Stage, lost: int, failed_commands: list[tuple[Stage, str]], graph: Graph, evidence: Evidence
) -> Loss:
    skips = [message for message in stage.said.messages if message.kind in _UNREAD_ENTRIES]
    culprit, path = stage, named_path(stage)
    if failed_commands:
        culprit = failed_commands[0][0]
        reason = find_cause(culprit, graph, evidence)
    elif path and skips[0].kind == "cannot-open-entry":
        reason = unopened_file(stage, path, evidence)
    else:
        complaint = next(iter(stage.said.having("input")), skips[0])
        reason = find_fault([stage], UNREADABLE, evidence, path) or from_message(stage, complaint)
    name_entries(reason, stage, {text for _, text in failed_commands} | set(map(_entry_value, skips)), evidence)
    scp = _scp_of(stage)
    total = evidence.count_records(scp, stage.cwd) if scp else None
    if total is None and stage.said.done is not None:
        total = stage.said.done + lost
    return Loss(culprit, lost, total, reason)


def name_entries(finding: Finding, reader: Stage, values: Collection[str], evidence: Evidence) -> None:
    """Kaldi names a bad entry by its file or command. Find the keys in the reader's scp."""
    scp = _scp_of(reader)
    if scp and (keys := list(evidence.entries(table_file(scp) or "", reader.cwd, values))):
        finding.key, finding.keys = keys[0], keys[:MAX_LISTED_KEYS]


def _scp_of(stage: Stage) -> str | None:
    return next((specifier for specifier in reversed(input_files(stage)) if specifier.startswith("scp")), None)


def _entry_value(message: Message) -> str:
    fields = message.fields
    return fields.get("command") or ":".join(filter(None, (fields.get("path"), fields.get("offset"))))


def _skip_reason(stage: Stage, graph: Graph, evidence: Evidence) -> Finding:
    skips = stage.said.having("skip")
    if not skips:
        warnings = [message for message in stage.said.messages if message.level == "warning"]
        keys = _keys_named_in(warnings, stage, graph, evidence)
        quoted = [warning.quoted for warning in warnings if not keys or keys[0] in warning.text][:1]
        return Finding(codes.RECORDS_LOST, "error", "", "its warnings say why", keys=keys, evidence=quoted)
    first = max(skips, key=lambda message: stage.said.counts.get(message.kind or "", 0))
    if first.kind == "left-out":  # Kaldi catches the error that says why, and goes on
        first = next(iter(stage.said.having("cause")), first)
    if first.code == codes.DIMENSION_MISMATCH:
        reason = explain_mismatch(stage, first, graph, evidence)
    else:
        reason = Finding(codes.RECORDS_LOST, "error", f"it {first.meaning}", first.advice)
    reason.keys = list(dict.fromkeys(message.fields["key"] for message in skips if "key" in message.fields))
    reason.keys = reason.keys or _keys_named_in(skips, stage, graph, evidence)
    reason.evidence = [first.quoted]
    if first.kind == "no-cmvn":
        _name_missing_speakers(stage, reason, evidence)
    elif first.code == codes.KEY_MISSING and (disorder := _broken_promise(stage, graph, evidence)):
        reason.code, reason.path, reason.advice = disorder.code, disorder.path, disorder.advice
        reason.message = disorder.message
    return reason


def _keys_named_in(messages: list[Message], stage: Stage, graph: Graph, evidence: Evidence) -> list[str]:
    """For messages of no known form: those of their words that are keys of an scp that feeds the stage."""
    words = {word.strip("'\".,;:()") for message in messages for word in message.text.split()}
    words = {word for word in words if not word.isdecimal()}  # more often a count than a key
    for scp in filter(None, map(_scp_of, [stage, *graph.upstream(stage)] if words else [])):
        if keys := [key for key in evidence.entries(table_file(scp) or "", stage.cwd, words) if key in words]:
            return keys
    return []


def _broken_promise(stage: Stage, graph: Graph, evidence: Evidence) -> Finding | None:
    """A reader that was promised sorted keys stops looking too early if they are not."""
    for word in table_arguments(stage):
        table = parse_rspecifier(word)
        feeding = [scp for writer in graph.upstream(stage) if (scp := _scp_of(writer)) and scp in word]
        for scp in feeding[-1:] if table and "s" in table.options else ():
            faults = evidence.faults(f"scp,s:{table_file(scp)}", stage.cwd, False)
            if disorder := next((fault for fault in faults if fault.code == codes.UNSORTED), None):
                disorder.advice = "sort it with LC_ALL=C, or run utils/fix_data_dir.sh"
                return disorder
    return None


def _name_missing_speakers(stage: Stage, reason: Finding, evidence: Evidence) -> None:
    utt2spk = next((table_file(w.partition("=")[2]) for w in stage.argv if w.startswith("--utt2spk=")), None)
    statistics = next(map(table_file, table_arguments(stage)), None)
    if not (utt2spk and statistics):
        return
    speaker_of = evidence.entries(utt2spk, stage.cwd, reason.keys)
    speakers = list(dict.fromkeys(speaker_of.values()))
    if speakers and statistics.endswith(".scp") and not evidence.entries(statistics, stage.cwd, speakers):
        named = f"speaker {speakers[0]} is" if len(speakers) == 1 else f"speakers {', '.join(speakers[:3])}"
        more = "" if len(speakers) == 1 else " and others are" if speakers[3:] else " are"
        reason.message, reason.path = f"{named}{more} not in {statistics}", statistics
    elif not speaker_of and evidence.can_read(utt2spk, stage.cwd) == "fine":
        reason.message, reason.path = f"{reason.keys[0]} is not in {utt2spk}", utt2spk


def _driving_table(stage: Stage) -> str | None:
    """The table that it reads in order. It looks keys up in the others."""
    tables = table_arguments(stage)
    return next(iter(tables[-1:] if stage.program.startswith(("apply-cmvn", "transform-feats")) else tables), None)


def _asked_for_subset(stage: Stage) -> bool:
    """A script that filters a looked-up table means the keys that this removes to be left out."""
    driver = _driving_table(stage)
    looked_up = [table for table in table_arguments(stage) if table != driver]
    only_absent = all(message.code == codes.KEY_MISSING for message in stage.said.having("skip"))
    return only_absent and any("|" in table and _SUBSETTERS.search(table) for table in looked_up)


def cut_audio(stage: Stage, evidence: Evidence) -> Finding | None:
    """Kaldi only warns of audio that ends early. A converter's estimate of the length is often a little off."""
    for message in stage.said.messages:
        if (
            message.kind == "wav-cut"
            and int(message.fields["present"]) < 0.9 * int(message.fields["declared"]) < 1 << 30
        ):
            finding = find_fault([stage], [codes.BAD_AUDIO, codes.TABLE_TRUNCATED], evidence) or from_message(
                stage, message
            )
            finding.code, finding.severity, finding.evidence = codes.BAD_AUDIO, "warning", [message.quoted]
            return finding
    return None


def describe(losses: list[Loss], step_total: int | None, max_loss: float) -> Finding:
    """One finding for the losses of one program over the jobs of a step, which had `step_total` records."""
    reason, program = losses[0].reason, losses[0].culprit.program
    lost = None if any(loss.lost is None for loss in losses) else sum(loss.lost or 0 for loss in losses)
    if lost is None:
        headline = f"{program} left out the rest of its input"
    else:
        amount = f"{lost:,} of {step_total:,}" if step_total else f"{lost:,}"
        headline = f"{program} dropped {amount}" if losses[0].culprit.is_kaldi else f"{amount} utterances were lost"
    tolerated = lost is not None and (step_total is None or lost <= step_total * max_loss / 100)
    keys = list(dict.fromkeys(key for loss in losses for key in loss.reason.keys))[:MAX_LISTED_KEYS]
    reason.severity = "warning" if tolerated else "error"
    reason.message = f"{headline}: {reason.message}" if reason.message else headline
    reason.count, reason.keys, reason.key = lost, keys, next(iter(keys), reason.key)
    if not reason.advice and reason.path:
        reason.advice = f"check {shlex.quote(reason.path)}"
    return reason
