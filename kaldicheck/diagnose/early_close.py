"""A reader that exited 0 while its writers still had more: by design, or with records unread."""

from kaldicheck import codes
from kaldicheck.diagnose.evidence import Evidence
from kaldicheck.diagnose.graph import Graph
from kaldicheck.diagnose.inputs import input_files, table_arguments
from kaldicheck.diagnose.space import ruled_out
from kaldicheck.findings import Finding
from kaldicheck.kaldi.programs import is_shell
from kaldicheck.stages import Stage

_STOP_EARLY = {
    "feat-to-dim": "needs only the first matrix",
    "feat-to-len": "needs only the first matrix",
    "subset-feats": "needs only some of the records",
    "head": "needs only the start",
    **dict.fromkeys(
        ("grep", "egrep", "awk", "mawk", "gawk", "sed", "perl", "cmp", "dd", "od"), "stops when it has enough"
    ),
    **dict.fromkeys(("less", "more"), "shows only what you page through"),
}


def judge_early_close(reader: Stage, writers: list[Stage], graph: Graph, evidence: Evidence) -> Finding:
    """`writers` are the stages that the closed pipe ended, nearest first."""
    names = " and ".join(dict.fromkeys(writer.program for writer in writers))
    why = _STOP_EARLY.get(reader.program) or _why_kaldi_stops(reader)
    if why is None and is_shell(reader.argv):
        why = "reads only what it needs"
    if why is None:
        return _unread(reader, writers, names, graph, evidence)
    message = f"harmless: {reader.program} {why}, so it closed the pipe that {names} wrote to"
    complaints = [message for writer in writers for message in writer.said.having("write")]
    finding = Finding(codes.EARLY_CLOSE, "note", message, ruled_out=ruled_out(writers[0], codes.EARLY_CLOSE))
    if complaints:
        finding.message += ". SIGPIPE is ignored here, so they print errors and abort instead of ending quietly"
        finding.advice = "nothing. To silence it, start the recipe from a program that does not ignore SIGPIPE"
        finding.evidence = [complaints[0].quoted]
    return finding


def _why_kaldi_stops(reader: Stage) -> str | None:
    if not reader.is_kaldi:
        return None
    tables = table_arguments(reader)
    if len(tables) > 1 or any(word.startswith(("--spk2utt", "--utt2spk")) for word in reader.argv):
        return "looks up only the keys that it needs"
    if not tables:
        return "reads one object"
    limited = any(word.startswith(("--max-", "--n=", "--num-", "--include")) for word in reader.argv)
    return "stops when it has enough" if limited or "info" in reader.program or "dim" in reader.program else None


def _unread(reader: Stage, writers: list[Stage], names: str, graph: Graph, evidence: Evidence) -> Finding:
    sources = [(stage, table) for stage in graph.upstream(reader) for table in input_files(stage)[-1:]]
    total = evidence.count_records(sources[-1][1], sources[-1][0].cwd) if sources else None
    done = reader.said.done
    if reader.outcome.exit_code is None and done is None:
        message = f"{reader.program} stopped reading what {names} wrote, and the log does not say why"
        advice = "a kill or a crash leaves no message; `kaldicheck run` in front of the command shows which it was"
        return Finding(codes.STAGE_FAILED, "error", message, advice, confidence="unsure", kind="stopped-reading")
    message = f"{reader.program} exited 0 before it had read all that {names} wrote"
    advice = f"if {reader.program} is meant to stop early, add `--ignore {reader.program}`"
    if total and done is not None and done < total:
        return Finding(
            codes.RECORDS_LOST, "error", f"{message}: {done:,} of {total:,} records", advice, count=total - done
        )
    return Finding(codes.RECORDS_LOST, "warning", message + (f", out of {total:,} records" if total else ""), advice)
