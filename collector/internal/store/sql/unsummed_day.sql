assumeNotNull((SELECT if(count() = 0, toDateTime(0, 'UTC'), max(period) + 86400) FROM usage_by_day))
{{- /**/ -}}
