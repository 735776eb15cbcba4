"""Whether the other files in a model's directory were made with that model."""

from dataclasses import replace

from kaldicheck import codes
from kaldicheck.findings import Finding
from kaldicheck.models import objects
from kaldicheck.models.alignments import compare_ids
from kaldicheck.models.context import Context
from kaldicheck.models.fst import check_fst
from kaldicheck.models.job_parts import ALIGNMENTS, REDO_STEP, TRANSFORMS, job_numbers, parts_of
from kaldicheck.models.matrix import check_matrix
from kaldicheck.models.nnet1 import compare_outputs
from kaldicheck.models.numbering import check_own_phones, compare_tree
from kaldicheck.models.objects import RESTORE, check_object, check_object_of
from kaldicheck.models.record import Checked, fault
from kaldicheck.units import counted


def check_model_files(directory: Checked, model: Checked, names: frozenset[str], context: Context) -> None:
    """Where the tree and a second file both disagree with the model, the model is the one that does not belong."""
    tree, network = directory.parts.get("tree"), directory.parts.get("network")
    of_tree = compare_tree(model, tree, context) if tree else []
    of_others = compare_outputs(network, model) if network else []
    of_others += _compare_alignment_model(directory, model, context) if "final.alimdl" in names else []
    of_others += _compare_alignments(directory, model, context)
    of_others += _compare_counts(directory, model, context) if "final.occs" in names else []
    for name in sorted(names & {"den.fst", "normalization.fst"}) if "final.mdl" in names else ():
        of_others += _compare_pdf_labels(directory, name, model, context)
    if tree and of_tree and (of_others or _fits_an_iteration(directory, tree, names, context)):
        message = f"{of_tree[0].message}; other files there show that the model is the wrong one"
        directory.findings.append(finding := Finding(codes.MODEL_MISMATCH, "error", message, RESTORE, path=model.path))
        finding.evidence = [other.message for other in of_others]
        model.findings.append(finding)
        model.facts, model.content = {}, None
        return
    # A file may fit two trees of one size.
    if tree and of_tree and tree.facts["pdfs"] != model.facts["pdfs"] and (witness := _agreeing_file(directory)):
        of_tree[0].path, of_tree[0].other_paths = tree.path, []
        of_tree[0].message += f"; {witness} fits the model, so the tree is the wrong one"
    directory.findings += of_tree + of_others
    check_own_phones(directory)
    for part in parts_of(directory, TRANSFORMS):
        dim, columns = model.facts.get("input_dim"), part.facts["dim"]
        if model.kind == objects.GMM_MODEL and dim and columns and columns != dim + 1:
            problem = f"holds transforms for dimension {columns - 1}, but {model.path} takes {dim}"
            directory.add(codes.DIMENSION_MISMATCH, problem, REDO_STEP, path=part.path)


def _agreeing_file(directory: Checked) -> str | None:
    """One that was compared with the model. Asked only when none of them disagreed."""
    others = [directory.parts[name] for name in ("final.occs", "final.alimdl", "den.fst") if name in directory.parts]
    return next((part.path for part in (*parts_of(directory, ALIGNMENTS), *others) if not part.findings), None)


def _fits_an_iteration(directory: Checked, tree: Checked, names: frozenset[str], context: Context) -> bool:
    """A training that was begun again leaves its new tree beside the old final.mdl."""
    iterations = job_numbers(names, "{}.mdl")
    first = check_object(directory.path_of(f"{iterations[0]}.mdl"), context) if iterations else None
    return bool(first and first.content and not compare_tree(first, tree, context))


def _compare_alignments(directory: Checked, model: Checked, context: Context) -> list[Finding]:
    misfits = []
    for part in parts_of(directory, ALIGNMENTS):
        if part.valid and (found := compare_ids(part.path, model, context)):
            part.findings += found
            misfits += found
    if len(misfits) > 1:
        return [replace(misfits[0], message=f"{misfits[0].message}; likewise {counted(len(misfits) - 1, 'more part')}")]
    return misfits


def _compare_alignment_model(directory: Checked, model: Checked, context: Context) -> list[Finding]:
    other = check_object_of(objects.ACOUSTIC_MODELS, directory.path_of("final.alimdl"), context)
    directory.include("final.alimdl", other)
    if not (other.content and model.content) or other.content.states == model.content.states:
        return []
    problem = (
        f"is of another tree than {model.path}: {other.facts['pdfs']:,} pdfs and {other.facts['transition_ids']:,}"
    )
    problem += f" transition-ids against {model.facts['pdfs']:,} and {model.facts['transition_ids']:,}"
    return [fault(codes.MODEL_MISMATCH, other.path, problem, RESTORE)]


def _include_for_training(directory: Checked, name: str, part: Checked) -> Checked:
    """Neither decoding nor alignment reads such a file, so its faults are warnings."""
    for finding in part.findings:
        finding.severity = "warning"
    return directory.include(name, part)


def _compare_counts(directory: Checked, model: Checked, context: Context) -> list[Finding]:
    counts = _include_for_training(directory, "final.occs", check_matrix(directory.path_of("final.occs"), context))
    size, pdfs = counts.facts.get("columns"), model.facts.get("pdfs")
    if not (size and pdfs) or size == pdfs:
        return []
    problem = f"has counts for {size:,} pdfs, but {model.path} has {pdfs:,}"
    return [fault(codes.MODEL_MISMATCH, counts.path, problem, RESTORE, "warning")]


def _compare_pdf_labels(directory: Checked, name: str, model: Checked, context: Context) -> list[Finding]:
    """The FSTs of chain training have a pdf, plus one, on each arc."""
    advice = "only further training needs it; chain-make-den-fst makes it again, as log/make_den_fst.log shows"
    fst = _include_for_training(directory, name, check_fst(directory.path_of(name), context, advice))
    needed = fst.content.largest_input if fst.content else 0
    if needed <= model.facts.get("pdfs", needed):
        return []
    problem = f"is for at least {needed:,} pdfs, but {model.path} has {model.facts['pdfs']:,}"
    return [fault(codes.MODEL_MISMATCH, fst.path, problem, advice, "warning")]
