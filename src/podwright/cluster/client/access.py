"""Which cluster to read, as whom, and how much of it. Cheap to import: every command's flags end up here."""

from msgspec import Struct

from podwright.model.errors import PodwrightError
from podwright.model.objects.meta import Version

DEFAULT_REQUEST_TIMEOUT = 30


class Target(Struct, frozen=True):
    """The fields are kubectl's flags, and None leaves the choice to the kubeconfig."""

    kubeconfig: str | None = None
    context: str | None = None
    namespace: str | None = None
    """None means the context's, or the in-cluster account's."""
    all_namespaces: bool = False
    request_timeout: float = DEFAULT_REQUEST_TIMEOUT
    """Seconds for which the API server may stay silent."""
    cluster: str | None = None
    user: str | None = None
    server: str | None = None
    token: str | None = None
    as_user: str | None = None
    as_uid: str | None = None
    as_groups: tuple[str, ...] = ()
    certificate_authority: str | None = None
    client_certificate: str | None = None
    client_key: str | None = None
    insecure_skip_tls_verify: bool = False
    tls_server_name: str | None = None
    kuberc: str | None = None
    kubernetes_version: Version | None = None
    """The release to judge by, in place of the cluster's own."""

    def __repr__(self) -> str:
        """Without the token, or the server's address, which may hold a password."""
        shown = (name for name in self.__struct_fields__ if name not in ("server", "token"))
        return f"Target({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"

    def require_own_release(self, action: str) -> None:
        """What stops pods must be judged by what the cluster will really do."""
        if self.kubernetes_version:
            raise PodwrightError(f"{action} goes by the cluster's own release, not by --kubernetes-version")
