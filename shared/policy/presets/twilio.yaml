# Source: twilio.com/docs/api/errors/20429, by which a 429 was not processed; Twilio's list of error codes.
name: twilio
# Verify is left out: its one-time codes are of no use late, and travel under the name of Twilio's error codes.
match:
  - https://api.twilio.com
  - https://api.dublin.ie1.twilio.com
  - https://api.sydney.au1.twilio.com
  - https://content.twilio.com
  - https://conversations.twilio.com
  - https://lookups.twilio.com
  - https://messaging.twilio.com
  - https://studio.twilio.com
partition_by: [credential]
outcomes:
  # The sender's queue is full, and drains at the carrier's pace.
  - {status: [400, 429], error_code: 21611, outcome: transient, retry_after: 1m}
retry:
  idempotency: {header: "", add: false} # Twilio honours no key for messages or calls
  rate: 10
health: {path: /2010-04-01.json}
record:
  redact: [auth_token, SipAuthPassword, SendDigits]
  keep: [sid] # names a message or a call, and opens nothing
