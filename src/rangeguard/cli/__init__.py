"""The `rangeguard` command. Each command imports what it needs when it runs."""

import sys
import warnings
from typing import NoReturn

import typer

from rangeguard.cli import (
    adapting,
    audit,
    benchmark,
    compare,
    data,
    demo,
    evaluation,
    export,
    inspection,
    models,
    report,
    scoring,
    serving,
    simulate,
)
from rangeguard.cli.paths import with_expanded_paths
from rangeguard.cli.printing import note
from rangeguard.cli.synthetic import NotingOrder
from rangeguard.core.errors import RangeguardError

app = typer.Typer(
    help="Tell whether a radar range profile comes from a known target type or an unknown one.",
    add_completion=False,
    pretty_exceptions_enable=False,
    # Plain help text, since loading Rich would double the time to answer.
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    demo.demo,
    inspection.inspect,
    data.convert,
    simulate.simulate,
    audit.audit,
    models.fit,
    scoring.score,
    evaluation.evaluate,
    models.calibrate,
    adapting.adapt,
    models.enroll,
    models.remove,
    compare.compare,
    serving.watch,
    serving.serve,
    report.report,
    export.export,
    benchmark.benchmark,
):
    app.command(cls=NotingOrder)(with_expanded_paths(command))


def main() -> None:
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: note(str(message))
        try:
            # Left to find the arguments, Typer would expand `--variable '*'` on Windows.
            status = app(sys.argv[1:] or ["--help"], "rangeguard", standalone_mode=False)
            sys.stdout.flush()
            sys.exit(status)
        except BrokenPipeError:
            sys.exit(1)
        except RangeguardError as error:
            _fail(str(error))
        except typer.TyperException as error:
            _fail(f"{error.format_message()} See `rangeguard COMMAND --help`.")
        except MemoryError:
            _fail("out of memory; use fewer profiles, or a machine with more")
        except OSError as error:
            _fail(f"{error.filename or 'input or output'}: {error.strerror or error}")


def _fail(message: str) -> NoReturn:
    note(message, "error")
    sys.exit(2)
