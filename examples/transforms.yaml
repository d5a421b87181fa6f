# yaml-language-server: $schema=../docs/policy.schema.json
#
# The bundled plugins. They run on every attempt, so a retry hours later has a
# live token and a fresh signature.
version: 1
defaults:
  retry: {mode: fail_and_queue}
apis:
  - name: crm
    match: ["https://crm.example.com/v2/*"]
    transforms:
      - {plugin: jq, config: {program: "del(.internal)"}}
      - plugin: oauth2
        config:
          token_url: https://login.example.com/oauth/token
          client_id: orders
          client_secret: {file: /run/secrets/crm}
          scopes: [leads.write]

  - name: partner-hooks
    match: ["https://hooks.partner.example.com/*"]
    transforms:
      - {plugin: sign, env: [PARTNER_SECRET], config: {secret: {env: PARTNER_SECRET}}}

  - name: queue
    match: ["https://sqs.eu-west-1.amazonaws.com/*"]
    transforms:
      - plugin: sigv4
        config:
          region: eu-west-1
          service: sqs
          access_key_id: {file: /run/secrets/aws/id}
          secret_access_key: {file: /run/secrets/aws/key}
