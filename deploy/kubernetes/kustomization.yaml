# kubectl apply -k deploy/kubernetes, after making the Secret that docs/deployment.md describes.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - service.yaml
  - autoscaler.yaml
  - disruption-budget.yaml
labels:
  - pairs: {app.kubernetes.io/name: mcpedge}
images:
  # Where you have pushed the image of deploy/Containerfile.
  - {name: mcpedge, newName: registry.example.com/mcpedge, newTag: "1"}
configMapGenerator:
  - name: mcpedge
    files: [config.yaml]
    # The name stays, so that a change is reloaded in place instead of rolling the pods.
    options: {disableNameSuffixHash: true}
