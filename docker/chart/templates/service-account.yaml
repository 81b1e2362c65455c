apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "foreseal.name" . }}
  labels:
    {{- include "foreseal.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.serviceAccountAnnotations }}
