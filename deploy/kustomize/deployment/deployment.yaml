apiVersion: apps/v1
kind: Deployment
metadata:
  name: podwright-descheduler
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: podwright-descheduler
  template:
    metadata:
      labels:
        app.kubernetes.io/name: podwright-descheduler
    spec:
      serviceAccountName: podwright-descheduler
      priorityClassName: system-cluster-critical
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: descheduler
          image: podwright:0.1.0
          command: [/bin/descheduler]
          args:
            - --policy-config-file=/policy-dir/policy.yaml
            - --descheduling-interval=5m
            # Even one replica overlaps with the next during a rollout.
            - --leader-elect
            - --leader-elect-resource-namespace=$(POD_NAMESPACE)
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
          ports:
            - name: https
              containerPort: 10258
          livenessProbe:
            httpGet:
              scheme: HTTPS
              port: https
              path: /healthz
            periodSeconds: 20
            timeoutSeconds: 10
          resources:
            requests:
              cpu: 250m
              memory: 256Mi
            limits:
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: policy
              mountPath: /policy-dir
              readOnly: true
      volumes:
        - name: policy
          configMap:
            name: podwright-descheduler
