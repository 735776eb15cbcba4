"""The `kaldicheck` command. Each subcommand is the `command` of the module with its name, loaded on demand."""

import gc
import os
import signal
import sys
from importlib import import_module
from typing import NoReturn

import click

from kaldicheck import __version__
from kaldicheck.findings import CannotCheck

# The exit status of a command that was misused or could not check.
_CANNOT_CHECK = {
    "run": 125,
    "cmd": 125,
    "explain": 2,
    "ark": 2,
    "tap": 2,
    "data": 2,
    "check": 2,
    "ctc": 2,
    "tmp": 3,
    "health": 3,
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_CANNOT_CHECK)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"kaldicheck.cli.{cmd_name}").command if cmd_name in _CANNOT_CHECK else None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, "-V", "--version", message="kaldicheck %(version)s")
def _kaldicheck() -> None:
    """Check Kaldi-style speech pipelines: running recipes, their logs, tables and data, and the host."""


def main() -> NoReturn:
    name = sys.argv[1] if len(sys.argv) > 1 else ""
    gc.freeze()  # loading modules makes no garbage, yet sets off collections over all that is loaded
    gc.set_threshold(20_000)
    try:
        status = _kaldicheck.main(prog_name="kaldicheck", standalone_mode=False)
        gc.freeze()  # and so does the interpreter's end
        sys.exit(status)
    except click.Abort:
        die_by(signal.SIGINT)
    except click.ClickException as error:
        if _CANNOT_CHECK.get(name) != 3:
            error.show()
            sys.exit(_CANNOT_CHECK.get(name, 2))
        _give_up(name, error.format_message())
    except CannotCheck as error:
        _give_up(name, str(error))
    except Exception as error:
        if os.environ.get("KALDICHECK_DEBUG"):
            raise
        _give_up(name, f"internal error ({type(error).__name__}: {error}); KALDICHECK_DEBUG=1 shows where")


def _give_up(name: str, reason: str) -> NoReturn:
    from kaldicheck.render.escape import printable

    status = _CANNOT_CHECK.get(name, 2)
    if status == 3:  # monitors read stdout only, and take "|" for the start of perfdata
        click.echo(f"KALDICHECK {name.upper()} UNKNOWN: {printable(reason).replace('|', '/')}")
    else:
        click.echo(f"kaldicheck {name}: {printable(reason)}", err=True)
    sys.exit(status)


def die_by(signal_number: int) -> NoReturn:
    """End as a process that this signal killed, so that a calling shell reacts as it would to that."""
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if signal_number != signal.SIGKILL:
        signal.signal(signal_number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal_number])
    os.kill(os.getpid(), signal_number)
    os._exit(128 + signal_number)
