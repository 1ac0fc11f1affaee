version: "2"

run:
  build-tags: [upstreams]

linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, gocritic, misspell, nilerr, nolintlint, revive, unconvert, unparam]
  settings:
    misspell:
      ignore-rules: [cancelled] # The wire's spelling.
    staticcheck:
      dot-import-whitelist: &harnesses
        - github.com/agentpay/agentpay/internal/gateway/gatewaytest
        - github.com/agentpay/agentpay/internal/gateway/x402test
        - github.com/agentpay/agentpay/internal/gateway/threattest
    revive:
      enable-default-rules: true
      rules:
        - name: dot-imports
          arguments: [{allowed-packages: *harnesses}]
    # The layering of docs/architecture.md: each folder imports only from those below it.
    # Tests are exempt, because they start the whole gateway.
    depguard:
      rules:
        gateway:
          files: ["${config-path}/internal/gateway/**", "!$test"]
          deny:
            - pkg: github.com/agentpay/agentpay/cmd
        dashboard:
          files: ["${config-path}/dashboard/**", "!$test"]
          deny:
            - pkg: github.com/agentpay/agentpay/cmd
            - pkg: github.com/agentpay/agentpay/internal/gateway
            - pkg: github.com/agentpay/agentpay/providers
        app:
          files: ["${config-path}/app/**", "!$test"]
          deny:
            - pkg: github.com/agentpay/agentpay/cmd
            - pkg: github.com/agentpay/agentpay/internal/gateway
            - pkg: github.com/agentpay/agentpay/dashboard
            - pkg: github.com/agentpay/agentpay/providers
        app-over-calls:
          list-mode: lax
          files: ["${config-path}/app/audit/**", "${config-path}/app/review/**", "${config-path}/app/checkchat/**", "${config-path}/app/commission/**", "!$test"]
          allow:
            - github.com/agentpay/agentpay/app/account
            - github.com/agentpay/agentpay/app/invocation
            - github.com/agentpay/agentpay/app/payment
          deny: [{pkg: github.com/agentpay/agentpay/app}]
        app-calls:
          list-mode: lax
          files: ["${config-path}/app/invocation/**", "${config-path}/app/deposit/**", "${config-path}/app/credits/**", "!$test"]
          allow:
            - github.com/agentpay/agentpay/app/invocation/internal
            - github.com/agentpay/agentpay/app/internal/outbox
            - github.com/agentpay/agentpay/app/deposit
            - github.com/agentpay/agentpay/app/media
            - github.com/agentpay/agentpay/app/payment
            - github.com/agentpay/agentpay/app/account
          deny: [{pkg: github.com/agentpay/agentpay/app}]
        app-over-accounts:
          list-mode: lax
          files: ["${config-path}/app/payment/**", "${config-path}/app/media/**", "${config-path}/app/identity/**", "${config-path}/app/report/**", "${config-path}/app/override/**", "${config-path}/app/journal/**", "${config-path}/app/refusals/**", "${config-path}/app/feeds/**", "${config-path}/app/signing/**", "${config-path}/app/keyless/**", "${config-path}/app/webhook/**", "${config-path}/app/account/**", "!$test"]
          allow:
            - github.com/agentpay/agentpay/app/account
            - github.com/agentpay/agentpay/app/internal/outbox
          deny: [{pkg: github.com/agentpay/agentpay/app}]
        providers:
          files: ["${config-path}/providers/**", "!$test"]
          deny:
            - pkg: github.com/agentpay/agentpay/cmd
            - pkg: github.com/agentpay/agentpay/internal/gateway
            - pkg: github.com/agentpay/agentpay/dashboard
            - pkg: github.com/agentpay/agentpay/app
            - pkg: github.com/agentpay/agentpay/internal/database
        capabilities:
          files: ["${config-path}/capabilities/**", "!$test"]
          deny:
            - pkg: github.com/agentpay/agentpay/cmd
            - pkg: github.com/agentpay/agentpay/internal/gateway
            - pkg: github.com/agentpay/agentpay/dashboard
            - pkg: github.com/agentpay/agentpay/app
            - pkg: github.com/agentpay/agentpay/providers
            - pkg: github.com/agentpay/agentpay/internal/database
            - pkg: net/http
            - pkg: database/sql
            - pkg: gorm.io
            - pkg: github.com/jackc
        x402:
          files: ["${config-path}/x402/**", "!$test"]
          deny:
            - pkg: github.com/agentpay/agentpay/cmd
            - pkg: github.com/agentpay/agentpay/internal/gateway
            - pkg: github.com/agentpay/agentpay/dashboard
            - pkg: github.com/agentpay/agentpay/app
            - pkg: github.com/agentpay/agentpay/providers
            - pkg: github.com/agentpay/agentpay/capabilities
            - pkg: github.com/agentpay/agentpay/internal/database
            - pkg: database/sql
            - pkg: gorm.io
            - pkg: github.com/jackc
        ledger:
          files: ["${config-path}/ledger/**", "!$test"]
          deny:
            - pkg: github.com/agentpay/agentpay/cmd
            - pkg: github.com/agentpay/agentpay/internal/gateway
            - pkg: github.com/agentpay/agentpay/dashboard
            - pkg: github.com/agentpay/agentpay/app
            - pkg: github.com/agentpay/agentpay/providers
            - pkg: github.com/agentpay/agentpay/capabilities
            - pkg: github.com/agentpay/agentpay/x402
            - pkg: net/http
        plumbing:
          files: ["${config-path}/internal/**", "!${config-path}/internal/gateway/**", "${config-path}/migrations/**", "${config-path}/web/**", "!$test"]
          deny:
            - pkg: github.com/agentpay/agentpay/cmd
            - pkg: github.com/agentpay/agentpay/internal/gateway
            - pkg: github.com/agentpay/agentpay/dashboard
            - pkg: github.com/agentpay/agentpay/app
            - pkg: github.com/agentpay/agentpay/providers
            - pkg: github.com/agentpay/agentpay/capabilities
            - pkg: github.com/agentpay/agentpay/ledger

formatters:
  enable: [gci, gofmt, goimports]
  settings:
    gci:
      sections: [standard, default, localmodule]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
