"""What a warehouse can refuse."""

import re

from ursid.errors import UrsidError


class QueryError(UrsidError):
    """The warehouse refused a statement."""

    # Whether it was for want of a right, of space or the like, so that other rows would have fared no better.
    is_obstacle = False

    def __init__(self, message: str, sql: str) -> None:
        marked = re.search(r"(?:^LINE | at \[)(\d+):", message, re.MULTILINE)
        self.offending_line = "".join(sql.split("\n")[int(marked[1]) - 1 : int(marked[1])]) if marked else ""
        # That number counts lines of the generated statement, not of the user's file.
        super().__init__(
            re.sub(r"(?m)\n*^LINE \d+:", lambda found: "\n" + " " * len(found[0].strip()), message.strip())
        )


class NoRowWrites(QueryError):
    """The account can make and replace tables, and never change a row."""

    is_obstacle = True


class NotReadOnly(UrsidError):
    def __init__(self) -> None:
        super().__init__("Only one SELECT that writes nothing is allowed here.")
