apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: mcpedge
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: mcpedge}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 75}
  behavior:
    # A pod that goes takes its sessions with stateful nodes along, so shrink slowly.
    scaleDown:
      stabilizationWindowSeconds: 600
      policies:
        - {type: Pods, value: 1, periodSeconds: 120}
