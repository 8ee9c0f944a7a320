"""The policy of `rebalance` when none is given."""

from podwright.model.descheduling import arguments
from podwright.model.descheduling.evictor import DefaultEvictor
from podwright.model.descheduling.policy import Policy, PolicyProfile

_SYSTEM = arguments.Choice(exclude=("kube-system",))
_BAND = {"cpu": 10.0, "memory": 10.0}

DEFAULT_POLICY = Policy(
    profiles=(
        PolicyProfile(
            "default",
            (
                arguments.RemovePodsViolatingNodeTaints(_SYSTEM),
                arguments.RemovePodsViolatingNodeAffinity(_SYSTEM, node_affinity_type=(arguments.REQUIRED,)),
                arguments.RemovePodsViolatingInterPodAntiAffinity(_SYSTEM),
                arguments.RemovePodsViolatingTopologySpreadConstraint(_SYSTEM),
                arguments.RemoveDuplicates(_SYSTEM, exclude_owner_kinds=("Job",)),
                # Measured from the mean, so that it suits a cluster however full it is.
                arguments.LowNodeUtilization(
                    thresholds=_BAND,
                    target_thresholds=_BAND,
                    use_deviation_thresholds=True,
                    evictable_namespaces=_SYSTEM,
                ),
            ),
            DefaultEvictor(no_eviction_policy="Mandatory"),
        ),
    )
)
