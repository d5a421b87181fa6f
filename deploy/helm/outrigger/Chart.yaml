apiVersion: v2
name: outrigger
description: Circuit breaking, recording and retries for the API calls of your pods, with no change to their code
type: application
# `make dist` stamps both versions.
version: 0.1.0
appVersion: dev
# Native sidecars are on by default from 1.29.
kubeVersion: ">=1.29.0-0"
