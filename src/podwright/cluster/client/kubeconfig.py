"""Finds the cluster, the user and the namespace as kubectl does."""

import dataclasses
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import field
from msgspec.structs import replace

from podwright.cluster.client.access import Target
from podwright.cluster.client.client_flags import absolute, client_flags
from podwright.cluster.client.config_file import decode_config
from podwright.model.errors import InputError, PodwrightError
from podwright.model.words import some_of

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")

T = TypeVar("T")


class _Section(msgspec.Struct, rename="kebab", frozen=True):
    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"  # The fields hold credentials.


class Extension(_Section, frozen=True):
    name: str = ""
    extension: Any = None


class ClusterEntry(_Section, frozen=True):
    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: tuple[Extension, ...] = ()


class Variable(_Section, frozen=True):
    name: str
    value: str = ""


class ExecPlugin(_Section, rename="camel", frozen=True):
    command: str
    api_version: str
    args: tuple[str, ...] = ()
    env: tuple[Variable, ...] = ()
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: str = "IfAvailable"


class AuthProvider(_Section, frozen=True):
    name: str = ""
    config: dict[str, str] = {}
    file: str = ""
    """With `user`, where it was read."""
    user: str = ""


class User(_Section, frozen=True):
    token: str = ""
    token_file: str = field(default="", name="tokenFile")
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    username: str = ""
    password: str = ""
    exec: ExecPlugin | None = None
    auth_provider: AuthProvider | None = None
    as_user: str = field(default="", name="as")
    as_uid: str = ""
    as_groups: tuple[str, ...] = ()
    as_user_extra: dict[str, tuple[str, ...]] = {}


class _Context(_Section, frozen=True):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _NamedEntry(_Section, frozen=True):
    name: str = ""
    cluster: ClusterEntry = ClusterEntry()
    user: User = User()
    context: _Context = _Context()


class _Kubeconfig(_Section, frozen=True):
    current_context: str = ""
    clusters: tuple[_NamedEntry, ...] = ()
    users: tuple[_NamedEntry, ...] = ()
    contexts: tuple[_NamedEntry, ...] = ()


@dataclass(frozen=True)
class Connection:
    """Every path in it is absolute."""

    cluster: ClusterEntry
    user: User
    namespace: str
    origin: str
    """For messages: `context "prod"`, or the in-cluster account."""
    flags: tuple[str, ...] = ()
    """What a printed command needs to make the same connection."""
    context: str = ""
    """Empty if there is none, or if a flag has put another cluster in its place."""
    kuberc: str = ""


def find_connection(target: Target) -> Connection:
    paths, files = _find_files(target.kubeconfig)
    name = target.context or next((file.current_context for file in files.values() if file.current_context), "")
    # The pod's own token is never sent to a server that a flag names.
    by_flags = bool(target.server or target.cluster)
    if not name and not by_flags and not target.user and (account := _in_cluster()):
        return _overridden(account, target)
    if not files and (name or not target.server):
        raise PodwrightError(
            f"no kubeconfig at {some_of(paths)}; name one with --kubeconfig or KUBECONFIG, or read files with -f"
        )
    where = some_of(files or paths)
    contexts = _first_wins((e.name, e.context) for file in files.values() for e in file.contexts)
    if name not in contexts and (name or not by_flags):
        cause = f'no context "{name}"' if name else "no current-context is set"
        choice = f"choose one with --context: {some_of(contexts, 8)}" if contexts else "it has no contexts"
        raise PodwrightError(f"{where}: {cause}; {choice}")
    context, origin = contexts.get(name, _Context()), f'context "{name}"' if name else "the command line"
    context = replace(context, cluster=target.cluster or context.cluster, user=target.user or context.user)
    clusters = _first_wins((e.name, _cluster_at(path, e.cluster)) for path, f in files.items() for e in f.clusters)
    users = _first_wins((e.name, _user_at(path, e.name, e.user)) for path, f in files.items() for e in f.users)
    cluster = clusters.get(context.cluster, ClusterEntry())
    if not cluster.server and (target.cluster or not target.server):
        chooser = "--cluster" if target.cluster else origin
        raise PodwrightError(f'{where}: {chooser} names cluster "{context.cluster}", which has no server')
    if context.user and context.user not in users:
        chooser = "--user" if target.user else origin
        raise PodwrightError(f'{where}: {chooser} names user "{context.user}", which is not defined')
    connection = Connection(cluster, users.get(context.user, User()), context.namespace or "default", origin)
    # By the time that a printed command is pasted, the current context and KUBECONFIG may be others.
    kubeconfig = target.kubeconfig or _sole_source(files, name, context)
    return _overridden(connection, replace(target, kubeconfig=kubeconfig, context=name))


