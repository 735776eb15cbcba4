"""Draws a pipeline: on one line if it is straight and fits, else as a list."""

from kaldicheck.findings import StageView
from kaldicheck.render.escape import printable
from kaldicheck.render.style import Style
from kaldicheck.units import size_text

_ROLE_COLOURS = {"culprit": "red", "victim": "yellow", "harmless": "dim"}
_MAX_ROWS = 6


def pipeline_lines(stages: list[StageView], style: Style) -> list[str]:
    if len(stages) < 2:
        return []
    straight = all(stage.feeds == position + 1 for position, stage in enumerate(stages[:-1]))
    across = _on_one_line(stages, style) if straight else None
    if across:
        return across
    centre = next((position for position, stage in enumerate(stages) if stage.role == "culprit"), 0)
    start = max(0, min(centre - 2, len(stages) - _MAX_ROWS))
    rows = _as_list(stages, style, [outcome_text(stage) for stage in stages])[start : start + _MAX_ROWS]
    hidden = len(stages) - len(rows)
    return rows + ([f"    and {hidden} more"] if hidden else [])


def usage_lines(stages: list[StageView], style: Style) -> list[str]:
    """A pipeline with what each stage moved and used."""
    log = next((stage.log for stage in reversed(stages) if stage.log), None)
    heading = "kaldicheck: pipeline" + (f" in {printable(log)}" if log else "")
    return [style.paint(heading, "dim"), *_as_list(stages, style, [_usage(stage) for stage in stages])]


def _on_one_line(stages: list[StageView], style: Style) -> list[str] | None:
    names = outcomes = "  "
    width = 2
    for stage in stages:
        mark = _mark(stage, style) if stage.role == "culprit" else ""
        name, outcome = mark + printable(stage.program), " " * len(mark) + outcome_text(stage)
        arrow = ""
        if stage is not stages[-1]:
            dash, label = style.pick("─", "-"), str(stage.dim or "")
            length = max(len(label) + 3, len(outcome) - len(name) - 1)
            arrow = f" {label.center(length, dash)}{style.pick('►', '>')} "
        cell = max(len(name + arrow), len(outcome))
        names += _painted(name, stage, style) + arrow
        outcomes += _painted(outcome, stage, style) + " " * (cell - len(outcome))
        width += cell
    return [names, outcomes.rstrip()] if width <= style.width else None


def _as_list(stages: list[StageView], style: Style, details: list[str]) -> list[str]:
    names = [printable(stage.program) for stage in stages]
    arrows = []
    for position, stage in enumerate(stages):
        dim = f"dim {stage.dim}" if stage.dim else ""
        if stage.feeds is None:
            arrows.append(dim)
        elif stage.feeds == position + 1:
            arrows.append(f"{style.pick('↓', 'v')} {dim}")
        else:
            arrows.append(f"{style.pick('►', '>')} {names[stage.feeds]} {dim}")
    name_width, arrow_width = max(map(len, names)), max(map(len, arrows))
    rows = []
    for stage, name, arrow, detail in zip(stages, names, arrows, details, strict=True):
        label = _painted(_mark(stage, style) + name.ljust(name_width), stage, style)
        rows.append(f"  {label}  {arrow.ljust(arrow_width)}  {detail}".rstrip())
    return rows


def _mark(stage: StageView, style: Style) -> str:
    return style.pick("✗ ", "X ") if stage.role == "culprit" else "  "


def _painted(text: str, stage: StageView, style: Style) -> str:
    return style.paint(text, _ROLE_COLOURS[stage.role]) if stage.role else text


def outcome_text(stage: StageView) -> str:
    return ": ".join(filter(None, [stage.role if stage.role != "culprit" else None, stage.status]))


def _usage(stage: StageView) -> str:
    sizes = (("read", stage.bytes_read), ("wrote", stage.bytes_written), ("peak", stage.peak_memory))
    parts = [f"{label} {size_text(size)}" for label, size in sizes if size is not None]
    if stage.cpu_seconds is not None:
        parts.insert(2, f"CPU {stage.cpu_seconds:.2f} s")
    return ", ".join(filter(None, [stage.status, *parts]))
