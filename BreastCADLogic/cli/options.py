"""Command options made from the library's declarations, and what the subcommands share."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from ..core.errors import InputError
from ..core.options import Option, Options, options_of
from ..core.progress import Progress
from ..learning.settings import EvaluationSettings
from ..modalities import modality_names

ANY_PATH = click.Path(path_type=Path, readable=False)
EXISTING_PATH = click.Path(path_type=Path, exists=True)
MODEL_HELP = "A model file, or the name of a shipped model."
_METAVARS = {"integer": "N", "number": "X", "numbers": "X,...", "text": "TEXT", "path": "FILE"}
_FLAGS: dict[str, str] = {}

out_folder = click.option("--out", type=ANY_PATH, required=True, metavar="DIR", help="The folder to fill.")
model = click.option("--model", metavar="FILE", help=MODEL_HELP)
positive_label = click.option(
    "--positive-label", metavar="TEXT", help="The label of malignant lesions, where it is not clear."
)
modalities = click.option(
    "--modality", "modalities", multiple=True, type=click.Choice(modality_names()), help="By default all."
)
prevalence = click.option(
    "--prevalence",
    metavar="X",
    callback=lambda _context, _option, text: options_of(EvaluationSettings)["prevalence"].parse(text),
    help="The share of malignant lesions that probabilities assume; by default the model's.",
)


class ModalityGroup(click.Group):
    """One subcommand per modality, built when it is asked for."""

    def __init__(self, name: str, build: Callable[[str], click.Command], help: str) -> None:
        super().__init__(name, help=help, subcommand_metavar="MODALITY [ARGS]...")
        self._build = build

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(modality_names())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        return self._build(cmd_name.lower())


def with_settings(settings_type: type[Options]) -> Callable[[click.Command], click.Command]:
    """Give a command one option per setting. Its function gets those that the user gave as `settings`."""

    def extend(command: click.Command) -> click.Command:
        for declared in options_of(settings_type).values():
            command.params += _click_options(declared)
        run: Any = command.callback

        def run_with_settings(**arguments: Any) -> None:
            settings = _take_settings(settings_type, arguments)
            run(settings=settings, **arguments)

        command.callback = run_with_settings
        return command

    return extend


def with_flags(message: str) -> str:
    """A library message, with the command's option after each setting that it names."""
    for quoted, flag in _FLAGS.items():
        message = message.replace(quoted, f"{quoted} ({flag})")
    return message


def _take_settings(settings_type: type[Options], arguments: dict[str, Any]) -> dict[str, Any]:
    """The settings that the user gave, parsed. Repeats of a text option, such as --include, add up."""
    given = {}
    for name, declared in options_of(settings_type).items():
        typed = [arguments.pop(name)] if declared.kind == "switch" else [*arguments.pop(name)]
        typed += [choice for choice in declared.shortcuts if arguments.pop(choice.replace("-", "_"))]
        values = [declared.parse(value) for value in typed if value is not None]
        if declared.kind == "text" and values:
            given[name] = ",".join(filter(None, values))
        elif len(set(values)) > 1:
            raise InputError(f"{declared.title} is given twice, with different values.")
        elif values:
            given[name] = values[0]
    return given


@contextmanager
def progress_bar(*, always: bool = False) -> Iterator[Progress]:
    """A bar on a terminal. With `always`, a log file gets one too, redrawn less often."""
    from tqdm import tqdm

    on_terminal = sys.stderr.isatty()
    layout = "{percentage:3.0f}% |{bar:25}| {elapsed}<{remaining} {desc}"
    with tqdm(
        total=1.0,
        bar_format=layout,
        leave=False,
        disable=not (on_terminal or always),
        delay=0.5 if on_terminal else 2,
        mininterval=0.1 if on_terminal else 5,
        miniters=0,
    ) as bar:

        def show(share_done: float, step: str) -> None:
            bar.set_description_str(step, refresh=False)
            bar.update(min(share_done, 1.0) - bar.n)

        yield show


def _click_options(declared: Option) -> list[click.Option]:
    flag, default = "--" + declared.alias.replace("_", "-"), declared.default
    # A switch that is on by default is named only to be turned off.
    _FLAGS[declared.quoted] = f"--no-{flag[2:]}" if default is True else flag
    typed = ",".join(f"{number:g}" for number in default) if isinstance(default, tuple) else default
    help = declared.help if default in (None, "", False) else f"{declared.help} [default: {typed}]"
    if declared.kind == "switch":
        flags = flag if default is False else f"{flag}/--no-{flag[2:]}"
        return [click.Option([declared.name, flags], is_flag=True, default=None, help=help)]
    metavar = _METAVARS.get(declared.kind) or "|".join(declared.choices)
    return [
        click.Option([declared.name, flag], multiple=True, metavar=metavar, help=f"{declared.title}. {help}"),
        *(click.Option([f"--{each}"], is_flag=True, help=f"{flag} {each}.") for each in declared.shortcuts),
    ]
