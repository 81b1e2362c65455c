apiVersion: v1
kind: Service
metadata:
  name: {{ include "foreseal.name" . }}
  labels:
    {{- include "foreseal.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "foreseal.labels" . | nindent 4 }}
    app.kubernetes.io/component: api
  ports:
    - { name: http, port: 8000, targetPort: http }
