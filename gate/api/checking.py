"""`gate.check`."""

import os
from pathlib import Path

from gate.api.errors import translate_errors
from gate.api.report import Report
from gate.pipeline.contracts import check_paths
from gate.storage.stores.session import use_stores
lazy from gate.history import check_against

AnyPath = str | os.PathLike[str]


@translate_errors
def check(path: AnyPath = ".", *more: AnyPath, base: str | None = None, stores: AnyPath | None = None) -> Report:
    """Audit the contracts named, or all under the directories named, as `split-gate check` does.

    The default is the working directory. With `base`, a git commit or branch, the history rules run too. A split that
    cannot be audited gives the verdict ERROR, not an exception. `stores` is the file of `--stores`.
    """
    paths = [Path(each) for each in (path, *more)]
    with use_stores(stores):
        if base is None:
            return Report(check_paths(paths))
        return Report(check_against(paths, base))
