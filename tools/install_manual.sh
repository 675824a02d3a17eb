#!/usr/bin/env bash
# Run by `meson install`: writes the manual pages and shell completion from perch's own tables.
set -euo pipefail
perch=$(readlink -f "$1")

# Meson gives folders that are either absolute or below the prefix.
destination() {
	if [[ $1 == /* ]]; then echo "${DESTDIR:-}$1"; else echo "$MESON_INSTALL_DESTDIR_PREFIX/$1"; fi
}
pages=$(destination "$2")/man1
data=$(destination "$3")

if ! "$perch" version >/dev/null 2>&1; then
	echo "this machine cannot run $perch, so no manual pages or completion are installed" >&2
	exit 0
fi
mkdir -p "$pages" "$data/bash-completion/completions" "$data/zsh/site-functions"
"$perch" describe man >"$pages/perch.1"
for command in $(sed -n 's/^\.BR perch-\(.*\) (1)$/\1/p' "$pages/perch.1" | uniq); do
	"$perch" describe man "$command" >"$pages/perch-$command.1"
done
"$perch" describe bash >"$data/bash-completion/completions/perch"
"$perch" describe zsh >"$data/zsh/site-functions/_perch"
