version: 1
defaults:
  health: {interval: 0}
  record: {bodies: all}
  tls: {ca_file: "{{.Cert}}"}
apis:
  - {name: plain, match: ["http://{{.Origin}}/v1/*"]}
  - {name: shops, match: ["http://{{.Origin}}/shops/*"], partition_by: [{{.PartitionBy}}], breaker: {window: 1h, cooldown: 12h}}
  - {name: inspected, match: ["https://{{.TLSOrigin}}/v1/*"]}
  {{- range .RetryModes}}
  - name: {{.API}}
    match: ["http://{{$.Dead}}/{{.API}}/*"]
    breaker: {cooldown: 12h}
    retry: {mode: {{.Mode}}, backoff: {initial: 12h, max: 12h}}
  {{- end}}
