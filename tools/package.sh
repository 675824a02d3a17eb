#!/usr/bin/env bash
# Builds perch_VERSION_ARCH.deb in the given folder, and prints its path.
set -euo pipefail
source=$(dirname "$(readlink -f "$0")")/..
mkdir -p "$1"
cd "$1"
root=$PWD/debian/perch

rm -rf debian
[[ -f build/build.ninja ]] || meson setup build "$source" --prefix=/usr >/dev/null
meson install -C build --quiet --strip --destdir "$root" >/dev/null

# Debian's zsh looks in another folder than zsh's own default.
mv "$root/usr/share/zsh/site-functions" "$root/usr/share/zsh/vendor-completions"
gzip -9n "$root"/usr/share/man/man1/*.1
install -D -m 644 "$source/LICENSE" "$root/usr/share/doc/perch/copyright"
install -D -m 644 -t "$root/lib/systemd/system" "$source/examples/agent/perch-agent.service"
cp -r "$source"/{README.md,CHANGELOG.md,docs,examples} "$root/usr/share/doc/perch"

# dpkg-shlibdeps insists on a source package's control file.
mkdir "$root/DEBIAN"
printf 'Source: perch\n\nPackage: perch\nArchitecture: any\n' >debian/control
mapfile -t binaries < <(find "$root/usr/bin" "$root/usr/lib" -type f \( -name perch -o -name '*.so.*' \))
depends=$(dpkg-shlibdeps -O "${binaries[@]}" 2>/dev/null | sed 's/^shlibs:Depends=//')
version=$("$root/usr/bin/perch" version | awk '{print $NF}')
architecture=$(dpkg --print-architecture)

echo 'activate-noawait ldconfig' >"$root/DEBIAN/triggers"
cat >"$root/DEBIAN/control" <<END
Package: perch
Version: $version
Architecture: $architecture
Maintainer: The perch authors
Section: devel
Priority: optional
Installed-Size: $(du -sk "$root" | cut -f1)
Depends: $depends
Recommends: libc6-dbg, libcapstone4, libcurl4, libdebuginfod1, libdw1, libjansson4, libmicrohttpd12, libpcre2-8-0, libpfm4, libzydis4.0
Description: profiler and tracer that takes perf's flags and files
 perch records whole stacks without frame pointers or privileges, counts
 events for processes and cgroups, and traces a program's own markers.
END
package=$PWD/perch_${version}_$architecture.deb
dpkg-deb --root-owner-group --build "$root" "$package" >/dev/null
echo "$package"
