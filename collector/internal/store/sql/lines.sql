{{- /* The map of a column that has a line name=value for each of its entries. */ -}}
{{template "pairs.sql" printf "arrayPopBack(splitByChar(char(10), %s))" .}}
{{- /**/ -}}
