name: Nightly

on:
  schedule:
    - cron: "23 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}

jobs:
  plan:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    outputs:
      cells: ${{ steps.list.outputs.cells }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./.github/actions/install
      - id: list
        run: hack/nightly.sh cells

  cell:
    name: ${{ matrix.name }}
    needs: plan
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.cells) }}
    env:
      SHARD: ${{ matrix.shard }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./.github/actions/install
      - id: wanted
        run: hack/nightly.sh keys "$SHARD"
      - id: platform-cache
        uses: actions/cache/restore@v5
        with:
          path: ${{ steps.wanted.outputs.platform-paths }}
          key: ${{ steps.wanted.outputs.platform-key }}
      - id: karpenter-cache
        uses: actions/cache/restore@v5
        with:
          path: ${{ steps.wanted.outputs.karpenter-paths }}
          key: ${{ steps.wanted.outputs.karpenter-key }}
      - if: matrix.cluster == 'kind'
        run: hack/prepare-kind.sh

      # Its limit is below the job's, which leaves time to upload what there is.
      - run: hack/nightly.sh run "$SHARD"
        timeout-minutes: 160
      - name: Upload the results
        if: always()
        uses: actions/upload-artifact@v7
        with:
          name: shard-${{ matrix.name }}
          path: |
            artifacts/matrix/shard-*.json
            artifacts/matrix/*/*.json
            artifacts/matrix/*/report.html
          retention-days: 7
          overwrite: true
      - name: Upload the histories and logs
        if: always()
        uses: actions/upload-artifact@v7
        with:
          name: evidence-${{ matrix.name }}
          path: artifacts/matrix
          retention-days: 7
          overwrite: true

      # The builds are worth keeping even if a spec failed.
      - id: built
        if: ${{ !cancelled() && steps.wanted.outcome == 'success' }}
        run: hack/nightly.sh keys "$SHARD"
      - if: ${{ !cancelled() && steps.built.outputs.platform-whole == 'true' && steps.platform-cache.outputs.cache-hit != 'true' }}
        uses: actions/cache/save@v5
        with:
          path: ${{ steps.built.outputs.platform-paths }}
          key: ${{ steps.built.outputs.platform-key }}
      - if: ${{ !cancelled() && steps.built.outputs.karpenter-whole == 'true' && steps.karpenter-cache.outputs.cache-hit != 'true' }}
        uses: actions/cache/save@v5
        with:
          path: ${{ steps.built.outputs.karpenter-paths }}
          key: ${{ steps.built.outputs.karpenter-key }}

  merge:
    needs: cell
    if: always()
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./.github/actions/install
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          path: artifacts/shards
          merge-multiple: true
      - if: ${{ !cancelled() }}
        run: hack/nightly.sh merge artifacts/shards
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: grid
          path: artifacts/shards
          retention-days: 30
          overwrite: true
