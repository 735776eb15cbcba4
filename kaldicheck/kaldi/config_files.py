"""The syntax of the files that Kaldi's programs read with --config."""


def config_options(text: str) -> list[str]:
    """Each option as it would stand on a command line."""
    lines = (line.partition("#")[0].strip() for line in text.split("\n"))
    return [line for line in lines if line.startswith("--")]
