# List your APIs here; see docs/policy.md. Until then, calls are only observed.
version: 1
