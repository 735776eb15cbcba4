"""Tells a dimension mismatch in the user's terms: which file has what, and which stage made it what it is."""

from kaldicheck import codes
from kaldicheck.diagnose.evidence import Evidence
from kaldicheck.diagnose.graph import Graph
from kaldicheck.diagnose.inputs import find_fault, input_files
from kaldicheck.findings import Finding
from kaldicheck.kaldi.command import parse_command
from kaldicheck.stages import Message, Stage

_FEATURE_KINDS = ("features", "matrix", "other")


def explain_mismatch(stage: Stage, message: Message, graph: Graph, evidence: Evidence) -> Finding:
    fields = message.fields
    if "got" not in fields:
        odd_record = find_fault([stage, *graph.upstream(stage)], [codes.DIMENSION_MISMATCH], evidence)
        return odd_record or Finding(codes.DIMENSION_MISMATCH, "error", f"{stage.program} {message.meaning}")
    got = int(fields["got"])
    path, source = _trace_features(stage, got, graph, evidence)
    if source is None and (
        odd_record := find_fault([stage, *graph.upstream(stage)], [codes.DIMENSION_MISMATCH], evidence)
    ):
        return odd_record
    source = source or f"the features that reach {stage.program} have {got}"
    if "stats" in fields:
        cmvn = parse_command(stage.argv).input_of("cmvn")
        statistics = cmvn.path if cmvn else None
        wanted = f"{statistics or 'the CMVN table'} holds statistics of {int(fields['stats']) - 1}-dimensional features"
        advice = "compute the CMVN statistics again from these features (steps/compute_cmvn_stats.sh)"
        return Finding(codes.DIMENSION_MISMATCH, "error", f"{wanted}; {source}", advice, path=statistics)
    taker = "transform" if message.kind == "transform-dimension" else "model"
    advice = f"use the feature type, deltas and splicing that the {taker} was trained with"
    return Finding(
        codes.DIMENSION_MISMATCH, "error", f"the {taker} wants {fields['want']}; {source}", advice, path=path
    )


def _trace_features(stage: Stage, got: int, graph: Graph, evidence: Evidence) -> tuple[str | None, str | None]:
    """The file that the features came from, and how its dimension became `got`. Nothing, unless it all adds up."""
    chain = [stage]
    while feeder := _feature_writer(chain[-1], graph, chain):
        chain.append(feeder)
    origin = chain[-1]
    table = next((table for table in reversed(input_files(origin)) if table.kind in _FEATURE_KINDS), None)
    first = evidence.first_record(table.word, origin.cwd) if table else None
    path = table.path if table else None
    steps, dim = [], None
    if first and first.object == "matrix" and first.dim:
        steps, dim = [f"{path} has {first.dim}"], first.dim
    for writer in reversed(chain[1:]):
        if writer.first_record.dim and writer.first_record.dim != dim:
            steps.append(
                f"{writer.program} makes that {writer.first_record.dim}"
                if steps
                else f"{writer.program} writes {writer.first_record.dim}"
            )
            dim = writer.first_record.dim
    if dim != got:
        return None, None
    return path, ", ".join(steps[:-1]) + (", and " if steps[1:] else "") + steps[-1]


def _feature_writer(stage: Stage, graph: Graph, seen: list[Stage]) -> Stage | None:
    writers = [w for w in graph.writers(stage) if w.is_kaldi and all(w is not other for other in seen)]
    shaped = [writer for writer in writers if writer.first_record.dim]
    archives = ((writer, parse_command(writer.argv).piped_archive) for writer in writers)
    unshaped = [writer for writer, archive in archives if archive and archive.kind in _FEATURE_KINDS]
    return next(iter(shaped or unshaped), None)
