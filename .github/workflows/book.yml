name: Book

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  schedule:
    - cron: "17 4 1 * *" # monthly, since the runner's system and the packages around the pins move on
  workflow_dispatch:

permissions:
  contents: read

env:
  TEX_PACKAGES: latexmk texlive-xetex texlive-fonts-recommended fonts-freefont-otf fonts-dejavu-core fonts-droid-fallback

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: make test
      - run: make lint
        if: matrix.python == '3.11'

  install:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make installed PROFILE=quick

  build:
    runs-on: ubuntu-latest
    timeout-minutes: 70
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: sudo apt-get update && sudo apt-get install -y --no-install-recommends poppler-utils $TEX_PACKAGES
      - run: make all && cp _build/singular-bayes.pdf _build/html/
        env:
          SINGULAR_BAYES_REPOSITORY: ${{ github.server_url }}/${{ github.repository }}
      - run: .venv/bin/singular-bayes verify _build/html
      - run: make test-slow SITE=_build/html
        env:
          REQUIRE_TEX: "1"
          REQUIRE_BROWSER: "1" # the runner's image has Chromium
      - uses: actions/upload-pages-artifact@v5
        with:
          path: _build/html
      - if: github.ref_type == 'tag'
        run: cd _build/html && zip -r ../singular-bayes-results.zip results -x '*.js'
      - if: github.ref_type == 'tag'
        uses: actions/upload-artifact@v6
        with:
          name: release
          path: _build/singular-bayes*.*

  release:
    if: github.event_name == 'push' && github.ref_type == 'tag'
    needs: [test, install, build]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v6
        with:
          name: release
      - run: gh release view "$GITHUB_REF_NAME" || gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes
      - run: gh release upload "$GITHUB_REF_NAME" singular-bayes.pdf singular-bayes-results.zip --clobber

  deploy:
    if: github.event_name != 'pull_request' && github.ref == 'refs/heads/main'
    needs: [test, install, build]
    runs-on: ubuntu-latest
    concurrency: pages
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v5
