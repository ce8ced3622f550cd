version: "2"
run:
  allow-parallel-runners: true
linters:
  default: standard
  enable: [copyloopvar, errorlint, misspell, nolintlint, revive, unconvert]
  settings:
    nolintlint: {require-explanation: true, require-specific: true}
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
