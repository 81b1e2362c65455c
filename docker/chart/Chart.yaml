apiVersion: v2
name: foreseal
description: Foreseal's servers and workers, over your PostgreSQL and S3. docs/kubernetes.md has the steps.
type: application
version: 0.1.0
kubeVersion: ">=1.27.0-0"
