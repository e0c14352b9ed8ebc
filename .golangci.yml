version: "2"
run:
  timeout: 20m
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, gocritic, misspell, nolintlint, revive, unconvert, unparam]
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    errorlint:
      errorf: false # %v hides an error's kind on purpose
    revive:
      rules:
        - name: exported
          arguments: [disableStutteringCheck]
        - name: package-comments
        - name: unused-parameter
        - name: var-naming
    # Imports point at the contract.
    depguard:
      rules:
        contract:
          files: ["**/provider/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd]
        only-the-kubernetes-provider-knows-kubernetes:
          files: ["!$test", "!**/provider/kubernetes/**", "!**/cmd/podscale-provider-kubernetes/**", "!**/test/**"]
          deny:
            - pkg: k8s.io/client-go
            - pkg: k8s.io/api/
            - pkg: github.com/podscale/podscale/provider/kubernetes
        plugin:
          files: ["**/plugin/*.go", "!$test"]
          deny:
            - pkg: k8s.io
        autoscaler:
          files: ["**/autoscaler/**"]
          deny:
            - pkg: github.com/podscale/podscale/plugin
            - pkg: github.com/hashicorp/go-plugin
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/podscale/podscale]
