{{- /* A running controller would put back what `provreq cleanup` removes. So the Job runs after the
       release is deleted, when the controller has lost its rights, and brings rights of its own. */ -}}
{{- define "provreq.hook" -}}
annotations:
  helm.sh/hook: post-delete
  helm.sh/hook-weight: {{ quote . }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}

{{- if .Values.cleanup.enabled }}
{{- $namespace := quote .Release.Namespace }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: provreq-cleanup
  namespace: {{ $namespace }}
  {{- include "provreq.hook" 0 | nindent 2 }}
    {{- range $key, $value := .Values.serviceAccount.annotations }}
    {{ quote $key }}: {{ quote $value }}
    {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: provreq-cleanup
  {{- include "provreq.hook" 0 | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, patch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machines]
    verbs: [list, watch, patch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters, machinedeployments, machinepools, machinesets]
    verbs: [list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: provreq-cleanup
  namespace: {{ $namespace }}
  {{- include "provreq.hook" 0 | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [provreq-back-off]
    verbs: [delete]
{{- range list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ . }}Binding
metadata:
  name: provreq-cleanup
  {{- if eq . "Role" }}
  namespace: {{ $namespace }}
  {{- end }}
  {{- include "provreq.hook" 1 | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ . }}, name: provreq-cleanup}
subjects:
  - {kind: ServiceAccount, name: provreq-cleanup, namespace: {{ $namespace }}}
{{- end }}
{{- range include "provreq.shards" . | fromJsonArray }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: provreq-cleanup{{ .suffix }}
  namespace: {{ $namespace }}
  {{- include "provreq.hook" 0 | nindent 2 }}
data:
  provreq.conf: {{ toJson .config }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: provreq-cleanup{{ .suffix }}
  namespace: {{ $namespace }}
  {{- include "provreq.hook" 2 | nindent 2 }}
spec:
  backoffLimit: 3
  # Within Helm's own timeout of 5 minutes.
  activeDeadlineSeconds: 240
  template:
    metadata:
      # With a sidecar, the Job would never end.
      labels: {{ merge (dict "app.kubernetes.io/name" "provreq-cleanup" "sidecar.istio.io/inject" "false") $.Values.podLabels | toJson }}
    spec:
      # No priority class: the quota that admits a critical one is gone by now.
      restartPolicy: Never
      serviceAccountName: provreq-cleanup
      {{- include "provreq.pod" $ | trim | nindent 6 }}
      containers:
        - name: cleanup
          {{- include "provreq.container" $ | trim | nindent 10 }}
          args: [cleanup, --config=/etc/provreq/provreq.conf]
          resources: {{ toJson $.Values.resources }}
          volumeMounts:
            - {name: config, mountPath: /etc/provreq, readOnly: true}
            {{- range $.Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: provreq-cleanup{{ .suffix }}}
        {{- range $.Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
{{- end }}
