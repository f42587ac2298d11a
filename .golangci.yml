version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - gocritic
    - intrange
    - lll
    - nilerr
    - noctx
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        # Text for a person, or a buffered writer whose Flush is checked.
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    gocritic:
      disabled-checks: [appendAssign] # reusing a buffer looks like that
    lll:
      line-length: 120
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      - linters: [lll]
        source: 'desc:"' # a struct tag cannot be wrapped
      - linters: [errcheck]
        source: 'defer (\S+\.Close|os\.RemoveAll)\('

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes: [github.com/sessionizer/sessionizer]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
