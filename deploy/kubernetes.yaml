# A leader and a standby. They settle which is which through MySQL, so they need
# no volume and no access to the Kubernetes API. Set the image, then:
#
#   kubectl create configmap invalidator-rules --from-file=rules.yaml
#   kubectl create secret generic invalidator --from-env-file=invalidator.env
#   kubectl apply -f deploy/kubernetes.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: invalidator
  labels:
    app.kubernetes.io/name: invalidator
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: invalidator
  template:
    metadata:
      labels:
        app.kubernetes.io/name: invalidator
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would add INVALIDATOR_* variables
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: invalidator
      containers:
        - name: invalidator
          image: invalidator:dev # built from deploy/Dockerfile
          envFrom:
            - secretRef:
                name: invalidator
          env:
            - name: INVALIDATOR_LOG_FORMAT
              value: json
          ports:
            - name: metrics
              containerPort: 9464
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 5
            timeoutSeconds: 5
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
            - name: rules
              mountPath: /etc/invalidator # the whole folder: a subPath would never see an edit
              readOnly: true
      volumes:
        - name: rules
          configMap:
            name: invalidator-rules
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: invalidator
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: invalidator
---
# For Prometheus to find both pods, above all while they are not ready.
apiVersion: v1
kind: Service
metadata:
  name: invalidator
  labels:
    app.kubernetes.io/name: invalidator
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: invalidator
  ports:
    - name: metrics
      port: 9464
      targetPort: metrics
