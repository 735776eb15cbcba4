"""What a stage itself said of its failure, as a finding."""

from kaldicheck import codes
from kaldicheck.codes import Code
from kaldicheck.findings import Finding
from kaldicheck.stages import Message, Stage


def error(
    code: Code, message: str, advice: str | None = None, path: str | None = None, kind: str | None = None
) -> Finding:
    return Finding(code, "error", message, advice, path=path, kind=kind)


def own_error_line(stage: Stage) -> Message | None:
    """The line that best says what went wrong."""
    said = [message for message in stage.said.messages if message.role != "echo"]
    ranked = (
        [message for message in said if message.role == "cause"],
        [message for message in said if message.code == codes.FILE_MISSING],
        [message for message in said if message.level == "error"],
        [message for message in said if message.role],
        [message for message in reversed(said) if message.level == "other" and not stage.is_kaldi],
    )
    return next((messages[0] for messages in ranked if messages), None)


def from_message(stage: Stage, message: Message) -> Finding:
    name = message.fields.get("name") if message.kind == "no-command" else None
    text = f"{name or stage.program} {message.meaning}"
    finding = error(message.code or codes.STAGE_FAILED, text, message.advice, message.fields.get("path"))
    finding.key, finding.kind = message.fields.get("key"), message.kind
    if finding.code == codes.STAGE_FAILED:
        finding.subject = " ".join(message.fields.values()) or None
    return finding
