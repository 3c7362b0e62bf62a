name: Plumbline
description: Run Karpenter's conformance suite against a checkout or a release of Karpenter, or check a repository's manifests.

inputs:
  check:
    description: Files and folders of manifests, one on each line. With these the action runs plumbline check, and no specs.
  fail-on:
    description: With check, the least severity that fails the step, which is error, warning or note.
    default: error
  karpenter:
    description: The path of a checkout of sigs.k8s.io/karpenter or of the AWS provider, or a version.
    default: .
  provider:
    description: kwok or aws. Left empty it is aws for a checkout of the AWS provider, and otherwise kwok.
  kubernetes:
    description: The Kubernetes version.
    default: "1.37"
  cluster:
    description: local, or kind, which needs a Linux runner.
    default: local
  suite:
    description: smoke or all. Left empty it is smoke, unless focus or upgrade-from selects the specs.
  focus:
    description: Only the specs whose id matches this regular expression.
  upgrade-from:
    description: The older Karpenter or Kubernetes version that the upgrade specs start on. With check, the Karpenter that you upgrade from.
  fail-on-skip:
    description: Whether a skipped spec fails the step.
    default: "false"
  artifact-name:
    description: The name under which the results and evidence are uploaded, which no other job of the run may use. Empty uploads nothing.
    default: plumbline

outputs:
  artifacts:
    description: The folder with results.json, junit.xml, report.html and the evidence.
    value: ${{ steps.run.outputs.artifacts }}

runs:
  using: composite
  steps:
    - uses: actions/setup-go@v7
      with:
        go-version-file: ${{ github.action_path }}/go.mod
        cache: false

    - id: program
      shell: bash
      run: '"$GITHUB_ACTION_PATH/hack/source-key.sh"'
    - id: program-cache
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/${{ steps.program.outputs.key }}
        key: ${{ steps.program.outputs.key }}
    - shell: bash
      env:
        FOLDER: ${{ runner.temp }}/${{ steps.program.outputs.key }}
      run: '"$GITHUB_ACTION_PATH/hack/install.sh" "$FOLDER"'
    - if: steps.program-cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/${{ steps.program.outputs.key }}
        key: ${{ steps.program.outputs.key }}

    - if: inputs.check != ''
      shell: bash
      env:
        INPUT_CHECK: ${{ inputs.check }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_KARPENTER: ${{ inputs.karpenter }}
        INPUT_KUBERNETES: ${{ inputs.kubernetes }}
        INPUT_UPGRADE_FROM: ${{ inputs.upgrade-from }}
      run: '"$GITHUB_ACTION_PATH/hack/action.sh" check'

    - id: wanted
      if: inputs.check == ''
      shell: bash
      env:
        INPUT_KARPENTER: ${{ inputs.karpenter }}
        INPUT_PROVIDER: ${{ inputs.provider }}
        INPUT_KUBERNETES: ${{ inputs.kubernetes }}
        INPUT_CLUSTER: ${{ inputs.cluster }}
        INPUT_UPGRADE_FROM: ${{ inputs.upgrade-from }}
      run: '"$GITHUB_ACTION_PATH/hack/action.sh" keys'
    - id: platform-cache
      if: inputs.check == ''
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.wanted.outputs.platform-paths }}
        key: ${{ steps.wanted.outputs.platform-key }}
    - id: karpenter-cache
      if: steps.wanted.outputs.karpenter-key != ''
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.wanted.outputs.karpenter-paths }}
        key: ${{ steps.wanted.outputs.karpenter-key }}

    - if: inputs.check == '' && inputs.cluster == 'kind'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/hack/prepare-kind.sh"'
    - id: run
      if: inputs.check == ''
      shell: bash
      env:
        INPUT_KARPENTER: ${{ inputs.karpenter }}
        INPUT_PROVIDER: ${{ inputs.provider }}
        INPUT_KUBERNETES: ${{ inputs.kubernetes }}
        INPUT_CLUSTER: ${{ inputs.cluster }}
        INPUT_UPGRADE_FROM: ${{ inputs.upgrade-from }}
        INPUT_SUITE: ${{ inputs.suite }}
        INPUT_FOCUS: ${{ inputs.focus }}
        INPUT_FAIL_ON_SKIP: ${{ inputs.fail-on-skip }}
      run: '"$GITHUB_ACTION_PATH/hack/action.sh" run'
    - if: always() && inputs.artifact-name != '' && steps.run.outputs.artifacts != ''
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.artifact-name }}
        path: ${{ steps.run.outputs.artifacts }}
        retention-days: 7
        overwrite: true

    # The builds are worth keeping even if a spec failed.
    - id: built
      if: ${{ !cancelled() && steps.wanted.outcome == 'success' }}
      shell: bash
      env:
        INPUT_KARPENTER: ${{ inputs.karpenter }}
        INPUT_PROVIDER: ${{ inputs.provider }}
        INPUT_KUBERNETES: ${{ inputs.kubernetes }}
        INPUT_CLUSTER: ${{ inputs.cluster }}
        INPUT_UPGRADE_FROM: ${{ inputs.upgrade-from }}
      run: '"$GITHUB_ACTION_PATH/hack/action.sh" keys'
    - if: ${{ !cancelled() && steps.built.outputs.platform-whole == 'true' && steps.platform-cache.outputs.cache-hit != 'true' }}
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.built.outputs.platform-paths }}
        key: ${{ steps.built.outputs.platform-key }}
    - if: ${{ !cancelled() && steps.built.outputs.karpenter-key != '' && steps.built.outputs.karpenter-whole == 'true' && steps.karpenter-cache.outputs.cache-hit != 'true' }}
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.built.outputs.karpenter-paths }}
        key: ${{ steps.built.outputs.karpenter-key }}
