{{define "owners column" -}}
    ADD COLUMN IF NOT EXISTS owners Array(String) MATERIALIZED emptyArrayString() COMMENT 'Whose it is. None: the whole installation'
{{- end -}}

ALTER TABLE audit_log {{template "owners column"}};
ALTER TABLE bulk_retries {{template "owners column"}};
ALTER TABLE bulk_actions {{template "owners column"}};
ALTER TABLE bulk_previews {{template "owners column"}};
ALTER TABLE erasures {{template "owners column"}};
