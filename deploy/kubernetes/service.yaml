apiVersion: v1
kind: Service
metadata:
  name: mcpedge
spec:
  selector: {app.kubernetes.io/name: mcpedge}
  ports:
    - {name: http, port: 8787, targetPort: http, appProtocol: http}
