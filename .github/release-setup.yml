# Steps that dist copies into the release workflow, before the build.
- name: Install the Perl that the vendored OpenSSL needs
  if: runner.os == 'Linux'
  run: dnf install --assumeyes perl-core
- name: Use the current Rust
  run: rustup update stable --no-self-update && rustup default stable
