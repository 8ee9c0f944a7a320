"""Where the stop signal ends up."""

from typing import TYPE_CHECKING, Literal

from msgspec import Struct
from msgspec.structs import replace

from podwright.entrypoint.shell import program_name
from podwright.entrypoint.wrappers import LAUNCHERS
from podwright.model.image.images import Place
from podwright.results.chains import Hop

if TYPE_CHECKING:
    from podwright.entrypoint.supervisord import SupervisedProgram

Certainty = Literal["certain", "most shells", "some shells", "some ways"]
Fate = Literal["ignores", "dies", "leaves", "forgets"]
"""What the parent does: it lives on; it dies of the signal; it passes it on, but exits at once; or it has replaced
itself with a program that knows nothing of the server."""


class Swallowed(Struct, frozen=True):
    """A process between the runtime and the server that keeps the server from stopping in good order."""

    shell: str
    child: str
    why: str
    fate: Fate
    is_pid1: bool
    certainty: Certainty = "certain"
    script: str = ""
    place: Place | None = None
    """Of the line that starts the child, unless the script is part of the manifest."""
    line: str = ""
    exec_at: int | None = None
    """Where in the script an `exec` would cure it."""
    looped: bool = False
    cure: str = ""
    """For a script that isn't the user's to change."""


class Delivery(Struct, frozen=True):
    argv: tuple[str, ...]
    """The server's command. Empty when the image's entrypoint or an unseen script decides."""
    signal: str | None
    """None when it is not known. If it is swallowed, the one that the server would get otherwise."""
    chosen_by: str = ""
    chosen_at: Place | None = None
    chooser: Literal["image", "spec", "script", "supervisord"] = "image"
    swallowed: Swallowed | None = None
    below_init: bool = False
    to_group: bool = False
    supervised: "SupervisedProgram | None" = None
    parents: tuple[Hop, ...] = ()
    folder: str = "/"
    scripts: tuple[str, ...] = ()
    """The text of those that lead up to the server, and may have changed its settings."""

    @property
    def ignored(self) -> bool:
        """Whether a parent keeps the signal, so that the server runs on until SIGKILL."""
        lost = self.swallowed
        return lost is not None and lost.fate == "ignores" and lost.certainty not in ("some shells", "some ways")

    @property
    def complete(self) -> bool:
        """Whether the chain ends at the server, as far as can be told."""
        return bool(self.argv) and not LAUNCHERS.fullmatch(program_name(self.argv))

    @property
    def arriving(self) -> str | None:
        return "" if self.swallowed and self.swallowed.fate != "leaves" and not self.to_group else self.signal

    @property
    def chain(self) -> tuple[Hop, ...]:
        return (*self.parents, Hop(program_name(self.argv), self.arriving)) if self.argv else self.parents

    def below(self, parent: str, argv: tuple[str, ...]) -> "Delivery":
        return replace(self, argv=argv, parents=(*self.parents, Hop(parent, self.arriving)), below_init=True)
