#!/bin/sh
# Lints and type-checks the flow page's modules.
set -eu
modules=${SKEP_TOOLS:-/opt/skep}/flow-lint/node_modules
cd "$(dirname "$0")/../../crates/flow-page/assets"
# The type checker finds undefined names, and knows the browser's.
"$modules/.bin/eslint" --config "$modules/@eslint/js/src/configs/eslint-recommended.js" \
    --rule 'no-undef: off' --max-warnings 0 ./*.js
"$modules/.bin/tsc" --noEmit --allowJs --checkJs --strict --noUnusedLocals --target es2022 \
    --module es2022 --lib es2022,dom,dom.iterable ./*.js
