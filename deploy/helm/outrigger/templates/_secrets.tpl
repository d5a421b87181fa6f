{{/* The name of a Secret, given or generated. Takes (list $ KEY), a key of existingSecrets. */}}
{{- define "outrigger.secret" -}}
{{- $suffix := last . | replace "TLS" "-tls" -}}
{{- get (first .).Values.existingSecrets (last .) | default (printf "%s-%s" (include "outrigger.name" (first .)) $suffix) -}}
{{- end -}}

{{/* The data that such a Secret has in the cluster now, as YAML. */}}
{{- define "outrigger.storedData" -}}
{{- (lookup "v1" "Secret" (first .).Release.Namespace (include "outrigger.secret" .)).data | default dict | toYaml -}}
{{- end -}}

{{/*
The data of a component's TLS Secret: what is stored, or else a new certificate
under a CA whose key is thrown away. Takes (list $ COMPONENT).
*/}}
{{- define "outrigger.tlsData" -}}
{{- $ := first . -}}
{{- $stored := include "outrigger.storedData" (list $ (printf "%sTLS" (last .))) | fromYaml -}}
{{- if $stored -}}
{{ toYaml $stored }}
{{- else -}}
{{- $host := include "outrigger.host" . -}}
{{- $ca := genCAWithKey (printf "Outrigger %s CA" (last .)) 3650 (genPrivateKey "ecdsa") -}}
{{- $leaf := genSignedCertWithKey (last .) nil (list $host (printf "%s.%s" $host $.Values.clusterDomain)) 3650 $ca (genPrivateKey "ecdsa") -}}
ca.crt: {{ b64enc $ca.Cert }}
tls.crt: {{ b64enc $leaf.Cert }}
tls.key: {{ b64enc $leaf.Key }}
{{- end -}}
{{- end -}}

{{/* A variable read from the credentials. Takes (list $ NAME KEY). */}}
{{- define "outrigger.credential" -}}
- name: {{ index . 1 }}
  valueFrom:
    secretKeyRef: {name: {{ include "outrigger.secret" (list (first .) "credentials") | quote }}, key: {{ last . }}}
{{- end -}}
