"""Turn an exception from NumPy, pandas, scikit-learn or DuckDB into a `GateError`."""

import functools
from collections.abc import Callable

from gate.errors import GateError, as_gate_error
from gate.storage.stores.session import use_stores


def translate_errors[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Make a public function raise only `GateError`. The original exception becomes its `__cause__`."""
    name = f"gate.{function.__name__}"

    @functools.wraps(function)
    def call_function(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            with use_stores():
                return function(*args, **kwargs)
        except GateError:
            raise
        except (TypeError, ValueError, LookupError, AttributeError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise GateError(f"{name} cannot use these arguments: {cause}") from error
        except Exception as error:
            raise as_gate_error(error, name) from error

    return call_function
