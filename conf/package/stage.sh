# shellcheck shell=sh disable=SC2034
# Sourced by image.sh and deb.sh, whose first argument is a configured build folder.
# Installs that build, stripped, as $staged/usr, in the temporary folder $work.

die() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 1
}

[ -f "${1:-}/Makefile" ] || die "run this through ./bootstrap"
build=$(cd "$1" && pwd)
shift
umask 022
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM
staged=$work/staged
# Archives carry this time, so that the same files give the same bytes.
export SOURCE_DATE_EPOCH="${SOURCE_DATE_EPOCH:-$(stat -c %Y "$build/provreq")}"

# The program finds its files relative to itself, so a build for any prefix can move to /usr.
prefix=$(sed -n 's/^prefix = //p' "$build/Makefile")
make -s -C "$build" install DESTDIR="$work/installed" >/dev/null
mkdir "$staged"
mv "$work/installed$prefix" "$staged/usr"
if [ ! -x "$staged/usr/bin/provreq" ] || [ ! -d "$staged/usr/lib/provreq" ]; then
    die "$build is configured with its own bindir or libdir; set BUILD_DIR to a new folder"
fi
strip --remove-section=.comment --strip-unneeded "$staged/usr/bin/provreq" \
    "$staged"/usr/lib/provreq/*.so
chmod 644 "$staged"/usr/lib/provreq/*.so
sed -i 's|^prefix=.*|prefix=/usr|' "$staged/usr/lib/pkgconfig/provreq.pc"
version=$(sed -n 's/^PACKAGE_VERSION = //p' "$build/Makefile")
