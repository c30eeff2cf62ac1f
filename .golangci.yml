version: "2"
run:
  build-tags: [integration, slow, hypervisors, deploy, faults, kerberos, scale, shared]
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, gocritic, misspell, nilerr, revive, unconvert, unparam]
  settings:
    # The import rules of docs/architecture.md.
    depguard:
      rules:
        internal:
          files: ["${base-path}/internal/**"]
          deny:
            - {pkg: heddle/agent, desc: internal imports only internal}
            - {pkg: heddle/coordinator, desc: internal imports only internal}
            - {pkg: heddle/bench, desc: internal imports only internal}
        agent:
          files: ["${base-path}/agent/**"]
          deny:
            - {pkg: heddle/coordinator, desc: the agent and the coordinator share only internal}
            - {pkg: heddle/bench, desc: the daemons do not depend on the harness}
        coordinator:
          files: ["${base-path}/coordinator/**", "!$test"]
          deny:
            - {pkg: heddle/agent, desc: the agent and the coordinator share only internal}
            - {pkg: heddle/bench, desc: the daemons do not depend on the harness}
        pure:
          files: ["${base-path}/coordinator/engine/**", "${base-path}/coordinator/policy/**", "!$test"]
          list-mode: strict
          allow: [$gostd, gonum.org, heddle/coordinator/policy, heddle/internal/config, heddle/internal/model]
          deny:
            - {pkg: os, desc: the engine and the policies do no I/O}
            - {pkg: net, desc: the engine and the policies do no I/O}
            - {pkg: sync, desc: the engine and the policies start no goroutines}
        backends:
          files: ["${base-path}/bench/backend/**"]
          deny:
            - {pkg: heddle/bench$, desc: the runner imports the backends}
            - {pkg: heddle/bench/backend/cluster, desc: no backend imports another}
            - {pkg: heddle/bench/backend/sim, desc: no backend imports another}
            - {pkg: heddle/bench/backend/testbed, desc: no backend imports another}
  exclusions:
    presets: [std-error-handling]
    rules:
      # Tests read as scenarios with modeltest's builders unqualified.
      - {path: _test\.go, text: dot-imports}
formatters:
  enable: [gofmt]
