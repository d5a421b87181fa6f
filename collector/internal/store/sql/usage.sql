{{- /* The series of a table of usage, one a row. */ -}}
SELECT period, api, owner, workload, method, endpoint, labels, fields, totals, calls, succeeded, api_failures, retries, timed, duration_us, first_byte_us
FROM {{.}} FINAL
ARRAY JOIN methods AS method, endpoints AS endpoint, label_sets AS labels, field_sets AS fields, total_sets AS totals, call_counts AS calls,
    success_counts AS succeeded, failure_counts AS api_failures, retry_counts AS retries, timed_counts AS timed,
    durations_us AS duration_us, first_bytes_us AS first_byte_us
{{- /**/ -}}
