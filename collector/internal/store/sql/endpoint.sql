{{- /* The name that the policy gave a record. Otherwise its path, with each segment that names one thing shown as {id}: a number, an address, a word that ends in a
       number after a dash or an underscore, 8 characters with a digit among them, or a prefix and a long jumble of both cases. A format's extension and a custom
       verb stay. So do a date, a version (which is a bare number only at the start or after /api), and words round a
       well-known term, such as oauth2_token. */ -}}
multiIf(named_endpoint != '', named_endpoint, path(url) = '' AND method != 'CONNECT', '/', leftUTF8(arrayStringConcat(arrayMap(
    (stem, part, before, place) -> if(
        (match(stem, '^[0-9]+$|@|%40|[-_][0-9]+$') OR length(stem) >= 8 AND match(stem, '[0-9]') OR length(stem) >= 17 AND match(stem, '^[a-z]+_([a-z]*[A-Z])([a-z]*[A-Z])([a-z]*[A-Z])([a-z]*[A-Z])+[a-z]*$'))
            AND NOT match(stem, '^(v?(19|20)[0-9][0-9]-[01][0-9](-[0-3][0-9])?([-.][a-z]+)?|[vV][0-9][0-9]?([._p][0-9][0-9]?)*([-_]?(alpha|beta|preview|rc)[0-9]*)?|([a-z]+[-_.])*(oauth[12]|ipv[46]|sha256|base64|utf8|x509|s3|ec2|2fa|3ds?|v[0-9])([-_.][a-z]+)*)$')
            AND NOT (match(stem, '^([0-9]|v?(19|20)[0-9][0-9][01][0-9][0-3][0-9])$') AND (place = 2 OR before = 'api') OR match(stem, '^[0-9][0-9]$') AND before = 'api'),
        concat('{', 'id}', substring(part, length(stem) + 1)), part),
    arrayMap(part -> replaceRegexpOne(part, '([.](json|xml|csv|pdf)|:[a-z][a-zA-Z]+)$', ''), splitByChar('/', path(url))),
    splitByChar('/', path(url)), arrayShiftRight(splitByChar('/', path(url)), 1), arrayEnumerate(splitByChar('/', path(url)))), '/'), 400))
{{- /**/ -}}
