apiVersion: apps/v1
kind: Deployment
metadata: {name: workers}
spec:
  replicas: 107
  selector:
    matchLabels: {app: workers}
  template:
    metadata:
      labels: {app: workers}
    spec:
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference:
                matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-1]}]
      containers:
        - name: app
          image: example.com/shop/worker:1.0
          resources:
            requests: {cpu: 10m, memory: 64Mi}