def _overridden(connection: Connection, target: Target) -> Connection:
    """Lays the flags over the kubeconfig, by client-go's rules."""
    cluster, user = connection.cluster, connection.user
    if target.insecure_skip_tls_verify and target.certificate_authority:
        raise PodwrightError("--insecure-skip-tls-verify does not go with --certificate-authority")
    if target.insecure_skip_tls_verify or target.certificate_authority:
        cluster = replace(
            cluster,
            insecure_skip_tls_verify=target.insecure_skip_tls_verify,
            certificate_authority=absolute(target.certificate_authority),
            certificate_authority_data="",
        )
    if target.server or target.tls_server_name:
        cluster = replace(cluster, server=target.server or cluster.server, tls_server_name=target.tls_server_name or "")
    if target.token:
        user = replace(user, token=target.token, token_file="")
    if target.client_certificate:
        user = replace(user, client_certificate=absolute(target.client_certificate), client_certificate_data="")
    if target.client_key:
        user = replace(user, client_key=absolute(target.client_key), client_key_data="")
    user = replace(
        user,
        as_user=target.as_user or user.as_user,
        as_uid=target.as_uid or user.as_uid,
        as_groups=target.as_groups or user.as_groups,
    )
    if (user.as_groups or user.as_uid) and not user.as_user:
        raise PodwrightError("to impersonate a group or a uid, also name a user with --as")
    if not "".join((user.as_user, user.as_uid, *user.as_groups)).isprintable():
        raise PodwrightError("a name to impersonate holds a line break or another control character")
    context = "" if target.server or target.cluster else target.context or ""
    return dataclasses.replace(
        connection, cluster=cluster, user=user, flags=client_flags(target), context=context, kuberc=target.kuberc or ""
    )


def _sole_source(files: dict[Path, _Kubeconfig], name: str, context: _Context) -> str | None:
    """The file of KUBECONFIG that gave the context, its cluster and its user. --kubeconfig can name only one."""
    wanted = {"contexts": name, "clusters": context.cluster, "users": context.user}
    sources = {
        next((path for path, file in files.items() if any(e.name == entry for e in getattr(file, section))), None)
        for section, entry in wanted.items()
    } - {None}
    return str(sources.pop()) if os.environ.get("KUBECONFIG") and len(sources) == 1 else None


def namespaces_by_context(kubeconfig: str | None) -> dict[str, str]:
    _, files = _find_files(kubeconfig)
    return _first_wins((e.name, e.context.namespace or "default") for file in files.values() for e in file.contexts)


def reread(provider: AuthProvider) -> AuthProvider:
    """As its file has it now. One that came through a pipe, or is gone, stays as it was."""
    path = Path(provider.file)
    file = _read(path, required=False) if path.is_file() else None
    users = _first_wins((each.name, each.user.auth_provider) for each in (file.users if file else ()))
    return replace(provider, config=(users.get(provider.user) or provider).config)


def read_named_file(path: str, what: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(path, None, f"can't read the {what}: {error.strerror}") from None


def _find_files(kubeconfig: str | None) -> tuple[list[Path], dict[Path, _Kubeconfig]]:
    """Where kubectl would look, and what is there."""
    listed = [kubeconfig] if kubeconfig else os.environ.get("KUBECONFIG", "").split(os.pathsep)
    paths = [Path(os.path.expanduser(name)) for name in list(filter(None, listed)) or ["~/.kube/config"]]  # noqa: PTH111
    return paths, {path: file for path in paths if (file := _read(path, required=bool(kubeconfig))) is not None}


def _read(path: Path, *, required: bool) -> _Kubeconfig | None:
    try:
        text = path.read_bytes()
    except OSError as error:
        if isinstance(error, FileNotFoundError | NotADirectoryError) and not required:
            return None
        raise InputError(str(path), None, f"can't read the kubeconfig: {error.strerror}") from None
    return decode_config(str(path), text, _Kubeconfig, "kubeconfig")


def _first_wins(entries: Iterable[tuple[str, T]]) -> dict[str, T]:
    merged: dict[str, T] = {}
    for name, entry in entries:
        merged.setdefault(name, entry)
    return merged


def _beside(file: Path, name: str) -> str:
    return name and str(file.absolute().parent / name)


def _cluster_at(file: Path, cluster: ClusterEntry) -> ClusterEntry:
    return replace(cluster, certificate_authority=_beside(file, cluster.certificate_authority))


def _user_at(file: Path, name: str, user: User) -> User:
    paths = {key: _beside(file, getattr(user, key)) for key in ("token_file", "client_certificate", "client_key")}
    plugin = user.exec
    if plugin and os.sep in plugin.command:  # A bare name is looked up on PATH.
        plugin = replace(plugin, command=_beside(file, plugin.command))
    provider = user.auth_provider and replace(user.auth_provider, file=str(file.absolute()), user=name)
    return replace(user, exec=plugin, auth_provider=provider, **paths)


def _in_cluster() -> Connection | None:
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT")
    if not host or not port or not os.path.exists(SERVICE_ACCOUNT / "token"):  # noqa: PTH110 - never raises
        return None
    namespace = os.environ.get("POD_NAMESPACE", "")
    if not namespace and (SERVICE_ACCOUNT / "namespace").exists():
        namespace = read_named_file(str(SERVICE_ACCOUNT / "namespace"), "account's namespace").decode().strip()
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    return Connection(
        ClusterEntry(server=server, certificate_authority=str(SERVICE_ACCOUNT / "ca.crt")),
        User(token_file=str(SERVICE_ACCOUNT / "token")),
        namespace or "default",
        "the in-cluster service account",
    )
