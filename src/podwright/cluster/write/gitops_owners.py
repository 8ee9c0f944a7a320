"""Who would take back a change that is made straight in the cluster."""

from collections.abc import Iterator
from typing import Any

_FLUX = {"kustomize.toolkit.fluxcd.io": "Kustomization", "helm.toolkit.fluxcd.io": "HelmRelease"}


def revert_warnings(metadata: dict[str, Any]) -> list[str]:
    """One for each owner. `metadata` is as the server has it, with all of its managedFields."""
    found = list(_deployers(metadata))
    managers = {entry.get("manager") for entry in metadata.get("managedFields") or ()}
    if not found and managers & {"kubectl-client-side-apply", "kubectl"}:
        return ["It was made with kubectl apply. Fix its manifest too, or a later apply may undo this."]
    return found


def _deployers(metadata: dict[str, Any]) -> Iterator[str]:
    labels, annotations = metadata.get("labels") or {}, metadata.get("annotations") or {}
    managers = {entry.get("manager") for entry in metadata.get("managedFields") or ()}
    # Argo CD's oldest way of tracking, the label app.kubernetes.io/instance, is on nearly every chart's objects.
    application = annotations.get("argocd.argoproj.io/tracking-id", "").partition(":")[0]
    application = application or labels.get("argocd.argoproj.io/instance")
    by_argo = bool(application or managers & {"argocd-controller", "argocd-application-controller"})
    if by_argo:
        whose = f" (application {application})" if application else ""
        yield f"Argo CD manages it{whose}, and may revert this at its next sync. Make the change in Git."
    by_flux = [f"{kind} {labels[f'{group}/name']}" for group, kind in _FLUX.items() if f"{group}/name" in labels]
    if by_flux and annotations.get("kustomize.toolkit.fluxcd.io/reconcile") != "disabled":
        yield f"Flux manages it ({by_flux[0]}), and may revert this when it next reconciles. Make the change in Git."
    release = annotations.get("meta.helm.sh/release-name")
    labelled = labels.get("app.kubernetes.io/managed-by") == "Helm" and not by_argo and not by_flux
    if (release and not by_flux) or labelled:
        whose = f" (release {release})" if release else ""
        yield f"Helm manages it{whose}, so an upgrade or a rollback may revert this. Make the change in the chart."
    if labels.get("addonmanager.kubernetes.io/mode") == "Reconcile":
        yield "The cluster's add-on manager keeps it as it was, and may revert this within minutes."
    for owner in metadata.get("ownerReferences") or ():
        yield f"{owner['kind']} {owner['name']} owns it, and its operator may revert this. Make the change there."
