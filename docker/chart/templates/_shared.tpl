{{/* Short enough to take a suffix. */}}
{{- define "foreseal.name" -}}
{{- ternary .Release.Name (printf "%s-foreseal" .Release.Name) (contains "foreseal" .Release.Name) | trunc 54 | trimSuffix "-" -}}
{{- end }}

{{- define "foreseal.labels" -}}
app.kubernetes.io/name: foreseal
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* What every pod has. It meets the restricted Pod Security Standard. */}}
{{- define "foreseal.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
shareProcessNamespace: true  # the pause container then reaps orphaned child processes
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  fsGroup: 10001
  seccompProfile: { type: RuntimeDefault }
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
{{- end }}

{{- define "foreseal.container" -}}
image: {{ .Values.image | quote }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- end }}
