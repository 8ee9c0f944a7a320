"""Turns the text of one file, or of one rendering, into objects and remarks."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import chain
from typing import Any

import msgspec

from podwright.manifests.parsing.documents import LARGEST_FLOW_YAML, Document, FileOrigin, LineOrigin, split
from podwright.manifests.parsing.files import gather
from podwright.manifests.parsing.identity import is_named, metadata_of, misspelling, valid_utf8
from podwright.manifests.parsing.limits import MAX_ERRORS_PER_FILE, MAX_ERRORS_SHOWN, LimitError
from podwright.manifests.parsing.manifest_text import manifest_origin, undecoded_ref
from podwright.manifests.parsing.mistakes import TemplateError, is_template
from podwright.manifests.parsing.patch_files import is_listed_as_patch
from podwright.manifests.parsing.tree import Mapping, value_at
from podwright.model.decoding.decode import Decoder, InvalidObjectError, misfit_of
from podwright.model.errors import InputError
from podwright.model.objects.config import ConfigMap, Secret
from podwright.model.objects.controllers import ReplicaSet
from podwright.model.objects.events import Event
from podwright.model.objects.generic import AddOnObject, GenericObject
from podwright.model.objects.kinds import generic_kind, kind_for
from podwright.model.objects.meta import Object, Ref
from podwright.model.objects.network import Endpoints, EndpointSlice
from podwright.model.objects.nodes import Node
from podwright.model.objects.pods import Pod
from podwright.model.patterns import regex
from podwright.model.snapshot import Origin
from podwright.model.words import count_of
from podwright.results.findings import Skipped
from podwright.results.patches import pointer_of

_KIND = regex(r"[A-Za-z][A-Za-z0-9-]{0,62}")


class FileObjects:
    """`add` gets each object, and may refuse it with a ValueError. `trace` gives the origins of rendered text."""

    def __init__(
        self,
        file: str,
        decoder: Decoder,
        add: Callable[[Object, Origin | None], None],
        trace: Callable[[Document], Origin] | None = None,
    ) -> None:
        self.file, self._decoder, self._add, self._trace = file, decoder, add, trace
        self.remarks: list[InputError | Skipped] = []
        self.undecoded: dict[Ref, Origin] = {}
        """The manifests that became no object. They can still be validated."""
        self.has_object = False
        """Whether there was anything of Kubernetes', be it of an unread kind or an empty list."""
        self._documents = self._errors = 0
        self._keeps_text = True
        """Nobody edits a large dump, so there a finding names the line of its object rather than of its field."""

    def stream(self, chunks: Iterator[bytes]) -> bytes:
        """Takes the objects of a large JSON dump, and returns the text that is left to `read`. Raises InputError."""
        head, size = deque[bytes](), 0
        while size < LARGEST_FLOW_YAML and (chunk := next(chunks, None)) is not None:
            head.append(chunk)
            size += len(chunk)
        is_dump = size >= LARGEST_FLOW_YAML and head[0].lstrip().startswith(b"{")
        everything = chain((head.popleft() for _ in range(len(head))), chunks)
        if not is_dump:
            return gather(everything)
        from podwright.manifests.parsing.json_stream import JsonStream

        self._keeps_text = False
        stream = JsonStream(self.file, everything, self.take, self._try_to_take)
        rest = gather(stream.read())
        self._note_list(stream.found_list)
        return rest

    def read(self, data: bytes) -> None:
        """Raises LimitError."""
        self._note_list(split(self.file, data, self.take, self._report))

    def _report(self, remark: InputError | Skipped) -> None:
        self._errors += isinstance(remark, InputError)
        if self._errors > MAX_ERRORS_PER_FILE:
            raise LimitError(
                self.file, None, f"more than {MAX_ERRORS_PER_FILE:,} errors, the limit; the rest is unread"
            )
        self.remarks.append(remark)

    def _note_list(self, found_list: bool) -> None:
        self.has_object = self.has_object or (found_list and not self._documents)

    def take(self, document: Document) -> None:
        self._documents += 1
        traced = self._trace(document) if self._trace else None
        try:
            kind = kind_for(document.api_version, document.kind)
            if kind is None:
                self._take_generic(document, traced)
            # Helm's values often hold `kind: Deployment`.
            elif document.api_version or metadata_of(document) is not None:
                self._take_known(document, kind, traced)
        except (ValueError, RecursionError) as error:
            origin = traced or FileOrigin(self.file, document)
            path = error.path if isinstance(error, InvalidObjectError) else []
            cause = "nested too deeply" if isinstance(error, RecursionError) else str(error)
            subject = f"{document.kind}, as rendered from {self.file}" if traced else document.kind
            line = origin.line(pointer_of(path))
            if not traced and isinstance(document.body, Mapping) and is_template(value_at(document.body, path)):
                self._report(TemplateError(self.file, line))
            else:
                self._report(InputError(origin.file, line, f"{subject}: {cause}" if document.kind else cause))
                if (
                    self._keeps_text
                    and isinstance(error, ValueError)
                    and (ref := undecoded_ref(document, self._decoder.default_namespace))
                ):
                    self.undecoded[ref] = traced or manifest_origin(self.file, document)

    def _try_to_take(self, document: Document) -> bool:
        if (kind := kind_for(document.api_version, document.kind)) is None:
            return False
        try:
            self._take_known(document, kind, None)
        except (ValueError, msgspec.DecodeError, RecursionError):
            return False
        self._documents += 1
        return True

    def digest(self) -> list[InputError | Skipped]:
        """The remarks that are worth reading."""
        errors = [remark for remark in self.remarks if isinstance(remark, InputError)]
        # Whatever else is wrong with a template follows from its being one.
        if template := next((error for error in errors if isinstance(error, TemplateError)), None):
            errors = [template]
        if (more := len(errors) - MAX_ERRORS_SHOWN) > 0:
            rest = InputError(self.file, None, f"and {count_of(more, 'more error')}")
            errors[MAX_ERRORS_SHOWN:] = [errors[-1] if isinstance(errors[-1], LimitError) else rest]
        return [*errors, *[remark for remark in self.remarks if isinstance(remark, Skipped)][:MAX_ERRORS_SHOWN]]

    def _take_generic(self, document: Document, traced: Origin | None) -> None:
        cause = misspelling(document.api_version, document.kind) if document.kind else "this object has no kind"
        if cause and metadata_of(document) is not None:
            raise ValueError(cause)
        if not is_named(document):
            return
        self.has_object = True
        if document.api_version:
            if not _KIND.fullmatch(document.kind):
                raise ValueError("not a possible kind, which has only ASCII letters, digits and -")
            found = self._decoder.from_tree(generic_kind(document.api_version, document.kind), _tree_of(document))
            if found.name:
                self._add(found, traced or self._origin(found, document, keep_body=False))

    def _take_known(self, document: Document, kind: type[Object], traced: Origin | None) -> None:
        if isinstance(document.body, msgspec.Raw):
            try:
                found = self._decoder.from_json(kind, document.body)
            except (UnicodeDecodeError, msgspec.DecodeError):  # msgspec's versions differ in which they raise.
                found = self._decoder.from_json(kind, valid_utf8(document.body))
        else:
            found = self._decoder.from_tree(kind, document.body)
        self.has_object = True
        if isinstance(found, AddOnObject) and (misfit := misfit_of(type(found), _tree_of(document))):
            self._note_misfit(found, misfit, traced or FileOrigin(self.file, document))
        if not (name := found.metadata.name):
            raise ValueError("metadata.name is missing")
        if "{{" in name and not traced:
            self.remarks.append(TemplateError(self.file, FileOrigin(self.file, document).line("/metadata/name")))
        elif isinstance(found, Event):
            self._add(found, None)
        else:
            keep_body = self._keeps_text and _is_pointed_into(found)
            self._add(found, traced or self._origin(found, document, keep_body=keep_body))

    def _note_misfit(self, found: AddOnObject, misfit: InvalidObjectError, origin: Origin) -> None:
        """No error, since another release of the add-on may allow the shape, or a deployer fill in a variable."""
        if not found.name:
            raise misfit
        place = f"{origin.file}:{origin.line(pointer_of(misfit.path))}"
        self.remarks.append(Skipped(f"{place}: {misfit}; it is judged without that field", object=found.ref))

    @cached_property
    def _is_patch_file(self) -> bool:
        return is_listed_as_patch(self.file)

    def _origin(self, found: Object, document: Document, *, keep_body: bool) -> Origin:
        if not self._keeps_text:
            return LineOrigin(self.file, document.line)
        if not found.stored and not self._is_patch_file:
            has_pods = isinstance(found, GenericObject) and bool(found.spec.pod_templates)
            return manifest_origin(self.file, document, has_pods=has_pods)
        return FileOrigin(self.file, document, keep_body=keep_body)


def _tree_of(document: Document) -> dict[str, Any]:
    body = document.body
    tree: dict[str, Any] = msgspec.json.decode(valid_utf8(body)) if isinstance(body, msgspec.Raw) else body
    return tree


def _is_pointed_into(found: Object) -> bool:
    """Whether a finding may name one of its fields. A Secret's text must not be kept in any case."""
    if isinstance(found, Pod | ReplicaSet):
        return found.controller is None
    return not isinstance(found, Secret | ConfigMap | Node | Endpoints | EndpointSlice)
