{{- /* The map of an array of lines, each name=value. */ -}}
CAST(arrayMap(line -> (substring(line, 1, position(line, '=') - 1), substring(line, position(line, '=') + 1)), {{.}}), 'Map(String, String)')
{{- /**/ -}}
