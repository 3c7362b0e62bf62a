version: "2"

run:
  tests: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - exhaustive
    - forbidigo
    - gocritic
    - intrange
    - misspell
    - nilerr
    - nolintlint
    - revive
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    # Imports point one way: suites -> e2e, fixtures; cli -> internal; e2e -> history, reconcile, cluster.
    depguard:
      rules:
        specs-use-only-the-public-api:
          files: ["**/suites/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/onsi/ginkgo/v2$
            - github.com/onsi/gomega
            - github.com/aws/karpenter-provider-aws/pkg/apis/
            - k8s.io/api/
            - k8s.io/apimachinery/
            - k8s.io/apiextensions-apiserver/pkg/apis/
            - sigs.k8s.io/controller-runtime/pkg/client$
            - sigs.k8s.io/karpenter/kwok/apis/
            - sigs.k8s.io/karpenter/pkg/apis/
            - github.com/plumbline/plumbline/e2e$
            - github.com/plumbline/plumbline/e2e/history$
            - github.com/plumbline/plumbline/e2e/invariant$
            - github.com/plumbline/plumbline/e2e/reconcile$
            - github.com/plumbline/plumbline/fixtures$
            - github.com/plumbline/plumbline/kwok/aws$
            - github.com/plumbline/plumbline/kwok/cloud$
            - github.com/plumbline/plumbline/kwok/gpu$
            - github.com/plumbline/plumbline/kwok/realnode$
        the-world-and-fixtures-know-nothing-of-specs:
          files: ["**/kwok/**", "**/fixtures/**"]
          deny:
            - pkg: github.com/plumbline/plumbline/e2e
            - pkg: github.com/plumbline/plumbline/suites
            - pkg: github.com/onsi/ginkgo
        the-world-knows-no-fixtures:
          files: ["**/kwok/**"]
          deny:
            - pkg: github.com/plumbline/plumbline/fixtures
        the-harness-knows-no-specs:
          files: ["**/e2e/**", "!$test"]
          deny:
            - pkg: github.com/plumbline/plumbline/suites
            - pkg: github.com/plumbline/plumbline/e2e$
            - pkg: github.com/plumbline/plumbline/e2e/cli
            - pkg: github.com/plumbline/plumbline/kwok/provider
              desc: the decorator is compiled into Karpenter, never into plumbline
        only-random-cases-use-fixtures:
          files: ["**/e2e/**", "!**/e2e/internal/explore/**", "!$test"]
          deny:
            - pkg: github.com/plumbline/plumbline/fixtures
        recording-does-not-judge:
          files: ["**/e2e/history/**", "**/e2e/cluster/**"]
          deny:
            - pkg: github.com/plumbline/plumbline/e2e/reconcile
            - pkg: github.com/plumbline/plumbline/e2e/internal/results/report
            - pkg: github.com/onsi/ginkgo
        judging-and-reporting-need-no-cluster:
          files: ["**/e2e/reconcile/**", "**/e2e/invariant/**", "**/e2e/internal/results/timeline/**", "**/e2e/internal/results/diff/**", "**/e2e/internal/results/explain/**", "**/e2e/internal/results/report/**", "**/e2e/internal/rehearse/observe/**"]
          deny:
            - pkg: github.com/plumbline/plumbline/e2e/cluster
            - pkg: github.com/plumbline/plumbline/e2e/internal/kube
            - pkg: k8s.io/client-go
        checking-needs-no-cluster:
          files: ["**/e2e/internal/kube/manifest/**", "**/e2e/internal/check/admission/**", "**/e2e/internal/check/budget/**", "**/e2e/internal/check/**", "**/e2e/internal/check/placement/**", "**/e2e/internal/rehearse/settings/**"]
          deny:
            - pkg: github.com/plumbline/plumbline/e2e/cluster
            - pkg: github.com/plumbline/plumbline/e2e/internal/kube
            - pkg: k8s.io/client-go/rest
            - pkg: k8s.io/client-go/tools
        nothing-is-faked:
          deny:
            - pkg: sigs.k8s.io/controller-runtime/pkg/client/fake
            - pkg: k8s.io/client-go/kubernetes/fake
    forbidigo:
      forbid:
        - pattern: ^(time\.(Sleep|After|Tick|NewTimer|NewTicker)|Eventually|Consistently|FlakeAttempts)$
          msg: a spec waits through its Scenario, and is never retried
    revive:
      enable-default-rules: true
      rules:
        - name: dot-imports
          arguments:
            - allowedPackages: [github.com/onsi/ginkgo/v2, github.com/onsi/gomega]
    staticcheck:
      dot-import-whitelist: [github.com/onsi/ginkgo/v2, github.com/onsi/gomega]
  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [forbidigo]
        path-except: ^suites/

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/plumbline/plumbline]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
