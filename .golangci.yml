version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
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
    # The layers of docs/internals.md, from the bottom up. Each rule lists all that a group may import
    # of this module. Tests may import anything.
    depguard:
      rules:
        base:
          list-mode: lax
          files: ["**/internal/base/**", "!$test"]
          deny: &own
            - pkg: github.com/sessionizer/sessionizer
              desc: a package imports only lower layers, or its own group (docs/internals.md)
          allow:
            - github.com/sessionizer/sessionizer/internal/base
        data:
          list-mode: lax
          files: ["**/internal/data/**", "!$test"]
          deny: *own
          allow:
            - github.com/sessionizer/sessionizer/internal/base
            - github.com/sessionizer/sessionizer/internal/data
        format:
          list-mode: lax
          files: ["**/internal/format/**", "!$test"]
          deny: *own
          allow:
            - github.com/sessionizer/sessionizer/internal/base
            - github.com/sessionizer/sessionizer/internal/data
            - github.com/sessionizer/sessionizer/internal/format
        sql:
          list-mode: lax
          files: ["**/internal/sql/**", "!$test"]
          deny: *own
          allow:
            - github.com/sessionizer/sessionizer/internal/base
            - github.com/sessionizer/sessionizer/internal/data
            - github.com/sessionizer/sessionizer/internal/format
            - github.com/sessionizer/sessionizer/internal/sql
        operator:
          list-mode: lax
          files: ["**/internal/operator/**", "!$test"]
          deny: *own
          allow:
            - github.com/sessionizer/sessionizer/internal/base
            - github.com/sessionizer/sessionizer/internal/data
            - github.com/sessionizer/sessionizer/internal/format
            - github.com/sessionizer/sessionizer/internal/sql
            - github.com/sessionizer/sessionizer/internal/operator
        session:
          list-mode: lax
          files: ["**/internal/session/**", "!$test"]
          deny: *own
          allow:
            - github.com/sessionizer/sessionizer/internal/base
            - github.com/sessionizer/sessionizer/internal/data
            - github.com/sessionizer/sessionizer/internal/format
            - github.com/sessionizer/sessionizer/internal/sql
            - github.com/sessionizer/sessionizer/internal/operator
            - github.com/sessionizer/sessionizer/internal/session
        windowfn:
          list-mode: lax
          files: ["**/internal/windowfn/**", "!$test"]
          deny: *own
          allow:
            - github.com/sessionizer/sessionizer/internal/base
            - github.com/sessionizer/sessionizer/internal/data
            - github.com/sessionizer/sessionizer/internal/format
            - github.com/sessionizer/sessionizer/internal/sql
            - github.com/sessionizer/sessionizer/internal/operator
            - github.com/sessionizer/sessionizer/internal/session
            - github.com/sessionizer/sessionizer/internal/windowfn
        engine:
          list-mode: lax
          files: ["**/internal/engine/**", "!$test"]
          deny: *own
          allow:
            - github.com/sessionizer/sessionizer/internal/base
            - github.com/sessionizer/sessionizer/internal/data
            - github.com/sessionizer/sessionizer/internal/format
            - github.com/sessionizer/sessionizer/internal/sql
            - github.com/sessionizer/sessionizer/internal/operator
            - github.com/sessionizer/sessionizer/internal/session
            - github.com/sessionizer/sessionizer/internal/windowfn
            - github.com/sessionizer/sessionizer/internal/engine
        task:
          list-mode: lax
          files: ["**/internal/task/**", "!$test"]
          deny: *own
          allow:
            - github.com/sessionizer/sessionizer/internal/base
            - github.com/sessionizer/sessionizer/internal/data
            - github.com/sessionizer/sessionizer/internal/sql
            - github.com/sessionizer/sessionizer/internal/operator
            - github.com/sessionizer/sessionizer/internal/engine
            - github.com/sessionizer/sessionizer/internal/task
            - github.com/sessionizer/sessionizer/internal/format
        udf:
          list-mode: lax
          files: ["**/internal/udf/**", "!$test"]
          deny: *own
          allow:
            - github.com/sessionizer/sessionizer/internal/base
            - github.com/sessionizer/sessionizer/internal/data
            - github.com/sessionizer/sessionizer/internal/format
            - github.com/sessionizer/sessionizer/internal/udf
        kafka:
          list-mode: lax
          files: ["**/internal/kafka/**", "!$test"]
          deny: *own
          allow:
            - github.com/sessionizer/sessionizer/internal/base
            - github.com/sessionizer/sessionizer/internal/data
            - github.com/sessionizer/sessionizer/internal/format
            - github.com/sessionizer/sessionizer/internal/kafka
        statestore:
          list-mode: lax
          files: ["**/internal/statestore/**", "!$test"]
          deny: *own
          allow:
            - github.com/sessionizer/sessionizer/internal/base
            - github.com/sessionizer/sessionizer/internal/data
            - github.com/sessionizer/sessionizer/internal/sql/plan
            - github.com/sessionizer/sessionizer/internal/task
            - github.com/sessionizer/sessionizer/internal/statestore
        redis:
          list-mode: lax
          files: ["**/internal/statestore/redis/**", "!$test"]
          deny: *own
          allow:
            - github.com/sessionizer/sessionizer/internal/base
        consume:
          list-mode: lax
          files: ["**/internal/consume/**", "!$test"]
          deny: *own
          allow:
            - github.com/sessionizer/sessionizer/internal/base
            - github.com/sessionizer/sessionizer/internal/data
            - github.com/sessionizer/sessionizer/internal/task
            - github.com/sessionizer/sessionizer/internal/kafka
        follow:
          list-mode: lax
          files: ["**/internal/follow/**", "!$test"]
          deny: *own
          allow:
            - github.com/sessionizer/sessionizer/internal/base
            - github.com/sessionizer/sessionizer/internal/data
            - github.com/sessionizer/sessionizer/internal/format
            - github.com/sessionizer/sessionizer/internal/sql/table
            - github.com/sessionizer/sessionizer/internal/kafka
        emit:
          list-mode: lax
          files: ["**/internal/emit/**", "!$test"]
          deny: *own
          allow:
            - github.com/sessionizer/sessionizer/internal/base
            - github.com/sessionizer/sessionizer/internal/data
            - github.com/sessionizer/sessionizer/internal/format
            - github.com/sessionizer/sessionizer/internal/engine/exchange
            - github.com/sessionizer/sessionizer/internal/kafka
            - github.com/sessionizer/sessionizer/internal/statestore
            - github.com/sessionizer/sessionizer/internal/consume
        config:
          list-mode: lax
          files: ["**/internal/config/**", "!$test"]
          deny: *own
          allow:
            - github.com/sessionizer/sessionizer/internal/base
            - github.com/sessionizer/sessionizer/internal/data
            - github.com/sessionizer/sessionizer/internal/format$
            - github.com/sessionizer/sessionizer/internal/kafka/broker
            - github.com/sessionizer/sessionizer/internal/kafka/login
            - github.com/sessionizer/sessionizer/internal/statestore/redis
            - github.com/sessionizer/sessionizer/internal/config
        pipeline:
          list-mode: lax
          files: ["**/internal/pipeline/**", "!$test"]
          deny: *own
          allow:
            - github.com/sessionizer/sessionizer/internal/base
            - github.com/sessionizer/sessionizer/internal/data
            - github.com/sessionizer/sessionizer/internal/format
            - github.com/sessionizer/sessionizer/internal/sql
            - github.com/sessionizer/sessionizer/internal/operator$
            - github.com/sessionizer/sessionizer/internal/engine
            - github.com/sessionizer/sessionizer/internal/task
            - github.com/sessionizer/sessionizer/internal/udf
            - github.com/sessionizer/sessionizer/internal/follow
            - github.com/sessionizer/sessionizer/internal/kafka
            - github.com/sessionizer/sessionizer/internal/statestore/redis
            - github.com/sessionizer/sessionizer/internal/config
            - github.com/sessionizer/sessionizer/internal/pipeline
        service:
          list-mode: lax
          files: ["**/internal/service/**", "!$test"]
          deny: *own
          allow:
            - github.com/sessionizer/sessionizer/internal/base
            - github.com/sessionizer/sessionizer/internal/data
            - github.com/sessionizer/sessionizer/internal/format
            - github.com/sessionizer/sessionizer/internal/sql/plan$
            - github.com/sessionizer/sessionizer/internal/operator$
            - github.com/sessionizer/sessionizer/internal/engine
            - github.com/sessionizer/sessionizer/internal/task
            - github.com/sessionizer/sessionizer/internal/kafka
            - github.com/sessionizer/sessionizer/internal/consume
            - github.com/sessionizer/sessionizer/internal/config
            - github.com/sessionizer/sessionizer/internal/pipeline
            - github.com/sessionizer/sessionizer/internal/statestore
            - github.com/sessionizer/sessionizer/internal/emit
            - github.com/sessionizer/sessionizer/internal/service
        tools:
          list-mode: lax
          files: ["**/internal/tools/**", "!$test"]
          deny: *own
          allow:
            - github.com/sessionizer/sessionizer/internal/base
            - github.com/sessionizer/sessionizer/internal/data
            - github.com/sessionizer/sessionizer/internal/format
            - github.com/sessionizer/sessionizer/internal/operator$
            - github.com/sessionizer/sessionizer/internal/engine
            - github.com/sessionizer/sessionizer/internal/task
            - github.com/sessionizer/sessionizer/internal/kafka
            - github.com/sessionizer/sessionizer/internal/consume
            - github.com/sessionizer/sessionizer/internal/config
            - github.com/sessionizer/sessionizer/internal/pipeline
            - github.com/sessionizer/sessionizer/internal/tools
        # From package task down there is no I/O and no client. forbidigo keeps the clock out.
        pure:
          list-mode: lax
          files:
            - "**/internal/data/**"
            - "**/internal/format/**"
            - "**/internal/sql/**"
            - "**/internal/operator/**"
            - "**/internal/session/**"
            - "**/internal/windowfn/**"
            - "**/internal/engine/**"
            - "**/internal/task/**"
            - "!$test"
            - "!**/operatortest/**"
            - "!**/parsetest/**"
            - "!**/webtest/**"
          deny:
            - {pkg: os, desc: this layer does no I/O}
            - {pkg: net, desc: this layer does no I/O}
            - {pkg: log, desc: this layer reports through its results}
            - {pkg: context, desc: this layer never waits}
            - {pkg: github.com/twmb/franz-go, desc: this layer has no client}
            - {pkg: github.com/redis, desc: this layer has no client}
          allow: [net/url, net/netip] # they only parse
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$
          msg: the time of day is an argument at this layer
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
      - linters: [forbidigo]
        path-except: ^internal/(data|format|sql|operator|session|windowfn|engine|task)/
      - linters: [forbidigo]
        path: _test\.go$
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
