"""Ctrl-C that is never lost. Python drops one that lands in a finaliser or in some C code."""

import _thread
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

REPEAT = 0.2  # seconds


@contextmanager
def insistent() -> Iterator[None]:
    """Raises KeyboardInterrupt again and again, until the block ends or sets its own handler."""
    usual = signal.getsignal(signal.SIGINT)
    if usual is not signal.default_int_handler or threading.current_thread().name != "MainThread":
        yield
        return
    pressed = False

    def repeat() -> None:
        while True:
            time.sleep(REPEAT)
            if signal.getsignal(signal.SIGINT) is not interrupt:
                return
            _thread.interrupt_main()

    def interrupt(*_: object) -> None:
        nonlocal pressed
        if not pressed:
            pressed = True
            _thread.start_new_thread(repeat, ())
        if not isinstance(sys.exception(), KeyboardInterrupt | GeneratorExit | SystemExit):
            raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    except SystemExit:  # which is what Lightning makes of it
        if not pressed:
            raise
    finally:
        signal.signal(signal.SIGINT, usual)
    if pressed:
        raise KeyboardInterrupt
