# The strategies that the descheduler's Helm chart turns on, with its thresholds, and with nodeFit.
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: bench
    plugins:
      deschedule:
        enabled:
          - RemovePodsHavingTooManyRestarts
          - RemovePodsViolatingNodeTaints
          - RemovePodsViolatingNodeAffinity
          - RemovePodsViolatingInterPodAntiAffinity
      balance:
        enabled: [RemoveDuplicates, RemovePodsViolatingTopologySpreadConstraint, LowNodeUtilization]
    pluginConfig:
      - {name: DefaultEvictor, args: {nodeFit: true}}
      - {name: RemovePodsHavingTooManyRestarts, args: {podRestartThreshold: 100, includingInitContainers: true}}
      - {name: RemovePodsViolatingNodeTaints}
      - {name: RemovePodsViolatingNodeAffinity, args: {nodeAffinityType: [requiredDuringSchedulingIgnoredDuringExecution]}}
      - {name: RemovePodsViolatingInterPodAntiAffinity}
      - {name: RemoveDuplicates}
      - {name: RemovePodsViolatingTopologySpreadConstraint}
      - name: LowNodeUtilization
        args:
          thresholds: {cpu: 20, memory: 20, pods: 20}
          targetThresholds: {cpu: 50, memory: 50, pods: 50}
