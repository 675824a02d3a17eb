#!/usr/bin/env bash
# Lints and type-checks the page's modules. Debian's ESLint is too old to parse them, so both
# checkers come from npm, at the versions in checks/package-lock.json.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")"

if [[ ! checks/node_modules/.package-lock.json -nt checks/package-lock.json ]]; then
	npm ci --prefix checks --ignore-scripts --no-audit --no-fund --loglevel=error >/dev/null
fi
checks/node_modules/.bin/eslint --config checks/eslint.config.js --max-warnings 0 ./*.js
checks/node_modules/.bin/tsc --project checks
