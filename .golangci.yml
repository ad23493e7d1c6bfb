version: "2"
run:
  build-tags: [external]
  allow-serial-runners: true
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  exclusions:
    presets: [std-error-handling]
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        nodes-know-nothing-of-the-router:
          files: ["**/nodes/**", "**/discovery/**"]
          deny:
            - pkg: mcpedge/router
              desc: declare a small interface, and let the router hand it in
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [mcpedge]
