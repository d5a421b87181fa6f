#!/bin/sh
# Makes the passwords, key ring and certificate that compose.yaml needs.
# What exists already is kept.
set -eu
cd "$(dirname "$0")"
umask 077

if [ ! -e .env ]; then
  for name in ADMIN_TOKEN AGENT_TOKEN REDIS_PASSWORD REDIS_AGENT_PASSWORD CLICKHOUSE_PASSWORD; do
    value=$(openssl rand -hex 24)
    echo "$name=$value"
  done >.env.new
  mv .env.new .env
fi

# The directory keeps other users out. The files must be readable by the containers' users.
mkdir -p secrets
if [ ! -e secrets/keyring ]; then
  key=$(openssl rand -base64 32)
  echo "v1:$(openssl rand -hex 4):$key" >secrets/keyring
fi
if [ ! -e secrets/tls.crt ]; then
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650 \
    -subj /CN=collector -addext subjectAltName=DNS:collector \
    -keyout secrets/tls.key -out secrets/tls.crt
fi
chmod 644 secrets/*

echo "Ready for: docker compose up -d --build. Sign in at http://127.0.0.1:7400 with ADMIN_TOKEN from .env."
