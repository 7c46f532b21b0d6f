# docs/install.md has the command that uses this.
version: 2
project_name: tierstat

builds:
  - main: ./cmd/tierstat
    # Outside the workspace, it gets the same modules as "go install" does.
    env: [CGO_ENABLED=0, GOWORK=off]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath, -buildvcs=true]
    ldflags: [-s -w] # Go itself stamps the release and the commit.
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - wrap_in_directory: true
    files:
      - LICENSE
      - README.md
      - CHANGELOG.md
      - docs
      - examples/kubernetes
      - examples/monitoring/*.yml
      - examples/monitoring/dashboard.json

checksum:
  name_template: checksums.txt

changelog:
  disable: true

release:
  disable: true
