GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := bin/golangci-lint-$(GOLANGCI_LINT_VERSION)
ACTIONLINT_VERSION := v1.7.12
ACTIONLINT := bin/actionlint-$(ACTIONLINT_VERSION)

# Any Go from 1.21 on downloads this one, even where the environment says GOTOOLCHAIN=local.
export GOTOOLCHAIN := $(shell awk '$$1 == "toolchain" { print $$2 }' go.mod)

# The packages whose tests run goroutines side by side, and that need no cloud SDK compiled a second time.
CONCURRENT := ./e2e/history ./e2e/cluster/local $(addprefix ./e2e/internal/,build cluster/... process/... runner runner/worker spec/attempt)

.PHONY: run test test-e2e unit race check smoke profiles quick aws upgrade selftest e2e kind extended conformance strangers regressions mutants peer repeats docs lint cross dist bench bin/plumbline
# The cluster tests are sized to have the machine to themselves.
.NOTPARALLEL:

## run: the smoke suite, or the run that ARGS describes; the first one builds the components
run: bin/plumbline
	bin/plumbline run $(ARGS)

## test: the tests that need no cluster
test: unit race check

## test-e2e: the tests on local clusters, except the upgrade
test-e2e: smoke e2e aws selftest

bin/plumbline:
	go build -o $@ .

## unit: the unit tests; make lint runs go vet
unit:
	go test -vet=off $$(go list ./... | grep -Ev '/(suites|selftest)$$')

## race: those of the concurrent packages, under the race detector
race:
	go test -vet=off -race -gcflags=all=-dwarf=false $(CONCURRENT)

## check: our own manifests have no invalid field and no removed API on the newest known releases
check: bin/plumbline
	bin/plumbline check -f fixtures/examples -f selftest/testdata -f examples

## smoke: the smoke suite, of which no spec may be skipped
smoke: bin/plumbline
	bin/plumbline run --fail-on-skip

## profiles: every conformance profile
profiles: bin/plumbline
	bin/plumbline run --profile all --artifacts artifacts/profiles

## quick: the areas whose specs wait out none of Karpenter's long timers
quick: bin/plumbline
	bin/plumbline run --artifacts artifacts/quick --focus '^(api|limits|min-values|preferences|scheduling|weights)/|^known/(burst|daemonset|second)'

## aws: the aws/ specs
aws: bin/plumbline
	bin/plumbline run --provider aws --artifacts artifacts/aws --focus '^aws/'

## upgrade: Karpenter from its oldest release
upgrade: bin/plumbline
	bin/plumbline run --upgrade-from karpenter=1.0 --fail-on-skip --artifacts artifacts/upgrade

## selftest: the simulated world, failure reports and faults, on real clusters
selftest:
	go test -count=1 -timeout=0 -parallel=4 -skip='^TestKind' ./selftest

## e2e: every spec
e2e: bin/plumbline
	bin/plumbline run --suite all

## kind: the smoke suite and the specs of a real kubelet on kind, and plumbline's tests of itself there; it needs Docker and mmdebstrap
kind: bin/plumbline
	bin/plumbline run --cluster kind --node-image build --fail-on-skip --artifacts artifacts/kind --label-filter 'smoke || needs:real-kubelet'
	go test -count=1 -timeout=0 -run='^TestKind' ./selftest

## extended: what .ci/run has no time for: smoke on the AWS provider, an upgrade of Kubernetes too, and on kind an upgrade through Helm, the AWS chart and Sonobuoy
extended: bin/plumbline
	bin/plumbline run --provider aws --fail-on-skip --artifacts artifacts/aws-smoke
	bin/plumbline run --upgrade-from 1.0,1.36 --fail-on-skip --artifacts artifacts/upgrade-both
	bin/plumbline run --cluster kind --node-image build --fail-on-skip --artifacts artifacts/helm --upgrade-from 1.0 --focus '^upgrade/rolls-back$$'
	bin/plumbline run --cluster kind --node-image build --fail-on-skip --artifacts artifacts/kind-aws --provider aws --focus '^aws/(spot-interruption|disable-dry-run)$$'
	hack/sonobuoy.sh bin/plumbline

## conformance: write the reports in conformance/
conformance: bin/plumbline
	for provider in kwok aws; do \
		bin/plumbline run --profile all --provider $$provider --artifacts artifacts/conformance && mkdir -p conformance/$$provider && \
		cp artifacts/conformance/conformance-* conformance/$$provider || exit; \
	done

## strangers: every spec that an existing cluster can run, on kind with upstream's kwok provider and with the AWS provider, and core through Sonobuoy; it takes hours
strangers: bin/plumbline
	hack/stranger.sh bin/plumbline kwok --suite all --artifacts artifacts/stranger-kwok
	hack/stranger.sh bin/plumbline aws --suite all --artifacts artifacts/stranger-aws
	hack/sonobuoy.sh bin/plumbline core

## regressions: each fixed upstream bug, on a release that has it and on one that has the fix; ROWS is a regular expression for the specs
## mutants: each seeded fault, against the specs that are to catch it; ROWS is one for the mutants
## peer: upstream's end-to-end specs on kind, timed against their counterparts; ROWS is one for its areas and specs
## repeats: the smoke suite 100 times in a row, the last 34 beside a process that keeps every core busy; ROWS is one for idle or busy
regressions mutants peer repeats: bin/plumbline
	go run ./hack/prove bin/plumbline $@ "$$ROWS"

## docs: write docs/behaviours.md from the specs
docs:
	go test ./e2e/internal/spec/behaviours -run TestStoredPageIsCurrent -update

## lint: actionlint, golangci-lint and go vet
lint: $(ACTIONLINT) $(GOLANGCI_LINT)
	$(ACTIONLINT)
	$(GOLANGCI_LINT) run ./...
	hack/lint-decorator.sh $(GOLANGCI_LINT)
	go vet ./...
	go mod tidy -diff

## cross: check that everything, tests too, compiles for Apple silicon
# Nothing runs, so no time goes into optimising or debug information.
cross:
	GOOS=darwin GOARCH=arm64 go build -gcflags='all=-N -l -dwarf=false' -ldflags=-w ./...
	GOOS=darwin GOARCH=arm64 go test -gcflags='all=-N -l -dwarf=false' -ldflags=-w -vet=off -exec=true ./... >/dev/null

## dist: the archives of a release, with their checksums; PLATFORMS narrows them, as in linux/amd64
dist: bin/plumbline
	hack/dist.sh bin/plumbline $(PLATFORMS)

## bench: the invariants on long histories, check on many objects, and one cluster's time to ready on local and on kind
bench:
	go test -timeout=0 -run='^$$' -bench=. -benchtime=3x -p=1 ./e2e/invariant ./e2e/internal/check
	go test -timeout=0 -run='^$$' -bench='Cluster|Kind' -benchtime=10x ./selftest

$(GOLANGCI_LINT):
	GOBIN=$(CURDIR)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
	mv bin/golangci-lint $@

$(ACTIONLINT):
	GOBIN=$(CURDIR)/bin go install github.com/rhysd/actionlint/cmd/actionlint@$(ACTIONLINT_VERSION)
	mv bin/actionlint $@
