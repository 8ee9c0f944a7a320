"""Objects that the API server refuses."""

from podwright.model.objects.policies import LimitRange, ResourceQuota

QUIET_ON_MANIFESTS = ("pod_creation_refused",)

MANIFESTS_NEED_ONE_OF = {
    "quota_exceeded": (LimitRange, ResourceQuota),
}
