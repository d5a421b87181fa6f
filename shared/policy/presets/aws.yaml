# Source: aws-sdk-go-v2, aws/retry/standard.go and service/s3/internal/customizations/handle_200_error.go.
# A signature lasts minutes: to retry later than that, add the sigv4 transform.
name: aws
match: ["https://*.amazonaws.com", "https://*.api.aws"]
partition_by: [host] # a service in a region, or a bucket. Not the access key, which a role changes for each session
outcomes:
  - status: [400, 403, 409, 429, 503, 509]
    error_code:
      - BandwidthLimitExceeded
      - EC2ThrottledException
      - LimitExceededException
      - PriorRequestNotComplete
      - ProvisionedThroughputExceededException
      - RequestLimitExceeded
      - RequestThrottled
      - RequestThrottledException
      - SlowDown
      - ThrottledException
      - Throttling
      - ThrottlingException
      - TooManyRequestsException
    outcome: transient
    trips_breaker: false
  # The body did not arrive in time; or the first request with this client token is still running.
  - {status: 400, error_code: [RequestTimeout, RequestTimeoutException, TransactionInProgressException], outcome: transient}
  - status: [400, 403]
    error_code: [ExpiredToken, ExpiredTokenException, RequestExpired, RequestTimeTooSkewed, InvalidSignatureException, SignatureDoesNotMatch, InvalidClientTokenId, InvalidAccessKeyId, UnrecognizedClientException]
    outcome: unauthorized
  # S3 sends its 200 before it copies or assembles an object, and any failure after.
  - {methods: [POST, PUT], status: 200, header: {Content-Type: application/xml}, error_code: [InternalError, SlowDown, ServiceUnavailable], outcome: unknown}
retry:
  idempotency: {header: "", add: false} # where AWS takes a client token, it is inside the body
endpoints: # most services take every call as POST /
  - {named_by: "header:X-Amz-Target"} # such as AmazonSQS.SendMessage
  - {named_by: "query:Action"}
health: {path: /} # probed once the entry's match names one endpoint
record:
  redact: [X-Amz-Security-Token, X-Amz-Signature, X-Amz-Credential, SecretAccessKey, SessionToken, SecretString, SecretBinary, Plaintext, PrivateKeyPlaintext, KeyMaterial]
  keep: [NextToken, ClientToken, ClientRequestToken, ContinuationToken, NextContinuationToken]
