{{/* The objects in a folder of conf/deploy, moved to the release's namespace, as a JSON array.
     Takes (list $ FOLDER). */}}
{{- define "provreq.objects" -}}
{{- $root := first . -}}
{{- $objects := list -}}
{{- range $path, $_ := $root.Files.Glob (printf "deploy/%s/*.yaml" (last .)) -}}
  {{- $text := $root.Files.Get $path | replace "provreq-system" $root.Release.Namespace -}}
  {{- range regexSplit "(?m)^---$" $text -1 -}}
    {{- $object := fromYaml . -}}
    {{- with $object.Error }}{{ fail (printf "%s: %s" $path .) }}{{ end -}}
    {{- if and $object.kind (not (has $object.kind (list "Kustomization" "Component" "Namespace"))) -}}
      {{- $objects = append $objects $object -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- if not $objects -}}
  {{- fail (printf "deploy/%s is missing: copy the chart with `cp -RL`" (last .)) -}}
{{- end -}}
{{- toJson $objects -}}
{{- end -}}

{{/* provreq.conf, for the features that are enabled. */}}
{{- define "provreq.config" -}}
listen = ":8085";
log = { format = "json"; };
classes = (
  { prefix = "check-capacity."; plugin = "check-capacity"; }
{{- if .Values.scaleUp.enabled }},
  { prefix = "atomic-scale-up."; plugin = "atomic-scale-up"; },
  { prefix = "best-effort"; plugin = "best-effort"; }
{{- end }}
);
{{- if .Values.scaleUp.enabled }}
node_groups = { provider = "{{ .Values.scaleUp.provider }}"; };
{{- end }}
{{- if .Values.reservations.enabled }}
reservations = { enabled = true; };
{{- end }}
{{- if .Values.extender.enabled }}
extender = {
  listen = ":8086";
  tls_cert = "/etc/provreq-tls/tls.crt";
  tls_key = "/etc/provreq-tls/tls.key";
  client_ca = "/etc/provreq-tls/ca.crt";
};
{{- end }}
{{ end -}}

{{/* A hash of the settings that need a restart, given the text of provreq.conf. It leaves out
     comments, blanks, and the top-level keys that running pods reload. */}}
{{- define "provreq.checksum" -}}
{{- $reloaded := list "classes" "holds" "keep_nodes" "log" "plugin_dir" "reservations" -}}
{{- $kept := list -}}
{{- $key := "" -}}
{{- $depth := 0 -}}
{{- range regexFindAll `"(\\.|[^"\\])*"|(#|//).*|/\*(?s:.*?)\*/|[-\w.]+|[(){}[\]]` . -1 -}}
  {{- if has . (list "{" "(" "[") -}}
    {{- $depth = add1 $depth -}}
  {{- else if has . (list "}" ")" "]") -}}
    {{- $depth = sub $depth 1 -}}
  {{- else if and (eq $depth 0) (regexMatch `^[a-z]` .) (not (has (lower .) (list "true" "false"))) -}}
    {{- $key = . -}}
  {{- end -}}
  {{- if not (or (has $key $reloaded) (regexMatch `^[#/]` .)) -}}
    {{- $kept = append $kept . -}}
  {{- end -}}
{{- end -}}
{{- join " " $kept | sha256sum -}}
{{- end -}}

{{/* A JSON array with each Deployment's name suffix, labels, class prefix and configuration. */}}
{{- define "provreq.shards" -}}
{{- $config := .Values.config | default (include "provreq.config" .) -}}
{{- $shards := list -}}
{{- $names := dict -}}
{{- $prefixes := dict -}}
{{- range .Values.shards | default (list dict) -}}
  {{- $shard := dict "suffix" "" "config" (.config | default $config) -}}
  {{- $labels := dict "app.kubernetes.io/name" "provreq" -}}
  {{- if .name -}}
    {{- if or (hasKey $names .name) (hasKey $prefixes .classPrefix) -}}
      {{- fail (printf "shards: %s has the name or classPrefix of another shard" .name) -}}
    {{- end -}}
    {{- $_ := set $names .name true -}}
    {{- $_ = set $prefixes .classPrefix true -}}
    {{- $_ = set $labels "provreq.x-k8s.io/shard" .name -}}
    {{- $_ = set $shard "suffix" (print "-" .name) -}}
    {{- $_ = set $shard "option" (print "--class-prefix=" .classPrefix) -}}
  {{- end -}}
  {{- $shards = append $shards (set $shard "labels" $labels) -}}
{{- end -}}
{{- toJson $shards -}}
{{- end -}}

{{/* What the controller's pod and the cleanup Job's have in common. */}}
{{- define "provreq.pod" -}}
{{- with .Values.podSecurityContext }}
securityContext: {{ toJson . }}
{{- end }}
{{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
{{- if $value }}
{{ $key }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "provreq.container" -}}
{{- $image := .Values.image -}}
{{- if $image.digest }}
image: {{ print $image.repository "@" $image.digest | quote }}
{{- else }}
image: {{ print $image.repository ":" ($image.tag | default .Chart.AppVersion) | quote }}
{{- end }}
imagePullPolicy: {{ $image.pullPolicy }}
{{- with .Values.env }}
env: {{ toJson . }}
{{- end }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end -}}
