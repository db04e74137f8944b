"""Users' own costs and decoders, by import path."""

import hashlib
import importlib.util
import pkgutil
import sys
from operator import attrgetter
from pathlib import Path
from typing import Any

from lexsteer.core.errors import InputError


def import_beside(path: str, folder: Path) -> Any:
    """The object at `module:name`. A module in `folder` comes before an installed one."""
    module_name, _, name = path.partition(":")
    file = (folder / f"{module_name.removesuffix('.py')}.py").resolve()
    sys.path.insert(0, str(folder.resolve()))
    try:
        found = attrgetter(name)(_run(file)) if file.is_file() else pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"cannot import {path!r}: {error}. Write module:name, for a module that is installed "
            "or lies beside this file."
        ) from error
    finally:
        sys.path.remove(str(folder.resolve()))
    if not callable(found):
        raise InputError(f"{path} is a {type(found).__name__}. Name a function or a class.")
    return found


def _run(file: Path) -> Any:
    """Load a file under a name of its own: two folders may each hold a different costs.py."""
    name = f"{file.stem}_{hashlib.sha256(bytes(file) + file.read_bytes()).hexdigest()[:12]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec is not None
        assert spec.loader is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
