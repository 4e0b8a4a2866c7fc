{{- if .Values.autoscaling.prometheus }}
{{- $pods := printf "namespace=%q, cuspid=%q" .Release.Namespace .Release.Name }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ .Release.Name }}
spec:
  scaleTargetRef: {name: {{ quote .Release.Name }}}
  minReplicaCount: {{ .Values.replicas }}
  maxReplicaCount: {{ .Values.autoscaling.maxReplicas }}
  triggers:
    - type: prometheus
      metricType: Value
      metadata:
        serverAddress: {{ quote .Values.autoscaling.prometheus }}
        threshold: {{ quote .Values.autoscaling.queueMilliseconds }}
        # Milliseconds that a request waits, at the step where it waits longest.
        query: >-
          max(sum by (model) (rate(nv_inference_queue_duration_us{ {{- $pods -}} }[1m]))
          / (sum by (model) (rate(nv_inference_request_success{ {{- $pods -}} }[1m])) > 0)) / 1000
{{- end }}
