"""Rollouts and evictions that hang, or cost service."""

from podwright.model.objects.add_ons.argo_rollouts import Rollout
from podwright.model.objects.policies import PodDisruptionBudget
from podwright.model.objects.volumes import PersistentVolumeClaim

QUIET_ON_MANIFESTS = ("rollout_stalled",)


MANIFESTS_NEED_ONE_OF = {
    "canary_rollout_blocked": (Rollout,),
    "pdb_blocks_eviction": (PodDisruptionBudget,),
    "rollout_deadlock": ("hostPort", "hostNetwork", PersistentVolumeClaim),
}
