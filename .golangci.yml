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
          files: ["**/kwok/**", "**/fixtures/**", "!**/e2e/**"]
          deny:
            - pkg: github.com/plumbline/plumbline/e2e
            - pkg: github.com/plumbline/plumbline/suites
            - pkg: github.com/onsi/ginkgo
        the-world-knows-no-fixtures:
          files: ["**/kwok/**", "!**/e2e/**"]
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
          files: ["**/e2e/history/**", "**/e2e/cluster/**", "!$test"]
          deny:
            - pkg: github.com/plumbline/plumbline/e2e/reconcile
            - pkg: github.com/plumbline/plumbline/e2e/internal/results
            - pkg: github.com/onsi/ginkgo
        judging-and-reporting-need-no-cluster:
          files: ["**/e2e/reconcile/**", "**/e2e/invariant/**", "**/e2e/internal/results/**", "**/e2e/internal/rehearse/observe/**"]
          deny:
            - pkg: github.com/plumbline/plumbline/e2e/cluster
            - pkg: github.com/plumbline/plumbline/e2e/internal/kube$
            - pkg: github.com/plumbline/plumbline/e2e/internal/cluster
            - pkg: k8s.io/client-go
        checking-needs-no-cluster:
          files: ["**/e2e/internal/kube/manifest/**", "**/e2e/internal/check/**", "**/e2e/internal/rehearse/settings/**"]
          deny:
            - pkg: github.com/plumbline/plumbline/e2e/cluster
            - pkg: github.com/plumbline/plumbline/e2e/internal/kube$
            - pkg: github.com/plumbline/plumbline/e2e/internal/cluster
            - pkg: k8s.io/client-go/rest
            - pkg: k8s.io/client-go/tools
        # Each owner under e2e/internal imports only those above it here. cmd imports any.
        text:
          files: ["**/e2e/internal/text/**", "!$test"]
          list-mode: lax
          deny: &harness [{pkg: github.com/plumbline/plumbline/e2e/internal/, desc: imports point one way}]
          allow: [&text github.com/plumbline/plumbline/e2e/internal/text]
        process:
          files: ["**/e2e/internal/process/**", "!$test"]
          list-mode: lax
          deny: *harness
          allow: [&process github.com/plumbline/plumbline/e2e/internal/process, *text]
        release:
          files: ["**/e2e/internal/release/**", "!$test"]
          list-mode: lax
          deny: *harness
          allow: [&release github.com/plumbline/plumbline/e2e/internal/release]
        kube:
          files: ["**/e2e/internal/kube/**", "!$test"]
          list-mode: lax
          deny: *harness
          allow: [&kube github.com/plumbline/plumbline/e2e/internal/kube, *release, *text]
        provider:
          files: ["**/e2e/internal/provider/**", "!$test"]
          list-mode: lax
          deny: *harness
          allow: [&provider github.com/plumbline/plumbline/e2e/internal/provider, *release]
        build:
          files: ["**/e2e/internal/build/**", "!$test"]
          list-mode: lax
          deny: *harness
          allow: [&build github.com/plumbline/plumbline/e2e/internal/build, *process, *provider, *release, *text]
        cluster:
          files: ["**/e2e/internal/cluster/**", "!$test"]
          list-mode: lax
          deny: *harness
          allow: [&cluster github.com/plumbline/plumbline/e2e/internal/cluster, *build, *kube, *process, *provider, *release, *text]
        spec:
          files: ["**/e2e/internal/spec/**", "!$test"]
          list-mode: lax
          deny: *harness
          allow: [&spec github.com/plumbline/plumbline/e2e/internal/spec, *cluster, *kube, *provider, *release]
        results:
          files: ["**/e2e/internal/results/**", "!$test"]
          list-mode: lax
          deny: *harness
          allow: [&results github.com/plumbline/plumbline/e2e/internal/results, *kube, *provider, *release, *spec, *text]
        conformance:
          files: ["**/e2e/internal/conformance/**", "!$test"]
          list-mode: lax
          deny: *harness
          allow: [&conformance github.com/plumbline/plumbline/e2e/internal/conformance, *build, *cluster, *results, *spec, *text]
        explore:
          files: ["**/e2e/internal/explore/**", "!$test"]
          list-mode: lax
          deny: *harness
          allow: [&explore github.com/plumbline/plumbline/e2e/internal/explore, *cluster, *kube, *provider, *release, *spec, *text]
        runner:
          files: ["**/e2e/internal/runner/**", "!$test"]
          list-mode: lax
          deny: *harness
          allow: [&runner github.com/plumbline/plumbline/e2e/internal/runner, *cluster, *explore, *process, *provider, *release, *results, *spec, *text]
        check:
          files: ["**/e2e/internal/check/**", "!$test"]
          list-mode: lax
          deny: *harness
          allow: [&check github.com/plumbline/plumbline/e2e/internal/check, *build, *kube, *provider, *release, *spec, *text]
        rehearse:
          files: ["**/e2e/internal/rehearse/**", "!$test"]
          list-mode: lax
          deny: *harness
          allow: [&rehearse github.com/plumbline/plumbline/e2e/internal/rehearse, *build, *check, *cluster, *kube, *process, *provider, *release, *results, *text]
        only-the-list-names-the-providers:
          # The others offer AWS's own API, or read its kinds from users' manifests.
          files:
            - "**/e2e/**"
            - "!$test"
            - "!**/provider/providers/*.go"
            - "!**/e2e/aws.go"
            - "!**/e2e/cluster/*/{cloud,options}.go"
            - "!**/{check/target,cmd/check}.go"
            - "!**/rehearse/{sides,plan/cloud,plan/cloud_aws}.go"
          deny:
            - pkg: github.com/plumbline/plumbline/e2e/internal/provider/aws
            - pkg: github.com/plumbline/plumbline/e2e/internal/provider/kwok
        only-environment-opens-clusters:
          files: ["**/e2e/**", "!**/e2e/internal/cluster/environment/**", "!$test"]
          deny:
            - pkg: github.com/plumbline/plumbline/e2e/cluster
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
