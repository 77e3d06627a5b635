- id: bk-dynamic-lint
  name: bk-dynamic lint
  description: Checks every lane's step files.
  entry: bk-dynamic lint
  language: python
  pass_filenames: false
  always_run: true # Moving or deleting any file can leave a path dead.
- id: bk-dynamic-audit
  name: bk-dynamic audit
  description: Fails if no step runs a test.
  entry: bk-dynamic audit
  language: python
  pass_filenames: false
  files: \.(py|ya?ml|toml|ini|cfg|sh)$
