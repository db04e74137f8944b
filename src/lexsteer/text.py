"""Users' names, made safe to show."""

import re

# Control codes, line separators, marks that reorder text, and a file name's undecoded bytes.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """`text` on one line, with each character that a terminal would act on as its escape."""
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], str(text))
