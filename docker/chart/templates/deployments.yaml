{{- $variables := merge (dict
  "FORESEAL_STORAGE_URL" .Values.storageUrl
  "FORESEAL_KEYS_DIR" "/keys"
  "FORESEAL_ROOT_PATH" .Values.rootPath
  "FORESEAL_WEBHOOK_HOSTS" (join "," .Values.webhookHosts)
  "FORESEAL_SHUTDOWN_SECONDS" (toString .Values.shutdownSeconds)
) .Values.env }}
{{- range $component, $own := pick .Values "api" "worker" }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "foreseal.name" $ }}-{{ $component }}
  labels:
    {{- include "foreseal.labels" $ | nindent 4 }}
spec:
  replicas: {{ $own.replicas }}
  selector:
    matchLabels:
      {{- include "foreseal.labels" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $component }}
  template:
    metadata:
      labels:
        {{- include "foreseal.labels" $ | nindent 8 }}
        app.kubernetes.io/component: {{ $component }}
      annotations: {{ toJson $.Values.podAnnotations }}
    spec:
      {{- include "foreseal.pod" $ | nindent 6 }}
      serviceAccountName: {{ include "foreseal.name" $ }}
      terminationGracePeriodSeconds: {{ add (mul 2 $.Values.shutdownSeconds) 10 }}
      containers:
        - name: {{ $component }}
          {{- include "foreseal.container" $ | nindent 10 }}
          {{- if eq $component "api" }}
          args: [serve, --no-worker, --host, 0.0.0.0]
          ports:
            - { name: http, containerPort: 8000 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 10
          {{- else }}
          args: [worker]
          {{- end }}
          envFrom:
            - secretRef: { name: {{ $.Values.secrets.environment | quote }} }
          env:
            {{- range $name, $value := $variables }}
            {{- if $value }}
            - { name: {{ $name | quote }}, value: {{ $value | quote }} }
            {{- end }}
            {{- end }}
          resources: {{ toJson $own.resources }}
          volumeMounts:
            - { name: keys, mountPath: /keys, readOnly: true }
            - { name: scratch, mountPath: /tmp }
            {{- range $.Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: keys
          secret: { secretName: {{ $.Values.secrets.keys | quote }}, defaultMode: 288 }  # 0440
        - { name: scratch, emptyDir: {} }
        {{- range $.Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
