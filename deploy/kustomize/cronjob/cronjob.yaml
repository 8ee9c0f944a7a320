apiVersion: batch/v1
kind: CronJob
metadata:
  name: podwright-descheduler
spec:
  schedule: "*/10 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        metadata:
          labels:
            app.kubernetes.io/name: podwright-descheduler
        spec:
          restartPolicy: Never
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
