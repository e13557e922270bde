name: Tools
description: Installs Node, Rust and clang, and restores the build caches

runs:
  using: composite
  steps:
    - uses: actions/setup-node@v4
      with:
        node-version: 24
    - name: Install Rust and clang
      shell: bash
      run: |
        rustup toolchain install 1.96.0 --profile default --target wasm32-unknown-unknown
        rustup default 1.96.0
        sudo apt-get update && sudo apt-get install --yes clang llvm
    - uses: actions/cache@v4
      with:
        path: |
          ~/.cache/codemode-worker
          ~/.cargo/registry
          target
        key: ${{ runner.os }}-${{ hashFiles('Cargo.lock') }}
