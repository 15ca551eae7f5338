version: "2"
linters:
  default: standard
  enable: [errorlint, misspell, unconvert, bodyclose, copyloopvar]
  exclusions:
    presets: [std-error-handling]
