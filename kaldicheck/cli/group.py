"""Parses the command line. Each subcommand is the `command` of the module with its name, loaded on demand."""

from importlib import import_module

import click

from kaldicheck import __version__
from kaldicheck.cli import COMMANDS, is_monitor, usage_status
from kaldicheck.cli.help_options import CommandWithHelp, printing
from kaldicheck.cli.subcommand import Subcommand
from kaldicheck.errors import CannotCheck


def subcommand(name: str) -> click.Command:
    declared = import_module(f"kaldicheck.cli.{name}").command
    return Subcommand(name, declared, COMMANDS, is_monitor=is_monitor(name))


class _Commands(CommandWithHelp, click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return subcommand(cmd_name) if cmd_name in COMMANDS else None

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from kaldicheck.cli.examples import write_examples

        write_examples("", formatter)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.option(
    "-V",
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=printing(lambda _: f"kaldicheck {__version__}"),
    help="Show the version and exit.",
)
def _kaldicheck() -> None:
    """Check Kaldi-style speech pipelines: running recipes, their logs, tables and data, and the host.

    Each command takes its defaults from kaldicheck.toml, in the working directory and in ~/.config. Each switch has
    an opposite that undoes such a default: --no-strict for --strict, --verify for --no-verify.
    """


def parse_and_run(name: str) -> int:
    try:
        status: int = _kaldicheck.main(prog_name="kaldicheck", standalone_mode=False)
    except click.Abort:
        raise KeyboardInterrupt from None
    except click.ClickException as error:
        if is_monitor(name):
            raise CannotCheck(error.format_message()) from error
        error.show()
        return usage_status(name)
    return status
