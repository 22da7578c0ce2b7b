"""The entry point. Subcommands import the library only when they run, so that help is instant."""

import gc
import io
import signal
import sys
from collections.abc import Sequence

import click

from .. import __version__
from ..core.errors import InputError
from ..files.output import explained
from .cases import analyze, cohort, compare, demo
from .models import download, evaluate, retrain, score, train
from .options import with_flags


@click.command()
def features() -> None:
    """Print every feature's key, unit and definition, as Markdown."""
    from .feature_page import feature_page

    click.echo(feature_page(), nl=False)


@click.group(
    commands=[demo, analyze, compare, cohort, train, evaluate, score, features, download, retrain],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="breastcad")
def breastcad() -> None:
    """Computer-aided diagnosis of breast lesions on MRI, ultrasound and mammograms."""


def run(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit code: 2, after one message, for input that cannot be used."""
    try:
        return breastcad.main(arguments, prog_name="breastcad", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as no_command:
        message = no_command.format_message()
    except click.ClickException as misuse:
        message = f"Error: {misuse.format_message()}"
    except InputError as refusal:
        message = with_flags(f"Error: {refusal}")
    except OSError as failure:
        message = f"Error: {explained(failure)}"
    except MemoryError:
        message = "Error: There is not enough memory for this input. Crop it, or close other programs."
    except click.Abort:
        click.echo("Stopped.", err=True)
        return 128 + signal.SIGINT
    click.echo(message, err=True)
    return 2


def main() -> None:
    # A polite kill then cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Windows writes to a pipe or a file in its local code page, which lacks signs such as ≥ and −.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # A short job is mostly imports, whose objects all live on, so searching them for cycles is wasted.
    gc.set_threshold(20_000)
    exit_code = run()
    gc.freeze()
    sys.exit(exit_code)
