<?php
[, $url, $case, $body] = $argv;
$call = curl_init($url);
curl_setopt_array($call, [CURLOPT_POSTFIELDS => $body, CURLOPT_HTTPHEADER => ["Case: $case", "Content-Type: text/plain"]]);
if (!curl_exec($call)) {
    throw new RuntimeException(curl_error($call));
}
