"""Run cleanup code before SIGINT, SIGTERM or SIGHUP ends the process."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

TERMINATION_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


@dataclass
class SignalState:
    received: signal.Signals | None = None
    is_interruptible: bool = True

    def handle_signal(self, number: int, _frame: object) -> None:
        """Only the first signal interrupts, so that a second cannot stop the cleanup."""
        if self.received is None:
            self.received = signal.Signals(number)
            if self.is_interruptible:
                raise KeyboardInterrupt


@contextmanager
def intercept_signals() -> Iterator[SignalState]:
    """Raise `KeyboardInterrupt` in the block on a termination signal, then deliver the signal to its usual handler.

    Python runs signal handlers in the main thread only, so this has no effect in another thread.
    """
    state = SignalState()
    previous_handlers = {}
    try:
        if threading.current_thread() is threading.main_thread():
            for number in TERMINATION_SIGNALS:
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    previous_handlers[number] = signal.signal(number, state.handle_signal)
        yield state
    finally:
        state.is_interruptible = False
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)
        if state.received:
            signal.raise_signal(state.received)
