"""Autoscalers that can't do their job."""

from podwright.model.objects.add_ons.keda import ScaledObject
from podwright.model.objects.autoscaling import HorizontalPodAutoscaler

QUIET_ON_MANIFESTS = ("hpa_pinned_at_max",)


MANIFESTS_NEED_ONE_OF = {
    "annotation_blocks_drain": ("annotations",),
    "autoscaler_metric_fails": (HorizontalPodAutoscaler, ScaledObject),
    "autoscaler_target_missing": (HorizontalPodAutoscaler, ScaledObject),
    "hpa_missing_requests": (HorizontalPodAutoscaler, ScaledObject),
    "hpa_replicas_conflict": (HorizontalPodAutoscaler, ScaledObject),
}
