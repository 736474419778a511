"""The process that runs the `polyopt` command. It takes charge of Ctrl-C before it imports much."""

import signal
import sys


def main() -> int:
    interrupts: list[int] = []

    def interrupt(number: int, _: object) -> None:
        interrupts.append(number)
        sys.excepthook = lambda *_: None
        sys.unraisablehook = _interrupt_again
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # and so is not ignored
        signal.signal(signal.SIGINT, interrupt)
    try:
        from polyopt import cli

        return cli.main()
    finally:
        # It may have become another error: NumPy, for one, reports a broken installation.
        if interrupts:
            raise KeyboardInterrupt


def _interrupt_again(lost: "sys.UnraisableHookArgs") -> None:
    """An exception cannot leave a finaliser or a callback, so the command would run on."""
    if lost.exc_type is KeyboardInterrupt:
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.01)


if __name__ == "__main__":
    raise SystemExit(main())
