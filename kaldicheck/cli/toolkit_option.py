"""The --for option of `data`, `check` and `ctc`."""

import click

from kaldicheck.datadir.toolkits import TOOLKITS

toolkit_option = click.option(
    "--for",
    "toolkit",
    type=click.Choice(list(TOOLKITS), case_sensitive=False),
    help="The toolkit that will read the data.  [default: by the marks in a directory, else kaldi]",
)
