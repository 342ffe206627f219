version: "2"
run:
  build-tags: [vfio, systemd]
linters:
  default: standard
  enable: [errorlint, misspell, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    errcheck:
      # Closing what was only read, and printing, have no failure worth handling.
      exclude-functions:
        - (*os.File).Close
        - (io.Closer).Close
        - (net.Conn).Close
        - (net.Listener).Close
        - (*text/tabwriter.Writer).Flush
        - (*github.com/ingestd/ingestd/grainpool.Reader).Close
        - (*github.com/ingestd/ingestd/internal/network/capture.Reader).Close
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    staticcheck:
      dot-import-whitelist: [github.com/mmcloughlin/avo/build, github.com/mmcloughlin/avo/operand]
  exclusions:
    rules:
      # avo programs are written to read like assembly.
      - linters: [revive]
        text: dot-imports
        source: mmcloughlin/avo
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
