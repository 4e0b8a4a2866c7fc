apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  {{- if not .Values.autoscaling.prometheus }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  selector:
    matchLabels: {cuspid: {{ quote .Release.Name }}}
  template:
    metadata:
      labels: {cuspid: {{ quote .Release.Name }}}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8002"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: {{ required "Set image to Cuspid's, in your registry." .Values.image | quote }}
          args:
            - serve
            - --host=0.0.0.0
            - --tls=/tls
            - --metrics-port=8002
            - --target={{ .Values.target }}
            {{- if .Values.modelsClaim }}
            - --models=/models
            {{- end }}
          ports:
            - {name: grpc, containerPort: 8001}
            - {name: metrics, containerPort: 8002}
          # Triton is restarted inside the pod, so liveness asks only for its supervisor.
          readinessProbe:
            httpGet: {path: /ready, port: metrics}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /metrics, port: metrics}
            initialDelaySeconds: 30
            timeoutSeconds: 5
          {{- $resources := deepCopy .Values.resources }}
          {{- if eq .Values.target "tensorrt" }}
          {{- $resources = merge $resources (dict "limits" (dict "nvidia.com/gpu" 1)) }}
          {{- end }}
          resources: {{ toJson $resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
            - {name: shm, mountPath: /dev/shm}
            - {name: tmp, mountPath: /tmp}
            - {name: cache, mountPath: /cache}
            {{- if .Values.modelsClaim }}
            - {name: models, mountPath: /models, readOnly: true}
            {{- end }}
      volumes:
        - {name: tls, secret: {secretName: {{ quote .Values.tlsSecret }}, defaultMode: 288}} # 0440
        - {name: shm, emptyDir: {medium: Memory, sizeLimit: 2Gi}}
        - {name: tmp, emptyDir: {}}
        {{- with .Values.cacheClaim }}
        - {name: cache, persistentVolumeClaim: {claimName: {{ quote . }}}}
        {{- else }}
        - {name: cache, emptyDir: {}}
        {{- end }}
        {{- with .Values.modelsClaim }}
        - {name: models, persistentVolumeClaim: {claimName: {{ quote . }}, readOnly: true}}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  type: {{ .Values.serviceType }}
  selector: {cuspid: {{ quote .Release.Name }}}
  ports:
    - {name: grpc, port: 8001, targetPort: grpc}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Release.Name }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {cuspid: {{ quote .Release.Name }}}
