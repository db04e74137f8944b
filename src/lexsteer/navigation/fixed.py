"""Objects whose settings cannot change once they are built."""

from typing import ClassVar


class Fixed:
    """Refuses to set a public attribute a second time: what was built from it would not follow."""

    ASSIGNABLE: ClassVar[tuple[str, ...]] = ()
    """The attributes that are read anew at every use."""
    _is_built = False

    def __setattr__(self, name: str, value: object) -> None:
        if self._is_built and not name.startswith("_") and name not in self.ASSIGNABLE:
            kind = type(self).__name__
            raise AttributeError(f"{kind}.{name} cannot be set. Build a new {kind} instead.")
        super().__setattr__(name, value)
