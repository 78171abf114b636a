version: "2"

run:
  tests: true
  timeout: 10m

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    misspell:
      locale: UK
      # Spelt as the manifest, HTTP, OpenSSH and the standard library spell them.
      ignore-rules:
        - artifact
        - artifacts
        - authorization
        - authorized
        - canceled
        - signaled
        - color
        - marshaled
        - marshaling
        - organization
        - unauthorized
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - comments
      - std-error-handling

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
