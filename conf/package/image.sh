#!/bin/sh
# image.sh BUILD-FOLDER [PLUGIN.so...] writes BUILD-FOLDER/provreq-image.tar, an OCI archive with
# one layer: the program, its plugins, and this machine's copies of the libraries that they need.
set -eu
# shellcheck source=conf/package/stage.sh
. "$(dirname "$0")/stage.sh"

root=$work/root
archive=$work/archive
media=application/vnd.oci.image

case $(uname -m) in
x86_64) architecture=amd64 ;;
aarch64) architecture=arm64 ;;
*) architecture=$(uname -m) ;;
esac

add_program() {
    install -D "$staged/usr/bin/provreq" "$root/usr/bin/provreq"
    mkdir -p "$root/usr/lib"
    cp -R "$staged/usr/lib/provreq" "$root/usr/lib"
    for plugin; do
        case $plugin in
        *.so) install -m 644 "$plugin" "$root/usr/lib/provreq" ;;
        *) die "$plugin: a plugin's name ends in .so" ;;
        esac
    done
}

add_libraries() {
    ldd "$root/usr/bin/provreq" "$root"/usr/lib/provreq/*.so >"$work/ldd" ||
        die "a plugin is not a shared object for this machine"
    ! grep 'not found' "$work/ldd" >&2 || die "a library is missing"
    sed -n 's|^[^/]*\(/.*\) (0x.*|\1|p' "$work/ldd" | sort -u >"$work/libraries"
    while read -r library; do
        install -D "$library" "$root$library"
    done <"$work/libraries"
}

# Each library's licence, and its package's version in the place where image scanners look.
add_package_records() {
    command -v dpkg-query >/dev/null || return 0
    mkdir -p "$root/var/lib/dpkg/status.d"
    # dpkg knows a file by one of its two names, under /lib or /usr/lib.
    xargs realpath <"$work/libraries" | sed 'p; s|^/usr||' | xargs dpkg-query -S 2>/dev/null |
        sed -n 's/^\([^ ]*\): .*/\1/p' | sort -u | while read -r package; do
        name=${package%:*}
        dpkg-query -s "$package" >"$root/var/lib/dpkg/status.d/$name"
        licence=/usr/share/doc/$name/copyright
        [ ! -f "$licence" ] || install -D -m 644 "$licence" "$root$licence"
    done
    install -D -m 644 /etc/os-release "$root/etc/os-release"
}

add_system_files() {
    authorities=$(curl-config --ca)
    [ -s "$authorities" ] || die "libcurl's CA certificates are missing: install ca-certificates"
    install -D -m 644 "$authorities" "$root$authorities"
    mkdir -m 1777 "$root/tmp"
    echo 'provreq:x:65532:65532::/:/sbin/nologin' >"$root/etc/passwd"
    echo 'provreq:x:65532:' >"$root/etc/group"
    echo 'hosts: files dns' >"$root/etc/nsswitch.conf"
}

# pack FOLDER
pack() {
    (cd "$1" && tar -c --sort=name --owner=0 --group=0 --numeric-owner \
        --mtime="@$SOURCE_DATE_EPOCH" -- *)
}

digest() {
    sha256sum <"$1" | cut -d' ' -f1
}

# store FILE TYPE copies a file into the archive, and prints the fields that refer to it.
store() {
    cp "$1" "$archive/blobs/sha256/$(digest "$1")"
    printf '"mediaType": "%s", "digest": "sha256:%s", "size": %s' "$media.$2" "$(digest "$1")" \
        "$(wc -c <"$1")"
}

write_archive() {
    mkdir -p "$archive/blobs/sha256"
    cd "$work"
    pack "$root" >layer.tar
    gzip -nk layer.tar
    # The image has no ld.so.cache to say where its libraries are.
    library_path=$(xargs dirname <libraries | sort -u | paste -sd:)
    cat >config <<END
{"architecture": "$architecture", "os": "linux",
 "created": "$(date -u -d "@$SOURCE_DATE_EPOCH" +%FT%TZ)",
 "config": {"User": "65532:65532", "WorkingDir": "/",
  "Entrypoint": ["/usr/bin/provreq"], "Cmd": ["serve", "--listen=:8085"],
  "Env": ["PATH=/usr/local/bin:/usr/bin", "LD_LIBRARY_PATH=$library_path"],
  "Labels": {"org.opencontainers.image.version": "$version"}},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(digest layer.tar)"]}}
END
    cat >manifest <<END
{"schemaVersion": 2, "mediaType": "$media.manifest.v1+json",
 "config": {$(store config config.v1+json)},
 "layers": [{$(store layer.tar.gz layer.v1.tar+gzip)}]}
END
    cat >"$archive/index.json" <<END
{"schemaVersion": 2, "manifests": [{$(store manifest manifest.v1+json), "annotations": {
 "org.opencontainers.image.ref.name": "$version",
 "io.containerd.image.name": "docker.io/library/provreq:$version"}}]}
END
    echo '{"imageLayoutVersion": "1.0.0"}' >"$archive/oci-layout"
    # `docker load` reads this file in place of the index.
    cat >"$archive/manifest.json" <<END
[{"RepoTags": ["provreq:$version"], "Config": "blobs/sha256/$(digest config)",
  "Layers": ["blobs/sha256/$(digest layer.tar.gz)"]}]
END
    pack "$archive" >image.tar
    mv image.tar "$build/provreq-image.tar"
}

add_program "$@"
add_libraries
add_package_records
add_system_files
write_archive
echo "$build/provreq-image.tar"
