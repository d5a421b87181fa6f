{{define "edit columns" -}}
    ADD COLUMN IF NOT EXISTS edited Bool MATERIALIZED false COMMENT 'It sends copies that a jq program has fixed',
    ADD COLUMN IF NOT EXISTS program String MATERIALIZED '' COMMENT 'Sealed, and kept only while it is needed'
{{- end -}}

ALTER TABLE bulk_retries {{template "edit columns"}};
ALTER TABLE bulk_actions {{template "edit columns"}};
ALTER TABLE bulk_previews {{template "edit columns"}};
