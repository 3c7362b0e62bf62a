name: Install plumbline
description: Put Go and this checkout's plumbline on the PATH. The first job builds it, and the others take it from the cache.

runs:
  using: composite
  steps:
    - uses: actions/setup-go@v7
      with:
        go-version-file: go.mod
        cache: false
    - id: program
      shell: bash
      run: hack/source-key.sh
    - uses: actions/cache@v5
      with:
        path: ${{ runner.temp }}/${{ steps.program.outputs.key }}
        key: ${{ steps.program.outputs.key }}
    - shell: bash
      env:
        FOLDER: ${{ runner.temp }}/${{ steps.program.outputs.key }}
      run: hack/install.sh "$FOLDER"
