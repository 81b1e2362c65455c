apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "foreseal.name" . }}-migrate
  labels:
    {{- include "foreseal.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  template:
    metadata:
      labels:
        {{- include "foreseal.labels" . | nindent 8 }}
        app.kubernetes.io/component: migrate
    spec:
      {{- include "foreseal.pod" . | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: migrate
          {{- include "foreseal.container" . | nindent 10 }}
          args: [migrate, --runtime-role, {{ .Values.runtimeRole | quote }}]
          envFrom:
            - secretRef: { name: {{ .Values.secrets.owner | quote }} }
          resources:
            requests: { cpu: 100m, memory: 512Mi }
            limits: { memory: 1Gi }
          volumeMounts:
            - { name: scratch, mountPath: /tmp }
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - { name: scratch, emptyDir: {} }
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
