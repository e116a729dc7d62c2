apiVersion: v2
name: provreq
description: Books room for whole jobs, for Kueue and other clients of ProvisioningRequests
type: application
version: 1.1.0
appVersion: 1.1.0
# The suffix lets in the versions of managed clusters, such as 1.33.5-gke.100.
kubeVersion: ">=1.30.0-0"
keywords: [kueue, provisioningrequest, capacity, autoscaling]
