"""Sets the process up before the command loads, so that no way of stopping it gives a traceback."""

import io
import os
import signal
import sys

INTERRUPTED = 128 + signal.SIGINT


def main() -> None:
    was_interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal was_interrupted
        was_interrupted = True
        raise KeyboardInterrupt

    try:
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, interrupt)
        _open_streams()
        from rangeguard import cli

        cli.main()
    except BaseException:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        # A compiled library that is interrupted while it loads raises an error of its own.
        if was_interrupted:
            sys.exit(INTERRUPTED)
        raise
    finally:
        _drop_unwritten_output()


def _open_streams() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: PTH123, SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        # On Windows, redirected output has a code page that may lack a name's letters.
        sys.stdout.reconfigure(errors="backslashreplace")


def _drop_unwritten_output() -> None:
    """Python would try a full disk or a closed pipe again as it exits, and complain."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


if __name__ == "__main__":
    main()
